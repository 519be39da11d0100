"""How a record is to be read: by a tracing tool's dialect, or as a flat record."""

from functools import lru_cache

from ragvigil.settings.sources import FieldSettings
from ragvigil.sources.dialects import Dialect, dialect_of
from ragvigil.sources.layout import Layout
from ragvigil.sources.names import usual_fields
from ragvigil.sources.paths import Record

_MAX_SHAPES = 256


@lru_cache(maxsize=_MAX_SHAPES)
def _reading(keys: tuple[str, ...], fields: FieldSettings) -> Dialect | Layout:
    dialect = None if _is_flat(keys) else dialect_of(frozenset(keys))
    return dialect or Layout(keys, fields)


def _is_flat(keys: tuple[str, ...]) -> bool:
    """A flat record may have a tracing tool's columns beside its own."""
    usual = usual_fields(keys)
    if not {"user_input", "response"} <= usual.keys():
        return False
    return "retrieved_contexts" in usual or usual["user_input"] != ["input"]


class Shapes:
    """Records with the same keys are read in the same way, and most have those of the last."""

    def __init__(self, fields: FieldSettings) -> None:
        self._fields = fields
        self._keys: tuple[str, ...] = ()
        self._reading = _reading((), fields)

    def reading_of(self, record: Record) -> Dialect | Layout:
        keys = tuple(record)
        if keys != self._keys:
            self._keys, self._reading = keys, _reading(keys, self._fields)
        return self._reading

    def may_be_record(self, record: Record) -> bool:
        reading = self.reading_of(record)
        return reading.finds_content(record) if isinstance(reading, Layout) else _is_own(record)

    def is_record(self, record: Record) -> bool:
        """Stricter, for what lies inside something else."""
        reading = self.reading_of(record)
        return reading.finds_pair(record) if isinstance(reading, Layout) else _is_own(record)


def _is_own(record: Record) -> bool:
    """An envelope may have a tool's keys, but no tool keeps a list under `data`."""
    return type(record.get("data")) is not list
