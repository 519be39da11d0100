"""The value that a trace has for each configured segment."""

from collections.abc import Sequence

from ragvigil.sources.paths import Record, finder
from ragvigil.sources.values.plain import label
from ragvigil.trace import SEGMENT_FIELDS, Trace

_MAX_LENGTH = 200


def segments_of(trace: Trace, names: Sequence[str], record: Record) -> dict[str, str]:
    segments = {}
    for name in names:
        value = getattr(trace, name) if name in SEGMENT_FIELDS else finder(name)(record)
        if value is None:
            value = finder(name.removeprefix("metadata."))(trace.metadata)
        if isinstance(value, list):
            value = ", ".join(sorted(filter(None, map(label, value))))
        if text := label(value):
            segments[name] = text[:_MAX_LENGTH]
    return segments
