"""An answer's Markdown as a tree for the page, with its unsupported claims marked.

A node is text, or a list of a tag, its attributes and its children. The page builds elements from
it, so HTML in an answer stays text, and links and images lead nowhere.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Node = list[Any]
Highlight = tuple[int, int, int]
"""A claim's start and end in the text, and its number."""

# The parser keeps no positions, so a claim's ends travel through it as Unicode non-characters.
_START, _NUMBER_ENDS, _END = "\ufdd0", "\ufdd1", "\ufdd2"
_RESERVED = re.compile(f"[{_START}{_NUMBER_ENDS}{_END}]")
_BOUNDARY = re.compile(rf"({_START}\d+{_NUMBER_ENDS}|{_END})")
# A claim is trimmed to its words, so that its boundaries break no list number or emphasis mark.
_WORDS = re.compile(r"(?:\W*\d{1,9}[.)]\s)?[\W_]*?([$€£]?[^\W_](?:.*[^\W_])?[.!?%。]*)", re.DOTALL)
_DEEPEST = 30


def tree_of(text: str, spans: Sequence[Highlight] = ()) -> Node:
    builder = _Builder()
    builder.add(_parser().parse(_with_boundaries(_RESERVED.sub("\ufffd", text), spans)))
    return builder.root


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    from ragvigil.markdown_tables import bounded_tables

    # Link definitions would vanish from the text, and "1. ..." under an indent is seldom code.
    return MarkdownIt("js-default").disable(["reference", "code", "lheading"]).use(bounded_tables)


def _with_boundaries(text: str, spans: Sequence[Highlight]) -> str:
    pieces, done = [], 0
    for start, end, number in sorted(spans):
        if words := _WORDS.match(text, max(start, done), end):
            pieces += [text[done : words.start(1)], f"{_START}{number}{_NUMBER_ENDS}"]
            pieces += [words[1], _END]
            done = words.end(1)
    return "".join([*pieces, text[done:]])


class _Builder:
    def __init__(self) -> None:
        self.root: Node = ["div", {}]
        self._open = [self.root]
        self._mark: dict[str, str] | None = None
        """The attributes of the next piece of a claim. Only its first piece shows its number."""

    def add(self, tokens: Iterable["Token"]) -> None:
        for token in tokens:
            if token.hidden:
                continue
            if token.nesting < 0:
                self._pieces(self._open.pop()[1].pop("address", ""))
            elif token.nesting > 0:
                self._enter(token)
            elif token.type in ("inline", "image"):
                self.add(token.children or [])
                self._pieces(_address(token, "src"))
            elif token.type in ("softbreak", "hardbreak"):
                self._open[-1].append("\n")
            elif token.type == "text":
                self._open[-1] += self._pieces(token.content)
            else:
                self._pieces(token.info)
                tag = "pre" if token.type == "fence" else token.tag
                self._open[-1].append([tag, {}, *self._pieces(token.content)])

    def _enter(self, token: "Token") -> None:
        node: Node = [token.tag, {}]
        if token.type == "heading_open":
            node[0] = "h5"
        elif token.type == "link_open":
            address = _address(token, "href")
            node = ["u", {"title": _BOUNDARY.sub("", address), "address": address}]
        elif start := token.attrGet("start"):
            node[1]["start"] = start
        if len(self._open) < _DEEPEST:
            self._open[-1].append(node)
        else:
            node = self._open[-1]
        self._open.append(node)

    def _pieces(self, text: str) -> list[Any]:
        """Also called on text that is not shown, since a claim may begin or end in it."""
        pieces: list[Any] = []
        for part in filter(None, _BOUNDARY.split(text)):
            if part == _END:
                self._mark = None
            elif part.startswith(_START):
                self._mark = {"data-claim": part[1:-1]}
            elif self._mark is None:
                pieces.append(part)
            else:
                pieces.append(["mark", self._mark, part])
                self._mark = {}
        return pieces


def _address(token: "Token", attribute: str) -> str:
    return unquote(str(token.attrGet(attribute) or ""))
