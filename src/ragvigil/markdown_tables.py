"""A markdown-it plugin that keeps the cost of a table in proportion to its text.

The parser pads each row to the header's width, so a few kilobytes of short rows under a wide
header would become hundreds of megabytes of cells.
"""

from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

_TOKENS_PER_CELL = 3


def bounded_tables(parser: MarkdownIt) -> None:
    """A table ends at a line that has fewer characters than the table has columns."""
    # A table ends wherever a block quote would.
    parser.block.ruler.before("table", "short_row", _is_short_row, {"alt": ["blockquote"]})


def _is_short_row(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    if state.parentType != "table":
        return False
    last_row = list(takewhile(lambda token: token.type != "tr_open", reversed(state.tokens)))
    return state.eMarks[line] - state.bMarks[line] < len(last_row) // _TOKENS_PER_CELL
