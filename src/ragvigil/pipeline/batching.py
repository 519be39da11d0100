"""Cutting the stream of a source's items into batches, and joining spans into traces on the way."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.workers import End, Item
from ragvigil.sources import Span, SpanBuffer
from ragvigil.store.files import SourceObject
from ragvigil.trace import Ignored, Rejected, Trace

_MOST_CHARACTERS = 32_000_000
_MOST_OBJECTS = 5_000
_SPANS_FOR_A_TRACE = 10
_SPANS_BETWEEN_RELEASES = 200_000


class Batcher:
    """Batches of at most `size` records.

    Objects are marked read only together with the buffer that holds their waiting spans. Until
    then a crash means that they are read again, and what was published counts as duplicates.
    """

    def __init__(
        self, objects: Sequence[SourceObject], buffer: SpanBuffer, size: int, now: datetime
    ) -> None:
        self._sources_of_spans: set[str] = set()
        self._unread = [obj.modified for obj in reversed(objects)]
        self._buffer = buffer
        self._size = size
        self._now = now
        self._waiting = len(buffer)
        self._finished: list[SourceObject] = []
        self._new_spans = 0
        self._batch, self._characters = Batch(), 0

    def batches(self, items: Iterable[Item]) -> Iterator[Batch]:
        for item in items:
            if isinstance(item, End):
                self._unread.pop()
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

    def unfinished(self) -> Batch:
        """The traces that still wait for spans, as they stand. For a look, never for scoring."""
        for item in self._buffer.drain():
            self._add(item)
        return self._take()

    def _checkpoint_is_due(self) -> bool:
        many_spans = self._new_spans >= self._size * _SPANS_FOR_A_TRACE
        return many_spans or len(self._finished) >= _MOST_OBJECTS

    def _is_full(self) -> bool:
        return self._batch.counts.read >= self._size or self._characters >= _MOST_CHARACTERS

    def _release(self) -> Iterator[Batch]:
        newest_unread = self._unread[-1] if self._unread else None
        for item in self._buffer.release(self._now, newest_unread):
            if self._is_full():
                yield self._take()
            self._add(item)

    def _checkpoint(self) -> Iterator[Batch]:
        yield from self._release()
        batch = self._take()
        batch.objects, self._finished = self._finished, []
        if batch.objects or batch.counts.read:
            batch.spans = self._buffer.dump(), len(self._buffer)
            # A trace made of spans is read once: when it starts to wait, or when it is released.
            batch.counts.read += len(self._buffer) - self._waiting
            self._waiting, self._new_spans = len(self._buffer), 0
            yield batch

    def _add(self, item: Trace | Rejected | Ignored) -> None:
        self._batch.counts.read += 1
        if isinstance(item, Trace):
            self._batch.traces.append(item)
            self._characters += len(item.response) + sum(map(len, item.retrieved_contexts or ()))
        elif isinstance(item, Rejected):
            self._batch.rejected.append(item)
            self._characters += len(item.raw or "")
        else:
            self._batch.counts.ignored += 1

    def _take(self) -> Batch:
        batch, self._batch, self._characters = self._batch, Batch(), 0
        batch.sources_of_spans = self._sources_of_spans
        return batch
