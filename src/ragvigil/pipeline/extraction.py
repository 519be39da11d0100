"""Reading a whole source in batches, whatever earlier runs have read."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.batching import Batcher
from ragvigil.pipeline.listing import Listing, list_source
from ragvigil.pipeline.summary import RunSummary
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of, source_of
from ragvigil.sources import SpanBuffer
from ragvigil.store.files import SourceObject


def listing_of(settings: Settings) -> Listing:
    """The whole source, which must hold something."""
    source = source_of(settings)
    listing = list_source(source, output_of(settings))
    listing.require_objects(source)
    return listing


def read_all(
    objects: Sequence[SourceObject],
    settings: Settings,
    batch_size: int = 5_000,
    workers: Workers | None = None,
) -> Iterator[Batch]:
    """All that the objects hold now, with no ledger, and without waiting for further spans."""
    now = datetime.now(UTC)
    batcher = Batcher(objects, SpanBuffer(None, settings), batch_size, now)
    workers = workers or Workers(settings)
    for batch in batcher.batches(workers.read(objects, now)):
        yield workers.screened(batch.recounted())
    if (last := batcher.unfinished()).counts.read:
        yield workers.screened(last)


class Reader:
    """A position in a stream of batches. Only `extract` moves it."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches

    @classmethod
    def of_source(cls, settings: Settings) -> "Reader":
        return Reader(read_all(listing_of(settings).objects, settings, settings.batch_size))

    def next_batch(self, summary: RunSummary | None) -> Batch | None:
        if summary and (summary.stopped_by or summary.failure):
            return None
        return next(self._batches, None)
