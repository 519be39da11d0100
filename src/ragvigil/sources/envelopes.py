"""Records out of whatever holds them: arrays, outer objects, columns and log envelopes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ragvigil.sources.containers.streams import Broken, Entry
from ragvigil.sources.names import usual_fields
from ragvigil.sources.paths import Record
from ragvigil.sources.values.plain import decoded, raw_text

Fits = Callable[[Record], bool]
"""Whether a record is one that can be read as it is."""

_MAX_DEPTH = 4
_ITEMS_TRIED = 5
_NOT_A_RECORD = (
    "The record is not an object with named fields. Write one JSON object for each trace."
)


def records_in(entries: Iterable[Entry], fits: Fits) -> Iterator[Entry]:
    """Each record, or a `Broken`, at its line, or else counted on from the one before."""
    position = 0
    for line, value in entries:
        if type(value) is dict and fits(value) and not _is_columns(value):
            found: Iterable[Any] = (value,)
        elif isinstance(value, dict | list | str):
            found = _opened(value, fits, 0)
            found = map(as_record, [value] if found is None else found)
        else:
            found = (value,) if hasattr(value, "resource_spans") else (as_record(value),)
        for record in found:
            position = line if line > position else position + 1
            yield position, record


def as_record(value: Any) -> Record | Broken:
    return value if isinstance(value, dict | Broken) else Broken(_NOT_A_RECORD, raw_text(value))


def _opened(value: Any, fits: Fits, depth: int) -> list[Any] | None:
    """The records inside a value, or None if it holds none that fit."""
    value = decoded(value)
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, list):
        if any(_opened(item, fits, depth + 1) for item in value[:_ITEMS_TRIED]):
            return [record for item in value for record in _opened(item, fits, depth + 1) or [item]]
        return value if depth == 0 and all(isinstance(item, dict) for item in value) else None
    if not isinstance(value, dict):
        return None
    if fits(value):
        return _rows_of_columns(value) if _is_columns(value) else [value]
    if value.get("messageType") == "CONTROL_MESSAGE":
        return []  # CloudWatch checks that it can write.
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        names = list(map(str, value["columns"]))
        return [
            dict(zip(names, row, strict=False)) if isinstance(row, list) else row
            for row in value["data"]
        ]
    if len(value) > 1 and all(isinstance(item, dict) and fits(item) for item in value.values()):
        return list(value.values())
    # The longest, since a schema or a list of failures may lie beside the records.
    inner = [
        _opened(item, fits, depth + 1) for item in value.values() if _may_hold_records(item, value)
    ]
    return max(filter(None, inner), key=len, default=None)


def _may_hold_records(item: Any, holder: Record) -> bool:
    """A record inside an object is taken only from an envelope, since it would lose its siblings."""
    if isinstance(item, dict):
        return (
            len(holder) == 1
            or (any(
                isinstance(inner, list) and inner and isinstance(inner[0], dict)
                for inner in item.values()
            )
            and not _is_record(item))
        )
    return isinstance(item, list) or (isinstance(item, str) and item is holder.get("message"))


def _is_record(value: Record) -> bool:
    return bool(usual_fields(value).keys() & {"user_input", "response", "messages"})


def _is_columns(record: Record) -> bool:
    """True for a table that is stored by column, as `datasets` and pandas write one."""
    for column in record.values():
        if type(column) is not list and type(column) is not dict:
            return False
    question = usual_fields(record).get("user_input")
    if not question or len(record) < 2 or len(set(map(len, record.values()))) != 1:
        return False
    cells = record[question[0]]
    if isinstance(cells, dict):
        return all(
            isinstance(column, dict) and column.keys() == cells.keys() for column in record.values()
        ) and all(map(str.isdigit, cells))
    return all(isinstance(cell, str | None) for cell in cells)


def _rows_of_columns(table: Record) -> list[Record]:
    columns = [column.values() if isinstance(column, dict) else column for column in table.values()]
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
