"""Everything that a source holds now, read without the ledger and without waiting for spans."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from ragvigil.pipeline import selection
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.batching import Batcher
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import Settings
from ragvigil.sources import GoldenSet, SpanBuffer
from ragvigil.store.files import SourceObject

_BATCH_SIZE = 5_000


def preview(objects: Sequence[SourceObject], settings: Settings, now: datetime) -> Iterator[Batch]:
    """Batches of valid traces, each trace once, with their golden references."""
    golden = GoldenSet.named_in(settings)
    seen: set[str] = set()
    for batch in _read(objects, settings, now):
        batch.count_what_it_holds()
        selection.preview_valid(batch, settings)
        selection.keep_unseen(batch, seen)
        seen.update(trace.key for trace in batch.traces)
        selection.add_references(batch, golden)
        yield batch


def _read(objects: Sequence[SourceObject], settings: Settings, now: datetime) -> Iterator[Batch]:
    batcher = Batcher(objects, SpanBuffer(None, settings), _BATCH_SIZE, now)
    yield from batcher.batches(Workers().read(objects, settings, now))
    yield batcher.unfinished()
