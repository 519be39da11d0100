"""Rows of cells to records, as people lay tables out: with a title, gaps and repeated headers."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from ragvigil.sources.containers.streams import Broken, NumberedRecord
from ragvigil.sources.limits import MAX_COLUMNS, BadContent
from ragvigil.sources.names import usual_fields
from ragvigil.sources.values.plain import raw_text

ROWS_ABOVE_HEADER = 30
_NAME = re.compile(r"\s*[^\W\d][\w .()/:%#-]{0,100}(?<!\.)\s*")
_OPTIONAL = {"feedback", "context_ids"}
"""Fields that do not count towards finding the header, and whose columns may be repeated."""
Cells = Sequence[Any]


class UnescapedRow(list[str]):
    """Cells without their backslash escapes, of a row that is also valid as standard CSV."""

    def __init__(self, cells: list[str], as_written: list[str]) -> None:
        super().__init__(cells)
        self.as_written = as_written


class UnescapedRecord(dict[str, Any]):
    as_written: dict[str, Any]


def header_score(row: Cells) -> tuple[int, int]:
    """Ranks a row as the header: by usual field names, then by cells that look like names."""
    names = [cell for cell in row if isinstance(cell, str) and _NAME.fullmatch(cell)]
    known = usual_fields(names).keys() - _OPTIONAL
    # One usual name may be chance, unless it is the one column that a conversation needs.
    is_telling = len(known) > 1 or (len(names) == 1 and "messages" in known)
    return len(known) if is_telling else 0, len(names)


def records_of(rows: Iterator[NumberedRecord]) -> Iterator[NumberedRecord]:
    top = list(islice(rows, ROWS_ABOVE_HEADER))
    header_at = _header_in([() if isinstance(row, Broken) else row for _, row in top])
    if header_at is None or not header_score(top[header_at][1])[0]:
        if top and isinstance(top[0][1], Broken):
            raise BadContent(top[0][1].reason)  # That was probably the header.
        if top and header_at == len(top) - 1:
            raise BadContent(
                "The text is neither JSON nor a table with rows. Move it out of the source."
            )
    if header_at is None:
        return
    header = top[header_at][1]
    names = _names(header)
    for position, row in chain(top[header_at + 1 :], rows):
        if isinstance(row, Broken):
            yield position, row
        elif len(row) > len(names) and not is_blank(row[len(names) :]):
            reason = "The row has more cells than the header. Quote cells that hold the separator."
            yield position, Broken(reason, raw_text(list(row)))
        elif isinstance(row, UnescapedRow):
            record = UnescapedRecord(_record(names, row))
            record.as_written = _record(names, row.as_written)
            yield position, record
        elif row != header:
            yield position, _record(names, row)


def _record(names: list[str], row: Cells) -> dict[str, Any]:
    record = dict.fromkeys(names)
    record.update((name, cell) for name, cell in zip(names, row, strict=False) if cell != "")
    record.pop("", None)
    return record


def _header_in(rows: list[Cells]) -> int | None:
    """The row with the most usual names. Failing that, the first that is about as wide as any."""
    if not any(rows):
        return None
    scores = list(map(header_score, rows))
    if max(scores)[0]:
        return scores.index(max(scores))
    widths = [sum(cell != "" for cell in row) for row in rows]
    wide = [
        index
        for index, width in enumerate(widths)
        if width >= max(max(widths) - 1, min(max(widths), 2))
    ]
    # A title may be that wide too, but has more in it than names.
    return next((index for index in wide[:3] if scores[index][1] == widths[index]), wide[0])


def _names(header: Cells) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise BadContent(f"The table has more than {MAX_COLUMNS:,} columns. Export fewer.")
    names = [str(cell).strip().lstrip("\ufeff") for cell in header]
    for field, keys in usual_fields(names).items():
        if field not in _OPTIONAL and names.count(keys[0]) > 1:
            raise BadContent(f"Two columns are called {keys[0]}. Rename or remove one.")
    return names


def is_blank(row: Cells) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in row)
