"""Cutting the stream of a source's items into batches, and joining spans into traces on the way."""

from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import datetime

from attrs import evolve

from ragvigil.errors import RunError
from ragvigil.pipeline.batch import Batch, Counts
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.reading import End, ItemOrEnd
from ragvigil.sources import Span, SpanBuffer
from ragvigil.store.files import SourceObject
from ragvigil.store.left_out import LeftOut
from ragvigil.trace import Ignored, Rejected, Trace

_MOST_CHARACTERS = 32_000_000
_MOST_OBJECTS = 5_000
_SPANS_FOR_A_TRACE = 10
_SPANS_BETWEEN_RELEASES = 200_000


class Batcher:
    """Batches of at most `size` records.

    Objects are marked read only together with the buffer that holds their pending spans. Until
    then a crash means that they are read again, and what was published counts as duplicates.
    """

    def __init__(
        self, objects: Sequence[SourceObject], buffer: SpanBuffer, size: int, now: datetime
    ) -> None:
        self._sources = {obj.uri: obj for obj in objects}
        self._sources_of_spans: set[str] = set()
        self._unread = [obj.modified for obj in reversed(objects)]
        self._buffer = buffer
        self._size = size
        self._now = now
        self._pending = len(buffer)
        self._finished: list[SourceObject] = []
        self._failed: list[tuple[datetime, RunError]] = []
        self._new_spans = 0
        self._records: list[Trace | Rejected | Ignored] = []
        self._characters = 0

    def batches(self, items: Iterable[ItemOrEnd]) -> Iterator[Batch]:
        for item in items:
            if isinstance(item, End):
                self._unread.pop()
                self._failed += [(item.object.modified, item.fault)] if item.fault else []
                self._finished += [item.object] if item.whole else []
                if self._checkpoint_is_due():
                    yield from self._checkpoint()
            elif isinstance(item, Span):
                self._buffer.add(item, self._now)
                self._sources_of_spans.add(item.source)
                self._new_spans += 1
                if self._new_spans % _SPANS_BETWEEN_RELEASES == 0:
                    yield from self._release()  # Lets the buffer keep to its cap in a huge object.
            else:
                if self._is_full():
                    yield from self._checkpoint() if self._finished else [self._take()]
                self._add(item)
        yield from self._checkpoint()
        if self._failed:
            raise self._failed[0][1]  # Only now, so that it has blocked no other object.

    def unfinished(self) -> Batch:
        """The traces that still wait for spans, as they stand."""
        for item in self._buffer.drain():
            self._add(item)
        return self._take()

    def _checkpoint_is_due(self) -> bool:
        many_spans = self._new_spans >= self._size * _SPANS_FOR_A_TRACE
        return many_spans or len(self._finished) >= _MOST_OBJECTS

    def _is_full(self) -> bool:
        return len(self._records) >= self._size or self._characters >= _MOST_CHARACTERS

    def _release(self) -> Iterator[Batch]:
        newest_unread = self._unread[-1] if self._unread else None
        if self._failed:  # It may hold spans too, and is newer than those still to come.
            newest_unread = self._failed[0][0]
        for item in self._buffer.release(self._now, newest_unread):
            if self._is_full():
                yield self._take()
            self._add(item)

    def _checkpoint(self) -> Iterator[Batch]:
        yield from self._release()
        if self._finished or self._records:
            batch, pending = self._take(), len(self._buffer)
            # A trace made of spans is read once: when it starts to wait, or when it is released.
            counts = batch.counts.plus(read=pending - self._pending)
            finished, self._finished = self._finished, []
            self._pending, self._new_spans = pending, 0
            spans = self._buffer.dump(), pending
            yield evolve(batch, counts=counts, finished=finished, spans=spans)

    def _add(self, item: Trace | Rejected | Ignored) -> None:
        self._records.append(item)
        if isinstance(item, Trace):
            self._characters += len(item.response) + sum(map(len, item.retrieved_contexts or ()))
        elif isinstance(item, Rejected):
            self._characters += len(item.raw or "")

    def _take(self) -> Batch:
        records, self._records, self._characters = self._records, [], 0
        traces = [record for record in records if isinstance(record, Trace)]
        rejected = [record for record in records if isinstance(record, Rejected)]
        ignored = [record for record in records if isinstance(record, Ignored)]
        return Batch(
            traces=traces,
            rejected=rejected,
            left_out=[LeftOut.of(each.source, "ignored", each.key) for each in ignored],
            counts=Counts(read=len(records), quarantined=len(rejected), ignored=len(ignored)),
            sources=self._sources,
            sources_of_spans=self._sources_of_spans,
        )


class Backfill:
    """Keeps a run to one period. An object that also holds other traces stays unread.

    A backfill joins spans in a buffer of its own, and does not change the monitor's.
    """

    def __init__(self, period: Window, pending: Container[str], lookback: Window) -> None:
        self._period = period
        self._pending = pending
        self._lookback = lookback
        self._partly_read: set[str] = set()

    def without_pending_traces(self, items: Iterable[ItemOrEnd]) -> Iterator[ItemOrEnd]:
        """The monitor holds some spans of those traces, so only it can finish them."""
        for item in items:
            if isinstance(item, Span) and item.trace_id in self._pending:
                self._partly_read.add(item.source)
            else:
                yield item

    def within_period(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The last batch holds no traces, and marks objects read."""
        finished: list[SourceObject] = []
        batch, unfinished, outside_period = Batch(), 0, 0
        for batch in batches:
            outside = [trace for trace in batch.traces if trace.timestamp not in self._period]
            inside = [trace for trace in batch.traces if trace.timestamp in self._period]
            self._partly_read.update(trace.source for trace in outside)
            unfinished = batch.spans[1] if batch.spans else unfinished
            outside_period += len(outside)
            finished += batch.finished
            kept = evolve(batch, traces=inside, finished=(), spans=None).recounted()
            if kept.counts.read:
                yield kept

        of_spans = batch.sources_of_spans
        if unfinished or not self._partly_read.isdisjoint(of_spans):
            # Any of them may hold spans of what was left out.
            self._partly_read.update(of_spans)
        # The monitor needs recent spans too, for those that are yet to come.
        recent = {obj.uri for obj in finished if obj.modified in self._lookback}
        left_unread = self._partly_read | recent.intersection(of_spans)
        finished = [obj for obj in finished if obj.uri not in left_unread]
        if finished or outside_period:
            yield Batch(finished=finished, sources_of_spans=of_spans, outside_period=outside_period)
