"""From an answer, in Markdown or plain text, to the statements that need evidence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from ragvigil.judges.local import remarks
from ragvigil.judges.local.markup import BLANK, Block, blank, blocks
from ragvigil.judges.local.sentences import Span, split_sentences
from ragvigil.judges.local.words import terms

FRAGMENT_WORDS = 5
"""A statement of at most this many words is read after the question, or after its list's lead."""
_LEAD_WORDS = 24
_LABEL_WORDS = 3
_CLAUSE_WORDS = 3
_SIGNATURE_WORDS = 10
_SOURCE_WORDS = 15

_WORD = re.compile(r"\S{1,200}")
_AMOUNT = re.compile(r"[$\u20ac\u00a3]\d|\d(?:%| (?:minute|hour|day|week|month|year)s\b)")
_NEW_CLAUSE = re.compile(
    r"""
      ;\s
    | ,\s(?:but|which|while|whereas|where|so|although|though|because)\s
    | ,\s(?:\w+ed|built|known|born|made|held|written)\s(?:in|on|at|by|as|for|from|near|to|with)\s
    | ,?\s(?:and|but)\s(?:it|they|he|she|you|we|there|is|are|was|were|has|have|can|will)\s
    | ,?\sand\s(?:\w+ed|won|became|made|lies|sits|stands)\s(?:the|an?|in|at|on|by|as)\s
    | ,?\sand\s\w+s\s(?:the|an?)\s
    | ,\sand\s(?:the|its|their|your|our)\s
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    span: Span


@dataclass(frozen=True, slots=True)
class Statement:
    """One sentence, list item, table row or piece of code, without markup or citations."""

    words: tuple[Word, ...]
    lead: str = ""
    """What a fragment needs before it to make sense."""
    previous: str = ""
    """The statement before it, which names what "it" and "they" mean."""

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def span(self) -> Span:
        return min(word.span[0] for word in self.words), self.words[-1].span[1]

    def clauses(self) -> list[slice]:
        """The words of each clause. Each clause is reported as a claim."""
        text, cuts = self.text, [0]
        for joint in _NEW_CLAUSE.finditer(text):
            cut = text.count(" ", 0, joint.start()) + 1
            if min(cut - cuts[-1], len(self.words) - cut) >= _CLAUSE_WORDS:
                cuts.append(cut)
        return [slice(start, end) for start, end in pairwise([*cuts, len(self.words)])]


@dataclass(frozen=True, slots=True)
class Answer:
    statements: list[Statement]
    declines: bool
    """Some part of it says that it cannot answer."""

    @property
    def is_refusal(self) -> bool:
        return self.declines and not self.statements


def read_answer(text: str, question: str) -> Answer:
    found: list[Statement] = []
    declines = False
    for statement, is_prose in _with_leads(text, question):
        if is_prose and remarks.REFUSAL.search(statement.text):
            declines = True
            statement = replace(statement, words=_besides_refusal(statement.words))
        if statement.words and not (is_prose and _is_remark(statement.text)):
            found.append(statement)
    if declines:
        found = [each for each in found if not remarks.AFTER_REFUSAL.match(each.text)]
    # A yes or no is judged only when it stands alone; otherwise the rest says what it means.
    found = [each for each in found if not remarks.YES_OR_NO.match(each.text)] or found
    return Answer(list(_in_context(found)), declines)


def _with_leads(text: str, question: str) -> Iterator[tuple[Statement, bool]]:
    """Each sentence, led by the last heading or announcement, and whether it is prose."""
    lead = ""
    for block in blocks(text):
        if remarks.SIGN_OFF.match(block.text) and len(block.text.split()) <= _SIGNATURE_WORDS:
            continue
        for words in _sentences(block):
            statement = Statement(words, lead or question)
            if block.kind == "heading" or _announces(statement.text):
                lead = statement.text
            elif not (remarks.SOURCES_TITLE.match(lead) and len(words) <= _SOURCE_WORDS):
                yield statement, block.kind == "prose"


def all_sentences(text: str) -> Iterator[Statement]:
    for block in blocks(text):
        yield from map(Statement, _sentences(block, keep_framing=True))


def _sentences(block: Block, keep_framing: bool = False) -> Iterator[tuple[Word, ...]]:
    text = block.text.replace("\n", " ") if block.kind == "code" else block.text
    for start, end in split_sentences(text):
        sentence = text[start:end]
        if block.kind == "prose" and not keep_framing:
            sentence = _without_framing(sentence)
        words = _words(sentence, block.start + start)
        if any(terms(word.text) for word in words):
            yield _with_labels(words, block)


def _without_framing(sentence: str) -> str:
    """Blanks "According to passage 2," and "Sure," and leaves what is said."""
    if remarks.YES_OR_NO.match(sentence):
        return sentence
    return _without_opener(remarks.ATTRIBUTION.sub(blank, _without_opener(sentence)))


def _without_opener(sentence: str) -> str:
    start = len(sentence) - len(sentence.lstrip(BLANK + " "))
    opener = remarks.OPENERS.match(sentence, start)
    if not opener:
        return sentence
    return BLANK * opener.end() + sentence[opener.end() :]


def _words(sentence: str, offset: int) -> tuple[Word, ...]:
    words: list[Word] = []
    for match in _WORD.finditer(sentence):
        text = match[0].replace(BLANK, "")
        start = offset + match.end() - len(match[0].lstrip(BLANK))
        end = offset + match.start() + len(match[0].rstrip(BLANK))
        if not text.strip(".,;:!?"):
            # Punctuation that a citation had parted from its word.
            if words and text:
                words[-1] = Word(words[-1].text + text, (words[-1].span[0], end))
        elif terms(text) or text in "&+=<>$\u20ac\u00a3-\u2013\u2014/":
            words.append(Word(text, (start, end)))
    return tuple(words)


def _with_labels(words: tuple[Word, ...], block: Block) -> tuple[Word, ...]:
    """Puts each column's name before its cell, so that a table row reads as a sentence."""
    if not block.cells:
        return words
    labelled: list[Word] = []
    for label, (start, end) in block.cells:
        cell = [word for word in words if start <= word.span[0] < end]
        if cell and labelled:
            labelled[-1] = replace(labelled[-1], text=labelled[-1].text + ",")
        if cell and label:
            labelled += [Word(part, cell[0].span) for part in f"{label}:".split()[-_LABEL_WORDS:]]
        labelled += cell
    return tuple(labelled) or words


def _announces(sentence: str) -> bool:
    if not sentence.endswith(":"):
        return False
    if _AMOUNT.search(sentence):
        return False
    return len(sentence.split()) <= FRAGMENT_WORDS or bool(remarks.ANNOUNCEMENT.search(sentence))


def _besides_refusal(words: tuple[Word, ...]) -> tuple[Word, ...]:
    """What "I can't tell, but it opens at seven" still claims."""
    text = Statement(words).text
    contrast = remarks.CONTRAST.search(text)
    if contrast is None:
        return ()
    if not remarks.REFUSAL.search(text[contrast.end() :]):
        return words[text.count(" ", 0, contrast.end()) :]
    before = words[: text.count(" ", 0, contrast.start()) + 1]
    return () if remarks.REFUSAL.search(text[: contrast.start()]) else before


def _is_remark(sentence: str) -> bool:
    return sentence.endswith("?") or bool(remarks.PLEASANTRY.match(sentence))


def _in_context(statements: list[Statement]) -> Iterator[Statement]:
    previous = ""
    for statement in statements:
        is_fragment = len(statement.words) <= FRAGMENT_WORDS
        lead = " ".join(statement.lead.split()[-_LEAD_WORDS:]) if is_fragment else ""
        yield Statement(statement.words, lead, previous)
        previous = statement.text
