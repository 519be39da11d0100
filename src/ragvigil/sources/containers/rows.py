"""Rows of cells to records, as people lay tables out: with a title, gaps and repeated headers."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from ragvigil.sources.containers.streams import Broken, Entry
from ragvigil.sources.limits import BadContent
from ragvigil.sources.names import usual_fields
from ragvigil.sources.values.plain import raw_text

ROWS_ABOVE_HEADER = 30
Row = Sequence[Any]


def header_score(row: Row) -> tuple[int, int]:
    """How many usual names a row has, if several, and how many of its cells could be names."""
    names = [cell for cell in row if isinstance(cell, str) and 0 < len(cell.strip()) <= 100]
    known = len(usual_fields(names))
    return known if known > 1 else 0, len(names)


def records_of(rows: Iterator[Entry]) -> Iterator[Entry]:
    top = list(islice(rows, ROWS_ABOVE_HEADER))
    scores = [(-1, 0) if isinstance(row, Broken) else header_score(row) for _, row in top]
    if not top or max(scores)[0] < 0:
        yield from chain(top, rows)
        return
    header_at = scores.index(max(scores))
    header = top[header_at][1]
    names = _names(header)
    for position, row in chain(top[header_at + 1 :], rows):
        if isinstance(row, Broken):
            yield position, row
        elif len(row) > len(names) and not is_blank(row[len(names) :]):
            reason = "The row has more cells than the header. Quote cells that hold the separator."
            yield position, Broken(reason, raw_text(list(row)))
        elif row != header:
            record = dict.fromkeys(names)
            record.update(
                (name, cell) for name, cell in zip(names, row, strict=False) if cell != ""
            )
            record.pop("", None)
            yield position, record


def _names(header: Row) -> list[str]:
    names = [str(cell).strip().lstrip("\ufeff") for cell in header]
    for keys in usual_fields(names).values():
        if names.count(keys[0]) > 1:
            raise BadContent(f"Two columns are called {keys[0]}. Rename or remove one.")
    return names


def is_blank(row: Row) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in row)
