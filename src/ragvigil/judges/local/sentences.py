"""Where sentences begin and end."""

import re
from collections.abc import Iterator

from ragvigil.judges.local.words import WORD, word_count

Offsets = tuple[int, int]
"""Where a piece of a text stands, as [start, end) in code points."""

MAX_WORDS = 60
"""A longer sentence is cut into pieces, so that the model reads all of it."""

_BOUNDARY = re.compile(
    r"""
      (?<=[.!?]) ["'\u201d\u2019)\]*_\0]{0,40} (?=\s)   # a stop, with what closes it
    | (?<=[a-z]{2}[.!?]) (?=[A-Z][a-z])                 # scraped text loses the space
    | \n (?![a-z])                                      # a line that was not merely wrapped
    | [\u2022\u3002\uff01\uff1f\u0964\u061f] [\u300d\u201d\uff09]?  # a bullet; other scripts' stops
    """,
    re.VERBOSE,
)
_ALWAYS_ENDS = frozenset("\n\u2022\u3002\uff01\uff1f\u0964\u061f")
_TITLE = re.compile(
    r"""(?:^|[\s(\0])
    (?: [A-Z\u0410-\u042f] | (?:[A-Z]\.)+[A-Z] | z | z\.B | d\.h
      | (?i: mrs? | ms | dr | prof | st | mt | ft | gen | gov | sen | rep | rev | lt | col | sgt
        | capt | vs? | e\.g | i\.e | cf | approx | incl | dept
        | bzw | inkl | zzgl | ggf | sra? | dra | mme | av | \u0443\u043b ))\.$""",
    re.VERBOSE,
)
_UNIT = re.compile(r"\d\s(?:ms|ft|[A-Z])\.$")
_BEFORE_NUMBER = re.compile(
    r"\b(?:no|nos|nr|abs|mind|aprox|pp?|fig|vol|art|sec|ch|ext|tel|est|ca?|rs|max|min"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.$",
    re.IGNORECASE,
)
_GERMAN_ORDINAL = re.compile(r"\b(?:[Aa]m|[Aa]b|de[mnrs]|vom|zum|bis|im|und|seit) \d\d?\.$")
_ABBREVIATION = re.compile(r"(?:\b[^\W\d]{1,4}|\.\.)\.$|[\"\u201d)]$")
_PAUSES = ",;:\uff0c\u3001\u060c"
_NEXT_LETTER = re.compile(r"[\s\0]{0,40}(\S?)")


def split_sentences(text: str) -> Iterator[Offsets]:
    """The sentences of the text, in order, without the white space around them."""
    start = 0
    for boundary in _BOUNDARY.finditer(text):
        if _ends_sentence(text, boundary):
            yield from _pieces(text, start, boundary.end())
            start = boundary.end()
    yield from _pieces(text, start, len(text))


def _ends_sentence(text: str, boundary: re.Match[str]) -> bool:
    if boundary[0][:1] in _ALWAYS_ENDS:
        return True
    before = text[max(0, boundary.end() - 12) : boundary.end()]
    following = _NEXT_LETTER.match(text, boundary.end())
    next_letter = following[1] if following else ""
    is_title = _TITLE.search(before) and not _UNIT.search(before)
    if is_title or _GERMAN_ORDINAL.search(before):
        return False
    if next_letter.isdigit():
        return not _BEFORE_NUMBER.search(before)
    return not (next_letter.islower() and _ABBREVIATION.search(before))


def _pieces(text: str, start: int, end: int) -> Iterator[Offsets]:
    words = list(WORD.finditer(text, start, end))
    most = MAX_WORDS
    if len(words) > most:
        most = most * len(words) // word_count(text[start:end])
    first = 0
    while first < len(words):
        last = min(first + most, len(words)) - 1
        if last < len(words) - 1:
            pauses = (i for i in range(last, first + most // 3, -1) if words[i][0][-1] in _PAUSES)
            last = next(pauses, first + 2 * most // 3)
        yield words[first].start(), words[last].end()
        first = last + 1
