"""The blocks of a Markdown text. Markup is blanked, not removed, so that every offset holds."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt

from ragvigil.judges.local.sentences import Offsets
from ragvigil.markdown_tables import bounded_tables

BLANK = "\0"
Kind = Literal["prose", "heading", "item", "row", "code"]

# Indented text in an answer is far more often a nested list than code.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "inline"])
_PARSER.use(bounded_tables)
_LINE_END = re.compile(r"\r\n?|\n")
_LINE_MARKER = re.compile(
    r"^(?:[ \t>]{0,40}(?:[-*+\u2022]|\#{1,6}|\d{1,3}[.)]|[a-z]\))[ \t]+(?=\S)|[ \t]{0,40}>){1,4}",
    re.MULTILINE,
)
_INLINE = re.compile(
    r"""
      !?\[(?=[^\]\n]{0,300}\]\() | \]\([^)\s]{0,2000}\)     # a link keeps its words
    | \*{2,3} | (?<!\w)\*(?=\S) | (?<=\S)\*(?!\w)
    | (?<!\w)_{1,2}(?=\w) | (?<=\w)_{1,2}(?!\w) | `+ | ~~
    | </?(?:p|b|i|a|u|em|strong|br|ul|ol|li|div|span|sup|h\d)\b[^<>\n]{0,300}>
    | [\ud800-\udfff\ufffd]
    """,
    re.VERBOSE,
)
_NUMBERS = r"\d{1,3}(?:(?:[,\u2013-]\s?|,?\sand\s|\s?&\s?)(?:passage\s)?\d{1,3}){0,9}\b"
_SOURCE = r"(?:passage|document|source|context|doc|ref|chunk)s?[\s_:\#]{0,2}"
_CITATION = re.compile(
    rf"""
      \[{{1,2}}\^?(?:{_SOURCE})?{_NUMBERS}\]{{1,2}}(?:\([^)\s]{{0,2000}}\))?
    | [\[(](?:(?:see|from|in|per|based\son|according\sto)\s)?{_SOURCE}{_NUMBERS}[\])]
    | [\[(](?:sources?|ref|citation):[^\])\n]{{1,100}}[\])]
    | \[[^\]\s]{{1,200}}\.(?:pdf|docx?|md|txt|html?|xlsx?|csv|pptx?)\b[^\]\n]{{0,20}}\](?!\()
    | \u3010[^\u3011\n]{{0,40}}[\d\u2020][^\u3011\n]{{0,40}}\u3011
    | (?<=\bpassage\s){_NUMBERS} | (?<=\bpassages\s){_NUMBERS}
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Some servers put the opening tag into the prompt, so the answer has only the closing one's line.
_REASONING = re.compile(
    r"\A\s*<(think|thinking)>.*?</\1>|\A.*?^</think>$", re.DOTALL | re.MULTILINE
)
_FOOTNOTE = re.compile(r"^\[\^?\d{1,3}\]:.*", re.MULTILINE)
_BOLD_LINE = re.compile(r"\*\*[^*\d]{1,80}(?<![.!])\*\*:?\s*")
_FENCE = re.compile(r"```|~~~")
_CELL = re.compile(r"[^|]+")


@dataclass(frozen=True, slots=True)
class Block:
    kind: Kind
    start: int
    text: str
    cells: tuple[tuple[str, Offsets], ...] = ()
    """In a table row, each column's name and where its cell stands."""

    def cells_within(self, start: int, end: int) -> tuple[tuple[str, Offsets], ...]:
        first = bisect_right(self.cells, start, key=lambda cell: cell[1][1])
        return self.cells[first : bisect_right(self.cells, end, key=lambda cell: cell[1][0])]


def blank(match: re.Match[str]) -> str:
    return BLANK * len(match[0])


def blocks(text: str) -> Iterator[Block]:
    text = _REASONING.sub(lambda reasoning: " " * len(reasoning[0]), text)
    starts = [0, *(line_end.end() for line_end in _LINE_END.finditer(text)), len(text)]
    tokens = [token for token in _PARSER.parse(text) if token.map]
    columns: list[str] | None = None
    for token in tokens:
        first, last = token.map or (0, 0)
        start, source = starts[first], text[starts[first] : starts[last]]
        if token.type == "fence":
            code = text[starts[first + 1] : starts[last]]
            yield Block("code", starts[first + 1], _FENCE.sub(blank, code))
        elif token.type == "table_open":
            columns = None
        elif token.type == "tr_open" and columns is None:
            columns = [name for name, _ in _cells(_plain(source), start)]
        elif token.type == "tr_open":
            spans = [span for _, span in _cells(_plain(source), start)]
            cells = tuple(zip(columns or [], spans, strict=False))
            yield Block("row", start, _plain(source).replace("|", " "), cells)
        elif token.type in ("heading_open", "paragraph_open"):
            is_title = token.type == "heading_open" or _BOLD_LINE.fullmatch(source)
            has_more = bool(text[starts[last] : starts[last] + 200].strip())
            kind: Kind = "item" if token.level else "prose"
            yield Block("heading" if is_title and has_more else kind, start, _plain(source))


def _plain(source: str) -> str:
    for markup in (_FOOTNOTE, _LINE_MARKER, _CITATION, _INLINE):
        source = markup.sub(blank, source)
    return source


def _cells(row: str, offset: int) -> list[tuple[str, Offsets]]:
    indent = len(row) - len(row.lstrip())
    return [
        (cell[0].replace(BLANK, "").strip(), (offset + cell.start(), offset + cell.end()))
        for cell in _CELL.finditer(row.rstrip(), indent)
    ]
