"""Keeping a reading to one period. An object that also holds other traces stays unread."""

from collections.abc import Container, Iterable, Iterator

from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.workers import Item
from ragvigil.sources import Span
from ragvigil.store.files import SourceObject


class Backfill:
    """A backfill joins spans in a buffer of its own, and leaves the monitor's alone."""

    def __init__(self, period: Window, waiting: Container[str], lookback: Window) -> None:
        self._period = period
        self._waiting = waiting
        self._lookback = lookback
        self._partly_read: set[str] = set()

    def without_waiting_traces(self, items: Iterable[Item]) -> Iterator[Item]:
        """The monitor holds some spans of those traces, so only it can finish them."""
        for item in items:
            if isinstance(item, Span) and item.trace_id in self._waiting:
                self._partly_read.add(item.source)
            else:
                yield item

    def within_period(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        last, unfinished = Batch(), 0
        for batch in batches:
            outside = [trace for trace in batch.traces if trace.timestamp not in self._period]
            self._partly_read.update(trace.source for trace in outside)
            batch.traces = [trace for trace in batch.traces if trace.timestamp in self._period]
            batch.count_what_it_holds()
            unfinished = batch.spans[1] if batch.spans else unfinished
            last.outside_period += len(outside)
            last.objects += batch.objects
            last.sources_of_spans = batch.sources_of_spans
            batch.objects, batch.spans = [], None
            if batch.counts.read:
                yield batch

        if unfinished or not self._partly_read.isdisjoint(last.sources_of_spans):
            # Any of them may hold spans of what was left out.
            self._partly_read.update(last.sources_of_spans)
        last.objects = [obj for obj in last.objects if self._is_done(obj, last)]
        if last.objects or last.outside_period:
            yield last

    def _is_done(self, obj: SourceObject, last: Batch) -> bool:
        # The monitor needs recent spans too, for those that are yet to come.
        has_recent_spans = obj.uri in last.sources_of_spans and obj.modified in self._lookback
        return obj.uri not in self._partly_read and not has_recent_spans
