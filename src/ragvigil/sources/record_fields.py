"""The fields of a record, however deep they lie, with measures of their names and texts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from ragvigil.sources.other_names import words_of
from ragvigil.sources.paths import Record
from ragvigil.sources.values.context_lists import UNSPACED
from ragvigil.sources.values.messages import messages_in
from ragvigil.sources.values.reprs import structure_in

# In a table with no header the keys are trace text, which a rejection's reason must not quote.
_LOOKS_LIKE_A_NAME = re.compile(r"[^\W\d][\w.-]{0,39}( [\w()-]{1,20}){0,2}|@\w{1,20}")
_LOWER_CASE_NAME = re.compile(r"[a-z]{1,20}(_[a-z]{1,20}){1,3}")
_SENTENCE = re.compile(r"[.?!]\s*$|( \S{1,40}){4}")
_END_OF_SENTENCE = re.compile(r"(?<!\d)\.(?!\w)|[\u3002\u0964]")
_MOST_WORDS_OF_A_TITLE = 15
_MAX_FIELDS, _MAX_ITEMS, _MAX_DEPTH, _MAX_CHARACTERS = 200, 10, 8, 4_000
REFERENCE_WORDS = {
    "expected",
    "gold",
    "golden",
    "truth",
    "gt",
    "true",
    "correct",
    "ideal",
    "target",
}

# Scripts that put no spaces between words count a character as a word.
_TERM = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_COMMON = {"that", "this", "with", "from", "have", "what", "when", "does", "your", "which", "there"}


@dataclass
class RecordField:
    """The values at one path. Each `[]` in it stands for the items of a list."""

    path: str
    values: list[Any] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        texts = (value[:_MAX_CHARACTERS] for value in self.values if isinstance(value, str))
        return "\n".join(texts).strip()

    @cached_property
    def length(self) -> float:
        """The mean number of words in a value."""
        return len(_TERM.findall(self.text)) / len(self.values)

    @cached_property
    def stems(self) -> set[str]:
        terms = set(_TERM.findall(self.text.lower())) - _COMMON
        return {term[:5] for term in terms if len(term) > 3 or not term.isascii() or term.isdigit()}

    @cached_property
    def words(self) -> set[str]:
        return set(words_of(self.path))

    @cached_property
    def own_words(self) -> set[str]:
        """The words of the path's last part."""
        return set(words_of(self.path.rpartition(".")[2]))

    @property
    def is_reference(self) -> bool:
        return bool(self.words & REFERENCE_WORDS) or bool(
            re.search(r"(?i)reference(?!s)", self.path)
        )

    @property
    def is_prose(self) -> bool:
        """False for titles and headings, which are short and hold no sentence."""
        has_sentence = bool(_END_OF_SENTENCE.search(self.text))
        return self.length >= (4 if has_sentence else _MOST_WORDS_OF_A_TITLE)

    @property
    def is_one_word(self) -> bool:
        return self.length < 2 or (" " not in self.text and self.text.isascii())

    def share_in(self, others: Sequence["RecordField"]) -> float:
        """The share of its words that the others have too."""
        shared = self.stems & set().union(*(other.stems for other in others))
        return len(shared) / max(len(self.stems), 1)


def fields_of(record: Record) -> list[RecordField]:
    fields: dict[str, RecordField] = {}
    for path, value in islice(walk(record, "", 0), _MAX_FIELDS * _MAX_ITEMS):
        if path in fields or len(fields) < _MAX_FIELDS:
            is_scalar = not isinstance(value, dict | list)
            fields.setdefault(path, RecordField(path)).values.append(value if is_scalar else None)
    return list(fields.values())


def walk(value: Any, path: str, depth: int, stop_at: str = "") -> Iterator[tuple[str, Any]]:
    """Each path and its value. The objects at `stop_at` come whole, under an empty path."""
    value = structure_in(value) if isinstance(value, str) and len(value) < 10**6 else value
    if isinstance(value, dict) and path == stop_at != "":
        yield "", value
    elif isinstance(value, dict) and depth < _MAX_DEPTH:
        keys = list(islice(value, _MAX_FIELDS))
        # If one name is a sentence, the row is data and not a header, short cells included.
        name = _LOWER_CASE_NAME if any(map(_SENTENCE.search, keys)) else _LOOKS_LIKE_A_NAME
        for key in filter(name.fullmatch, keys):
            step = key if key.isascii() and key.isidentifier() else f'"{key}"'
            yield from walk(value[key], f"{path}.{step}" if path else step, depth + 1, stop_at)
    elif isinstance(value, list) and value and depth < _MAX_DEPTH:
        if messages := messages_in(value):
            # Of a chat, only the last message can be the question or the answer.
            if messages[-1].role in ("user", "assistant"):
                yield from walk(value[-1], f"{path}[-1]", depth + 1)
        else:
            for item in value[:_MAX_ITEMS]:
                yield from walk(item, f"{path}[]", depth + 1, stop_at)
    else:
        yield path, value
