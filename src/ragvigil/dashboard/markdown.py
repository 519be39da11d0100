"""An answer's Markdown as a tree for the page, with its unsupported claims marked.

A node is text, or a list of a tag, its attributes and its children. The page builds elements from
it, so HTML in an answer stays text, and links and images lead nowhere. An answer that would
lose a word as Markdown is given as plain text.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Node = list[Any]
Highlight = tuple[int, int, int]
"""A claim's start and end in the text, and its number."""

# The parser keeps no positions, so a claim's ends travel through it as Unicode non-characters.
_START, _NUMBER_ENDS, _END = "\ufdd0", "\ufdd1", "\ufdd2"
_RESERVED = re.compile(f"[{_START}{_NUMBER_ENDS}{_END}\0]")
_BOUNDARY = re.compile(rf"({_START}\d+{_NUMBER_ENDS}|{_END})")
# A claim is trimmed to its words, so that its boundaries break no list number or emphasis mark.
_WORDS = re.compile(r"(?:\W*\d{1,9}[.)]\s)?[\W_]*?([$€£]?[^\W_](?:.*[^\W_])?[.!?%。]*)", re.DOTALL)
_DEEPEST = 30
# A symbol such as a tick counts as a word. So does each character of scripts that have no spaces.
_WORD = re.compile(r"[^\W_\u2e80-\U0010ffff]+|[^\s\0-\x7f]")
_INLINE = ("mark", "em", "strong", "s", "u", "code")


def tree_of(text: str, spans: Sequence[Highlight] = ()) -> Node:
    text = _RESERVED.sub("\ufffd", text)
    bounded, builder = _with_boundaries(text, spans), _Builder()
    builder.add(_parser().parse(bounded))
    if _WORD.findall(_as_read(builder.root)) == _WORD.findall(text):
        return builder.root
    return ["div", {}, *_Builder().pieces(bounded)]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    from ragvigil.markdown_tables import bounded_tables

    class Parser(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url  # It is only shown, so it stays as it was written.

    # Link definitions would vanish from the text, and "1. ..." under an indent is seldom code.
    unwanted = ["reference", "code", "lheading", "autolink"]
    return Parser("js-default").disable(unwanted).use(bounded_tables)


def _as_read(node: Node | str) -> str:
    """The text that the page shows, with list numbers and the addresses in tooltips."""
    if isinstance(node, str):
        return node
    tag, attributes, *children = node
    text = "".join(map(_as_read, children))
    if "title" in attributes:
        return f" {text} {attributes['title']} "
    return text if tag in _INLINE else f" {attributes.get('value', '')} {text} "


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
                self._leave()
            elif token.nesting > 0:
                self._enter(token)
            elif token.type == "inline":
                self.add(token.children or [])
            elif token.type == "image":
                self._enter(token)
                self.add(token.children or [])
                self._leave()
            elif token.type in ("softbreak", "hardbreak"):
                self._open[-1].append("\n")
            elif token.type in ("text", "text_special"):
                self._open[-1] += self.pieces(token.content)
            elif token.type == "fence":
                info = token.info.strip()
                label = [["small", {}, *self.pieces(f"{info}\n")]] if info else []
                self._open[-1].append(["pre", {}, *label, *self.pieces(token.content)])
            else:
                self._open[-1].append([token.tag, {}, *self.pieces(token.content)])

    def _leave(self) -> None:
        self.pieces(self._open.pop()[1].pop("address", ""))

    def _enter(self, token: "Token") -> None:
        node: Node = [token.tag, {}]
        if token.type == "heading_open":
            node[0] = "h5"
        elif token.type in ("link_open", "image"):
            address = str(token.attrGet("href") or token.attrGet("src") or "")
            node = ["u", {"title": _BOUNDARY.sub("", address), "address": address}]
        elif token.type == "list_item_open" and token.info:
            node[1]["value"] = token.info  # The browser would count on from the first.
        if len(self._open) < _DEEPEST:
            self._open[-1].append(node)
        else:
            node = self._open[-1]
        self._open.append(node)

    def pieces(self, text: str) -> list[Any]:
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
