"""Context cells that are not plain passages: Postgres arrays, document ids and type names."""

import re
from typing import Any

from ragvigil.sources.values.reprs import structure_in

_ELEMENT = r'"(?:[^"\\]++|\\.)*+"|[^\s,"{}\\]++'
_POSTGRES_ARRAY = re.compile(rf"\{{(?:(?:{_ELEMENT})(?:,(?:{_ELEMENT}))*+)?\}}", re.DOTALL)
_ELEMENTS = re.compile(_ELEMENT, re.DOTALL)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)

_LONGEST_ID = 500
_NO_PASSAGE = re.compile(
    r"""
      https?://\S+
    | (?=[a-z0-9]*(?:[0-9][a-z]|[a-z][0-9]|[_/\#])|\S*[a-z][-.:]\w*[0-9]|[0-9a-f-]{36}$)
      [a-z0-9_/][a-z0-9_/\#:=@.-]*(?<!\.)                                  # doc_04, d3, a UUID
    | (?:\S+\ ){0,3}\S+\.(?:pdf|docx?|pptx?|xlsx?|txt|mdx?|html?|csv|json)(?:[\#:]\S*)?
    | System\.[\w.]+(?:\[\]|`\d\[\S+\]) | \[object\ Object\]              # PowerShell, JavaScript
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BETWEEN_IDS = re.compile(r"[,;|\n]")
_PROSE = re.compile(r"""\[?\s*(?:\{|['"]?(?:[^\s,;|'"]++ ){4})""")


def postgres_array(cell: Any) -> Any:
    """The list in a cell such as `{"a b",c}`. Anything else is unchanged."""
    if type(cell) is not str or cell[:1] != "{" or not _POSTGRES_ARRAY.fullmatch(cell):
        return cell
    return [
        _ESCAPED.sub(r"\1", element[1:-1]) if element[0] == '"' else element
        for element in _ELEMENTS.findall(cell)
        if element != "NULL"
    ]


def lacks_text(contexts: Any) -> bool:
    """True for document ids, or the name of a type, in place of the passages."""
    first = contexts[0] if type(contexts) is list and contexts else contexts
    if type(first) is not str or _PROSE.match(first):
        return False  # The usual case, told from the first words.
    if type(contexts) is str:
        parsed = structure_in(contexts)
        contexts = parsed if type(parsed) is list else [contexts]
    if not contexts:
        return False
    if all(map(_is_id_or_ids, contexts)):
        return True
    # One number may be the result of a query.
    return len(contexts) > 1 and all(isinstance(item, str) and item.isdigit() for item in contexts)


def _is_id_or_ids(text: Any) -> bool:
    if not isinstance(text, str) or text.count(" ", 0, 80) > 8 or len(text) > 20 * _LONGEST_ID:
        return False
    parts = [part.strip() for part in _BETWEEN_IDS.split(text.strip())]
    return all(len(part) <= _LONGEST_ID and _NO_PASSAGE.fullmatch(part) for part in parts)
