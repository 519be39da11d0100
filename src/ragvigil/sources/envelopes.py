"""Unwrapping records from arrays, outer objects, tables stored by column and log envelopes."""

from collections.abc import Iterable, Iterator
from typing import Any

from ragvigil.sources.containers.streams import Broken, NumberedRecord
from ragvigil.sources.layout import Shapes
from ragvigil.sources.other_names import keys_for
from ragvigil.sources.paths import Record
from ragvigil.sources.values.plain import decoded, raw_text

_MAX_DEPTH = 4
_ITEMS_TRIED = 5
_NOT_A_RECORD = "The record is not an object with named fields. Write one object for each trace."


def records_in(entries: Iterable[NumberedRecord], shapes: Shapes) -> Iterator[NumberedRecord]:
    """Each record or `Broken`, with its line number, or the next number if it has no line."""
    position = 0
    for line, value in entries:
        if isinstance(value, dict) and shapes.may_be_record(value):
            found = _rows_of(value) if _is_columns(value) else [value]
        elif hasattr(value, "resource_spans"):
            found = [value]
        else:
            inside = _opened(value, shapes, 0)
            found = list(map(as_record, [value] if inside is None else inside))
        for record in found:
            position = line if line > position else position + 1
            yield position, record


def as_record(value: Any) -> Record | Broken:
    return value if isinstance(value, dict | Broken) else Broken(_NOT_A_RECORD, raw_text(value))


def _opened(value: Any, shapes: Shapes, depth: int) -> list[Any] | None:
    """The records in a value, or None if it holds none."""
    value = decoded(value)
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, dict):
        if shapes.is_record(value):
            return _rows_of(value) if _is_columns(value) else [value]
        return _opened_object(value, shapes, depth)
    if not isinstance(value, list):
        return None
    if depth == 0 and all(isinstance(item, dict) for item in value[:1]):
        tried = True  # An outer array holds records, whether or not they can be read.
    else:
        tried = any(_opened(item, shapes, depth + 1) for item in value[:_ITEMS_TRIED])
    if not tried:
        return None
    return [record for item in value for record in _opened(item, shapes, depth + 1) or [item]]


def _opened_object(holder: Record, shapes: Shapes, depth: int) -> list[Any] | None:
    if holder.get("messageType") == "CONTROL_MESSAGE":
        return []  # CloudWatch's test of the destination holds no records.
    if isinstance(holder.get("columns"), list) and isinstance(holder.get("data"), list):
        names = list(map(str, holder["columns"]))
        return [
            dict(zip(names, row, strict=False)) if isinstance(row, list) else row
            for row in holder["data"]
        ]
    if holder and _is_columns(holder):
        return _rows_of(holder)
    if holder and all(
        isinstance(item, dict) and shapes.is_record(item) for item in holder.values()
    ):
        return list(holder.values())
    inner = [
        _opened(item, shapes, depth + 1)
        for key, item in holder.items()
        # A lone nested record stays inside its holder, which has its id and time.
        if isinstance(item, list)
        or key == "message"
        or (isinstance(item, dict) and not shapes.is_record(item))
    ]
    # The longest, since a few examples or failures may be listed beside the records.
    return max(filter(None, inner), key=len, default=None)


def _is_columns(record: Record) -> bool:
    """True for a table that is stored by column, as `datasets` and pandas write one."""
    for column in record.values():
        if type(column) is not list and type(column) is not dict:
            return False
    question = keys_for("user_input", tuple(record))
    if not question or len(record) < 2 or len(set(map(len, record.values()))) != 1:
        return False
    cells = record[question[0]]
    if isinstance(cells, list):
        return all(isinstance(cell, str | None) for cell in cells)
    return all(map(str.isdigit, cells)) and all(
        list(column) == list(cells) for column in record.values()
    )


def _rows_of(table: Record) -> list[Any]:
    columns = [column.values() if isinstance(column, dict) else column for column in table.values()]
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
