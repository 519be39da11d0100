"""Telling a trace that is read twice from an answer that was given twice.

`Trace.key` settles most cases. The others need a look at the rows with the same id:

- Format 1 keyed every row by its content alone.
- A record with no id and no time is keyed by its file and day, yet that file may be a copy of
  another, or have grown since. It is one if it has the same records at the same positions.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import groupby
from math import inf
from operator import attrgetter
from typing import NamedTuple

import pyarrow.compute as pc

from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.workers import read_items
from ragvigil.settings import Settings
from ragvigil.store.files import SourceObject
from ragvigil.store.ledger import Ledger
from ragvigil.store.lookups import is_in
from ragvigil.trace import Trace, key_at_time, key_in_file

# Two exports of one trace may disagree on its time, by a time zone at most.
_TIME_SLACK = timedelta(days=1)


class _Row(NamedTuple):
    """A trace that is published, pending or chosen. The fields are columns of `scores`."""

    trace_id: str
    trace_key: str
    timestamp: datetime
    source: str
    position: int

    @classmethod
    def of(cls, trace: Trace) -> "_Row":
        return cls(trace.trace_id, trace.key, trace.timestamp, trace.source, trace.position)

    def has_content(self, content_key: str) -> bool:
        return (
            self.trace_key == content_key
            or self.trace_key == key_in_file(content_key, self.source, self.timestamp)
            or self.trace_key == key_at_time(content_key, self.timestamp)
        )


@dataclass(slots=True)
class _File:
    """An object of anonymous records, and what it was found to be a copy of."""

    contents: dict[int, list[str]]
    """The content keys at each position."""
    compared_with: set[str] = field(default_factory=set)
    copied: dict[str, str] = field(default_factory=dict)
    """The key of the original row, by content key."""
    was_read_by_format_1: bool = False

    def compare(self, rows: Iterable[_Row]) -> None:
        """`rows` are of one source. Those with one timestamp came from one version of it."""
        versions: dict[datetime, list[tuple[_Row, str | None]]] = defaultdict(list)
        agrees_at: dict[int, bool] = defaultdict(bool)
        for row in rows:
            if here := self.contents.get(row.position):
                content = next(filter(row.has_content, here), None)
                versions[row.timestamp].append((row, content))
                agrees_at[row.position] |= content is not None
        # Once two files have differed, equal records further on are a coincidence.
        end = min((position for position, agrees in agrees_at.items() if not agrees), default=inf)
        for version in versions.values():
            same = {content: row for row, content in version if content and row.position < end}
            if len(same) == len(version):
                self.copied |= {content: row.trace_key for content, row in same.items()}
                self.was_read_by_format_1 |= any(row.trace_key in same for row in same.values())


class Duplicates:
    def __init__(
        self, settings: Settings, ledger: Ledger | None, near_in_time: bool, remembers: bool
    ) -> None:
        """Looking only `near_in_time` costs the same however long the history is."""
        self._settings = settings
        self._ledger = ledger
        self._near_in_time = near_in_time
        self._remembers = remembers
        self._files: dict[str, _File] = {}
        self._chosen: set[str] = set()
        self._unpublished: dict[str, dict[str, list[_Row]]] = {}

    def remove_from(self, batch: Batch, keep_published: bool = False) -> list[Trace]:
        """Copies of the traces that are new, each with the key of its row and no `raw`."""
        if not self._remembers or not self._unpublished:
            self._chosen = set()
            self._unpublished = {"trace_id": defaultdict(list), "source": defaultdict(list)}
        if self._ledger and batch.tries is None and not keep_published:
            for entry in self._ledger.state.pending:
                self._choose(entry.trace)

        published: dict[str, list[_Row]] = defaultdict(list)
        for row in self._published_like(batch.traces):
            published[row.trace_id].append(row)
        sources = {trace.source for trace in batch.traces}
        self._files = {uri: file for uri, file in self._files.items() if uri in sources}

        new = []
        for trace in batch.traces:
            rows = published.get(trace.trace_id, [])
            key = self._key_of(trace, rows, batch.sources.get(trace.source))
            is_published = any(row.trace_key == key for row in rows)
            if key not in self._chosen and (keep_published or not is_published):
                new.append(replace(trace, key_as_read=key, raw=None))
                self._choose(new[-1])
        return new

    def _choose(self, trace: Trace) -> None:
        if trace.key not in self._chosen and (trace.is_anonymous or trace.ends_conversation):
            row = _Row.of(trace)
            self._unpublished["trace_id"][row.trace_id].append(row)
            self._unpublished["source"][row.source].append(row)
        self._chosen.add(trace.key)

    def _key_of(self, trace: Trace, published: list[_Row], obj: SourceObject | None) -> str:
        """The key of the row that the trace duplicates, or else its own."""
        key = trace.key
        rows = published + self._unpublished["trace_id"].get(trace.trace_id, [])
        if not rows or trace.key_as_read or any(row.trace_key == key for row in rows):
            return key
        content = trace.content_key
        rows = [row for row in rows if row.has_content(content)]
        if trace.is_anonymous:
            return self._original_of(trace, content, rows, obj) or key
        if trace.recorded_at and trace.dated:
            rows = [row for row in rows if row.timestamp == trace.timestamp]
        elif trace.recorded_at:  # Its time lies in the future, so its row has the object's.
            rows = [row for row in rows if row.trace_key == content]
        return rows[0].trace_key if rows else key

    def _original_of(
        self, trace: Trace, content: str, rows: list[_Row], obj: SourceObject | None
    ) -> str | None:
        place = trace.source, trace.timestamp.date()
        if same_file := [row for row in rows if (row.source, row.timestamp.date()) == place]:
            return same_file[0].trace_key
        if not rows or obj is None:
            return None
        file = self._files.get(obj.uri) or self._files.setdefault(obj.uri, self._read(obj))
        if content not in file.copied:
            self._compare(file, {row.source for row in rows if row.position == trace.position})
        return file.copied.get(content)

    def _compare(self, file: _File, sources: set[str]) -> None:
        if sources := sources - file.compared_with:
            file.compared_with |= sources
            rows = [row for source in sources for row in self._unpublished["source"][source]]
            rows += self._published(is_in("source", sources))
            by_source = attrgetter("source")
            for _, of_source in groupby(sorted(set(rows), key=by_source), by_source):
                file.compare(of_source)

    def _read(self, obj: SourceObject) -> _File:
        contents = defaultdict(list)
        for item in read_items(obj, self._settings, datetime.now(UTC)):
            if isinstance(item, Trace) and item.is_anonymous:
                contents[item.position].append(item.content_key)
        return _File(contents)

    def _published_like(self, traces: Sequence[Trace]) -> Iterable[_Row]:
        if not traces:
            return ()
        where = is_in("trace_id", [trace.trace_id for trace in traces])
        if self._near_in_time and all(trace.dated for trace in traces):
            times, time = [trace.timestamp for trace in traces], pc.field("timestamp")
            where &= (time >= min(times) - _TIME_SLACK) & (time <= max(times) + _TIME_SLACK)
        return self._published(where)

    def _published(self, where: pc.Expression) -> Iterator[_Row]:
        if self._ledger:
            columns = self._ledger.tables.read("scores", _Row._fields, where).to_pydict()
            yield from map(_Row, *columns.values())
