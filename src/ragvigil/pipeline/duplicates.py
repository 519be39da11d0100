"""Finding duplicates: a trace that is read twice is a duplicate, an answer given twice is not.

`Trace.key` settles most cases. Two need a look at the rows that have the same id:

- Format 1 keyed every row by its content alone, as version 0.1 read it: see `Trace.earlier`.
- A record with no id and no time is keyed by its file and day, yet that file may be a copy of
  another, or have grown since. It is a copy if it has the same records at the same positions.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf
from operator import attrgetter
from typing import NamedTuple, TypeVar

import pyarrow.compute as pc

from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.reading import read_items
from ragvigil.settings import Settings
from ragvigil.store.files import SourceObject
from ragvigil.store.ledger import Ledger
from ragvigil.store.left_out import LeftOut
from ragvigil.store.lookups import is_in
from ragvigil.trace import Trace, key_at_time, key_in_file

K = TypeVar("K")

# Wide enough for a trace whose row has its object's time, because its own lay in the future.
_TIME_SLACK = timedelta(days=1)


class _Row(NamedTuple):
    """A trace that is published, pending or chosen. The fields are columns of `scores`."""

    trace_id: str
    trace_key: str
    timestamp: datetime
    source: str
    position: int

    def has_content(self, content_key: str) -> bool:
        return (
            self.trace_key == content_key
            or self.trace_key == key_in_file(content_key, self.source, self.timestamp)
            or self.trace_key == key_at_time(content_key, self.timestamp)
        )


class _Unpublished:
    """The traces that are pending, or were chosen and are not committed yet."""

    def __init__(self) -> None:
        self.places: dict[str, tuple[str, int]] = {}
        """The source and position of each, by its key."""
        self.by_id: dict[str, list[_Row]] = {}
        self.by_source: dict[str, list[_Row]] = {}

    def add(self, trace: Trace) -> None:
        self.places[trace.key] = trace.source, trace.position
        # Only these can come again under another key.
        if trace.is_anonymous or trace.ends_conversation:
            row = _Row(trace.trace_id, trace.key, trace.timestamp, trace.source, trace.position)
            self.by_id.setdefault(row.trace_id, []).append(row)
            self.by_source.setdefault(row.source, []).append(row)


class Duplicates:
    def __init__(
        self, settings: Settings, ledger: Ledger | None, near_in_time: bool, remembers: bool
    ) -> None:
        """Looking only `near_in_time` costs the same however long the history is."""
        self._settings = settings
        self._ledger = ledger
        self._near_in_time = near_in_time
        self._remembers = remembers
        self._unpublished = _Unpublished()
        self._last_compared: tuple[SourceObject | None, dict[str, str]] = None, {}

    def remove_from(
        self, batch: Batch, keep_known: bool = False
    ) -> tuple[list[Trace], list[LeftOut]]:
        """The distinct traces, each with the key of its row and without `raw`, and the copies.

        Those that the ledger knows, as published or as pending, are left out unless `keep_known`.
        A record that is only being read again, from the same place, is no copy.
        """
        if not self._remembers:
            self._unpublished = _Unpublished()
        if self._ledger and batch.tries is None and not keep_known:
            for entry in self._ledger.state.pending:
                if entry.trace.key not in self._unpublished.places:
                    self._unpublished.add(entry.trace)
        published = _grouped(self._published_like(batch.traces), attrgetter("trace_id"))

        kept, copies = [], []
        for trace in batch.traces:
            for version in _versions(trace):
                rows = published.get(version.trace_id, [])
                key = self._key_of(version, rows, batch.sources.get(trace.source))
                place = next(((r.source, r.position) for r in rows if r.trace_key == key), None)
                if place and key == version.content_key:
                    break  # A row of format 1.
            if key not in self._unpublished.places and (keep_known or not place):
                kept.append(replace(trace, key_as_read=key, raw=None, earlier=None))
                self._unpublished.add(kept[-1])
            elif (place or self._unpublished.places[key]) != (trace.source, trace.position):
                copies.append(LeftOut.of(trace.source, "duplicates", trace.position, key))
        return kept, copies

    def _key_of(self, trace: Trace, published: list[_Row], obj: SourceObject | None) -> str:
        """The key of the row that the trace duplicates, or else its own."""
        key = trace.key
        rows = published + self._unpublished.by_id.get(trace.trace_id, [])
        if not rows or trace.key_as_read or any(row.trace_key == key for row in rows):
            return key
        content = trace.content_key
        if trace.is_anonymous:
            place = trace.source, trace.timestamp.date()
            rows = [row for row in rows if (row.source, row.timestamp.date()) == place]
        elif trace.recorded_at and trace.dated:
            rows = [row for row in rows if row.timestamp == trace.timestamp]
        elif trace.recorded_at:  # Its time lies in the future, so its row has the object's.
            rows = [row for row in rows if row.trace_key == content]
        if original := next((row for row in rows if row.has_content(content)), None):
            return original.trace_key
        if trace.is_anonymous and obj:
            if self._last_compared[0] != obj:
                self._last_compared = obj, self._originals_of(obj)
            return self._last_compared[1].get(content, key)
        return key

    def _originals_of(self, obj: SourceObject) -> dict[str, str]:
        """By content key, the key of each row that this object holds a copy of."""
        contents: dict[int, list[str]] = defaultdict(list)
        positions: dict[str, int] = {}
        for item in read_items(obj, self._settings, datetime.now(UTC)):
            if isinstance(item, Trace) and item.is_anonymous:
                for version in _versions(item):
                    contents[item.position].append(version.content_key)
                    positions[version.trace_id] = item.position

        alike = [row for id_ in positions for row in self._unpublished.by_id.get(id_, ())]
        alike += self._published("trace_id", positions.keys())
        sources = {row.source for row in alike if row.position == positions[row.trace_id]}
        rows = [row for source in sources for row in self._unpublished.by_source.get(source, ())]
        rows += self._published("source", sources)

        originals: dict[str, str] = {}
        for of_source in _grouped(rows, attrgetter("source")).values():
            originals |= _same_records(contents, of_source)
        if any(content == key for content, key in originals.items()):
            # Format 1 read this file, and added no row for a record that an earlier file had held.
            originals = {row.trace_key: row.trace_key for row in alike} | originals
        return originals

    def _published_like(self, traces: Sequence[Trace]) -> Iterator[_Row]:
        ids = [version.trace_id for trace in traces for version in _versions(trace)]
        if not (traces and self._near_in_time and all(trace.dated for trace in traces)):
            return self._published("trace_id", ids)
        times, time = [trace.timestamp for trace in traces], pc.field("timestamp")
        near = (time >= min(times) - _TIME_SLACK) & (time <= max(times) + _TIME_SLACK)
        return self._published("trace_id", ids, near)

    def _published(
        self, column: str, values: Collection[str], also: pc.Expression | None = None
    ) -> Iterator[_Row]:
        if self._ledger and values:
            where = is_in(column, values) if also is None else is_in(column, values) & also
            columns = self._ledger.tables.read("scores", _Row._fields, where).to_pydict()
            yield from map(_Row, *columns.values())


def _versions(trace: Trace) -> tuple[Trace, ...]:
    """The trace as version 0.1 read it, if that differs, and last as it is read now."""
    return (trace.earlier, trace) if trace.earlier else (trace,)


def _same_records(contents: dict[int, list[str]], rows: list[_Row]) -> dict[str, str]:
    """The keys, by content key, of those rows of one source that a file has in the same places."""
    matches = {
        row: next(filter(row.has_content, contents[row.position]), None)
        for row in rows
        if row.position in contents
    }
    # Once two files have differed, an equal record further on is a coincidence.
    agreeing = {row.position for row, content in matches.items() if content}
    end = min((row.position for row in matches if row.position not in agreeing), default=inf)

    same: dict[str, str] = {}
    # The rows that share a timestamp came from one version of the source.
    for version in _grouped(matches, attrgetter("timestamp")).values():
        if all(matches[row] and row.position < end for row in version):
            same |= {str(matches[row]): row.trace_key for row in version}
    return same


def _grouped(rows: Iterable[_Row], key: Callable[[_Row], K]) -> dict[K, list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
