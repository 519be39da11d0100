"""Looking up a column name or a JMESPath expression in a record, for a field or a segment."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ragvigil.sources.values.plain import decoded, folded, label
from ragvigil.trace import SEGMENT_FIELDS, Trace

Record = dict[str, Any]
_MAX_SEGMENT_LENGTH = 200


@lru_cache(maxsize=256)
def finder(path: str) -> Callable[[Record], Any]:
    """A function that gives a record's value at `path`, or None."""
    import jmespath

    try:
        expression = jmespath.compile(path)
    except ValueError:
        expression = None  # A column name with a space or a hyphen.
    steps = path.split(".")
    is_plain = expression is None or all(step.isidentifier() for step in steps)

    def search(record: Record) -> Any:
        try:
            return expression and expression.search(record)
        except (ValueError, TypeError):
            return None  # A function met a value of the wrong type.

    def find(record: Record) -> Any:
        if path in record:
            return record[path]
        if is_plain:
            return _walk(record, steps)
        value = search(record)
        if value is None:
            # In a table, nested fields are cells of JSON.
            value = search({key: decoded(cell) for key, cell in record.items()})
        return value

    return find


def _walk(value: Any, steps: list[str]) -> Any:
    """Follow the steps through objects, cells of JSON, and keys that hold dots themselves."""
    value = decoded(value)
    if not isinstance(value, dict):
        return None
    for taken in range(1, len(steps) + 1):
        inner = _get(value, ".".join(steps[:taken]))
        if inner is not None and taken < len(steps):
            inner = _walk(inner, steps[taken:])
        if inner is not None:
            return inner
    return None


def _get(record: Record, name: str) -> Any:
    if name in record:
        return record[name]
    wanted = folded(name)
    return next((value for key, value in record.items() if folded(key) == wanted), None)


def segments_of(trace: Trace, names: Sequence[str], record: Record) -> dict[str, str]:
    segments = {}
    for name in names:
        value = getattr(trace, name) if name in SEGMENT_FIELDS else finder(name)(record)
        if value is None:
            value = finder(name.removeprefix("metadata."))(trace.metadata)
        if isinstance(value, list):
            value = ", ".join(sorted(filter(None, map(label, value))))
        if text := label(value):
            segments[name] = text[:_MAX_SEGMENT_LENGTH]
    return segments
