"""Context cells that are not plain passages: Postgres arrays, ids, labels and type names."""

import re
from typing import Any

from ragvigil.sources.values.reprs import parse_repr, structure_in

_QUOTED = r"""\"(?:[^"\\]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'(?=\s*+[,}])"""
_ELEMENT = rf'({_QUOTED})|([^\s,"{{}}\\]++)'
# Only a list that opens with a quote may have spaces, since `{1, 2}` is more likely mathematics.
_POSTGRES_ARRAY = re.compile(
    rf"""\{{(?:(?:{_ELEMENT})(?:,(?:{_ELEMENT}))*+
           |\s*+(?:{_QUOTED})(?:\s*+,\s*+(?:{_ELEMENT}))*+\s*+)?\}}""",
    re.DOTALL | re.VERBOSE,
)
_ELEMENTS = re.compile(_ELEMENT, re.DOTALL)

UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"
"""The scripts that put no spaces between words."""
_LETTER = rf"[^\W\d{UNSPACED}]"
_LABEL = re.compile(rf"{_LETTER}++(?:[ -]{_LETTER}++){{0,2}}|[{UNSPACED}]{{1,4}}")

_LONGEST_ID = 500
_SHORTEST_HASH = 32
_PLACE = r"(?:do[ck](?:umento?)?|chunk|passage|source|context|pages?|pp?\.)\ ?\#?\d+(?:-\d+)?"
_NO_PASSAGE = re.compile(
    rf"""
      https?://\S+
    | (?=[a-z0-9]*(?:[0-9][a-z]|[a-z][0-9]|[_/\#])|\S*[a-z][-.:]\w*[0-9]|[0-9a-f-]{{36}}$)
      [a-z0-9_/][a-z0-9_/\#:=@.-]*(?<!\.)                                  # doc_04, d3, a UUID
    | {_LETTER}(?=[\w-]*_|\w*-\d+$)(?:{_LETTER}|[\d-])++ | \w{{1,8}}_\d+   # Übersicht_04
    | {_PLACE}                                                             # Document 1, p. 3
    | (?:\S+\ ){{0,3}}\S+\.(?:pdf|docx?|pptx?|xlsx?|txt|mdx?|html?|csv|json)
      (?:[\#:]\S*|:?\ \(?{_PLACE}\)?)?
    | System\.[\w.]+(?:\[\]|`\d\[\S+\]) | \[object\ Object\]               # PowerShell, JavaScript
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BETWEEN_IDS = re.compile(r"[,;|\n]")
_STEM = re.compile(rf"(?:(?!_){_LETTER})*")
# Digits that are grouped as one number, as in 12,45 or 1,200,000, may be the result of a query.
_NUMBERS = re.compile(r"(?!(?:\d+,\d+|\d{1,3}(?:,\d{2,3})+,\d{3})$)\d++([,;|\n] ?)\d++(?:\1\d++)*+")
# Four words, of which the first or second has no digit or underscore, as ids have.
_WORD, _BARE_WORD = r"""[^\s,;|'"]++ """, r"""[^\s,;|'"0-9_]++ """
_PROSE = re.compile(
    rf"""\[?\s*(?:\{{|['"]?(?:{_BARE_WORD}{_WORD}|{_WORD}{_BARE_WORD}){_WORD}{_WORD})"""
)


def postgres_array(cell: Any) -> Any:
    """The list in a cell such as `{"a b",c}`, or in a printed set. Anything else is unchanged."""
    if type(cell) is not str or cell[:1] != "{" or not _POSTGRES_ARRAY.fullmatch(cell):
        return cell
    return [
        parse_repr(quoted) if quoted else bare
        for quoted, bare in _ELEMENTS.findall(cell)
        if bare != "NULL"
    ]


def listed_references(name: str, cell: Any) -> Any:
    """As `postgres_array`, but under a name in the singular, `{1,2}` is the reference itself."""
    is_list = type(cell) is str and (cell[:2] == '{"' or name.endswith(("s", "S")))
    return postgres_array(cell) if is_list else cell


def is_label(cell: Any) -> bool:
    """True for a few bare words, such as `fixed`. With no passages beside it, it may be one."""
    return type(cell) is str and bool(_LABEL.fullmatch(cell))


def lacks_text(contexts: Any) -> bool:
    """True for document ids, or the name of a type, in place of the passages."""
    first = contexts[0] if type(contexts) is list and contexts else contexts
    if type(first) is not int and (type(first) is not str or _PROSE.match(first)):
        return False  # The usual case, told from the first words.
    if type(contexts) is str:
        if _NUMBERS.fullmatch(contexts):
            return True  # In a list, the same text is a table's row.
        parsed = structure_in(contexts)
        contexts = parsed if type(parsed) is list else [contexts]
    if not contexts or type(contexts) is not list:
        return False
    if all(map(_is_id_or_ids, contexts)):
        return True
    # One number may be the result of a query.
    return len(contexts) > 1 and all(isinstance(item, str) and item.isdigit() for item in contexts)


def _is_id_or_ids(text: Any) -> bool:
    if not isinstance(text, str) or len(text) > 20 * _LONGEST_ID:
        return type(text) is int
    parts = map(str.strip, _BETWEEN_IDS.split(text.strip()))
    return all(_is_id(part) or _is_series(part.split(" ")) for part in parts)


def _is_id(text: str) -> bool:
    return len(text) <= _LONGEST_ID and bool(_NO_PASSAGE.fullmatch(text))


def _is_series(words: list[str]) -> bool:
    """True for ids that begin alike, or hashes. `9am 5pm` and `A4 80gsm` are passages."""
    if len(words) == 1 or not all(map(_is_id, words)):
        return False
    stem = _STEM.findall(words[0])[0]
    return all(len(word) >= _SHORTEST_HASH or (stem and word.startswith(stem)) for word in words)
