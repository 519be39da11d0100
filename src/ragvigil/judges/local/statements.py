"""From an answer, in Markdown or plain text, to its statements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ragvigil.judges.local.markup import BLANK, Block, Kind, blocks
from ragvigil.judges.local.sentences import Offsets, split_sentences
from ragvigil.judges.local.words import WORD, last_words, unescaped, word_count, word_terms

FRAGMENT_WORDS = 5
"""A statement of at most this many words means little without what leads up to it."""
_LEAD_WORDS = 14
_LABEL_WORDS = 3


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    offsets: Offsets
    space: str = " "
    """What stands before it: nothing, in Chinese and Japanese."""


@dataclass(frozen=True, slots=True)
class Statement:
    """One sentence, heading, list item, table row or piece of code, without markup or citations."""

    words: tuple[Word, ...]
    kind: Kind
    lead: str
    """The heading or the line that introduces its list, or the statement before a fragment."""
    previous: str
    """The statement before it, which may name what "it" and "they" mean."""

    @property
    def text(self) -> str:
        return text_of(self.words)


def text_of(words: Sequence[Word]) -> str:
    return "".join(word.space + word.text for word in words).lstrip()


def offsets_of(words: Sequence[Word]) -> Offsets:
    return words[0].offsets[0], words[-1].offsets[1]


def statements_of(answer: str) -> list[Statement]:
    found: list[Statement] = []
    introduction = previous = ""
    for block in blocks(answer):
        for words in _sentences(block):
            text = text_of(words)
            if block.kind in ("item", "row", "code") or previous == introduction:
                lead = introduction
            else:
                lead = previous if word_count(text) <= FRAGMENT_WORDS else ""
            found.append(Statement(words, block.kind, last_words(lead, _LEAD_WORDS), previous))
            if block.kind == "heading" or text.endswith((":", "\uff1a")):
                introduction = text
            elif block.kind == "prose":
                introduction = ""
            previous = text
    return found


def _sentences(block: Block) -> Iterator[tuple[Word, ...]]:
    text = block.text.replace("\n", " ") if block.kind == "code" else block.text
    for start, end in split_sentences(text):
        words = _words(text[start:end], block.start + start)
        if any(word_terms(word.text) for word in words):
            yield _with_labels(words, block)


def _words(sentence: str, offset: int) -> tuple[Word, ...]:
    words: list[Word] = []
    for match in WORD.finditer(sentence):
        text = unescaped(match[0].replace(BLANK, ""))
        start = offset + match.end() - len(match[0].lstrip(BLANK))
        end = offset + match.start() + len(match[0].rstrip(BLANK))
        if text.strip(".,;:!?\u2022"):
            is_joined = sentence[match.start() - 1 : match.start()].strip()
            words.append(Word(text, (start, end), "" if is_joined else " "))
        elif words and text:
            # Punctuation that a citation had parted from its word.
            last = words[-1]
            words[-1] = replace(last, text=last.text + text, offsets=(last.offsets[0], end))
    return tuple(words)


def _with_labels(words: tuple[Word, ...], block: Block) -> tuple[Word, ...]:
    """Puts each column's name before its cell, so that a table row reads as a sentence."""
    labelled: list[Word] = []
    for label, (start, end) in block.cells_within(*offsets_of(words)):
        cell = [word for word in words if start <= word.offsets[0] < end]
        if cell and labelled:
            labelled[-1] = replace(labelled[-1], text=labelled[-1].text + ",")
        if cell and label:
            name = f"{last_words(label, _LABEL_WORDS)}:"
            labelled += [Word(part, cell[0].offsets) for part in name.split()]
        labelled += cell
    return tuple(labelled) or words
