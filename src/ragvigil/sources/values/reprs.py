"""Python and numpy reprs, as `to_csv` and `str()` leave them. They are parsed, never evaluated.

`ast` cannot do this: it joins the items of numpy's `['a' 'b']`, and most reprs are not Python.
An object such as `Document(page_content='a')` becomes the dict of its named arguments.
"""

import codecs
import re
from collections.abc import Iterator
from typing import Any

from ragvigil.sources.values.plain import decoded, plain

_TOKEN = re.compile(
    r"""[\s,]*+(?:
        [ub]?(?P<string>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
      | (?P<open>[\w.]*+\(|[\[{<])
      | (?P<close>[\])}>])
      | (?P<assign>[=:])
      | (?P<word>[^\s,'"\[\](){}<>=:]++)
      | (?P<stray>.)
      | \Z
    )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"""\\(?:[\\'"abfnrtv]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"""
)
_CLOSERS = {"[": "]", "(": ")", "{": "}", "<": ">"}
_WORDS = {"True": True, "False": False}
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?")
_IN_LISTS = ("None", "nan", "inf", "-inf", *_WORDS)
_MAX_DEPTH = 100
_WRAPPERS = ("array(", "list(", "str_(")

Token = tuple[str, str]


class NotARepr(ValueError):
    pass


def structure_in(cell: Any) -> Any:
    """What a cell of JSON, or of a printed list or dict, holds. Anything else is unchanged."""
    value = decoded(cell)
    if isinstance(value, str) and value.startswith(("[", "{", "Document(")):
        try:
            return parse_repr(value)
        except NotARepr:
            pass
    return value


def parse_repr(text: str) -> Any:
    """The one value that `text` spells."""
    tokens = (
        (found.lastgroup, found[found.lastgroup])
        for found in _TOKEN.finditer(text)
        if found.lastgroup
    )
    items, named = _contents(tokens, closer=None, depth=0)
    if named or len(items) != 1:
        raise NotARepr
    return items[0]


def _contents(
    tokens: Iterator[Token], closer: str | None, depth: int
) -> tuple[list[Any], dict[str, Any]]:
    """The unnamed and the named values up to a closing bracket."""
    if depth > _MAX_DEPTH:
        raise NotARepr
    items: list[Any] = []
    named: dict[str, Any] = {}
    name = previous = None
    for kind, token in tokens:
        if kind == "close" and token == closer:
            return items, named
        if kind == "assign":
            if previous is not None:
                name, previous = previous, None
                items.pop()
            continue
        if kind == "word" and closer == "]" and token not in _IN_LISTS and not _NUMBER.match(token):
            raise NotARepr  # Prose, or the "..." where numpy has left items out.
        value = _value(kind, token, tokens, depth)
        if name is None:
            items.append(value)
            previous = value if isinstance(value, str) else token
        else:
            named[name], name = value, None
    if closer is not None:
        raise NotARepr
    return items, named


def _value(kind: str, token: str, tokens: Iterator[Token], depth: int) -> Any:
    if kind == "string":
        return _unescaped(token[1:-1])
    if kind == "word":
        return _word(token)
    if kind != "open":
        raise NotARepr
    items, named = _contents(tokens, _CLOSERS[token[-1]], depth + 1)
    if items and token.endswith(_WRAPPERS):
        return items[0]
    if token in ("[", "("):
        if named:
            raise NotARepr
        return items
    if token == "{":
        return named if named or not items else items
    if token.endswith("Message("):
        return {"role": token.removesuffix("Message(").lower(), **named}
    if items and isinstance(items[0], str):
        return {"text": items[0], **named}
    return named


def _word(word: str) -> Any:
    if _NUMBER.fullmatch(word):
        return float(word) if "." in word else int(word)
    return _WORDS.get(word)


def _unescaped(body: str) -> str:
    if "\\" not in body:
        return body
    text: str = plain(_ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode_escape"), body))
    return text
