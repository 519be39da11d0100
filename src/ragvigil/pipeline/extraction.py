"""Deciding what a run reads, and reading it, newest first."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from datetime import timedelta

from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.batching import Batcher
from ragvigil.pipeline.listing import list_source, nothing_at
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.run import Run
from ragvigil.sources import SpanBuffer, reading_version
from ragvigil.storage import SourceObject
from ragvigil.store import lookups

_MOST_RECORDS = 10_000

Retries = dict[str, set[int | None]]
"""For each unchanged object that is read again: the positions that went to quarantine."""


def find_due(run: Run) -> Retries:
    """Fill `run.due` with the objects that are new, changed, or worth another try."""
    window = _window(run)
    listing = list_source(run.source, run.output, window)
    if listing.objects:
        run.newest_arrival = listing.objects[0].modified
    elif run.mode == "manual" and not run.tables.exist():
        raise nothing_at(run.source)

    readings = lookups.readings(run.tables, listing.objects)
    reading = reading_version(run.settings)
    read_otherwise = [uri for uri, ways in readings.items() if reading not in ways]
    retries = lookups.quarantined_positions(run.tables, read_otherwise)
    unread = [obj for obj in listing.objects if obj.uri not in readings or obj.uri in retries]

    # An object cannot hold traces from after it was written.
    run.due = {obj.uri: obj for obj in unread if not window or obj.modified >= window.since}
    if run.mode == "scheduled":
        _say_what_is_left(run, len(unread) - len(run.due), listing.folders_passed_over)
    return retries


def carried_batch(run: Run) -> Batch:
    pending = run.ledger.state.pending
    batch = Batch()
    batch.traces = [entry.trace for entry in pending]
    batch.tries = Counter({entry.trace.key: entry.tries for entry in pending})
    return batch


def due_batches(run: Run, retries: Retries) -> Generator[Batch]:
    if run.ledger.state.pending:
        yield carried_batch(run)
    if not run.due and not run.ledger.state.waiting_for_spans:
        return
    for batch in read_batches(run, list(run.due.values()), run.ledger.state.spans):
        _drop_settled(batch, retries)
        yield batch


def read_batches(
    run: Run, objects: Sequence[SourceObject], spans: bytes | None = None
) -> Iterator[Batch]:
    now = run.clock()
    buffer = SpanBuffer(None if run.period else spans, run.settings)
    batcher = Batcher(objects, buffer, _batch_size(run), now)
    batches = batcher.batches(run.workers.read(objects, run.settings, now))
    if run.period:
        return _within(run.period, batches, batcher.sources_of_spans)
    return batches


def _window(run: Run) -> Window | None:
    if run.mode == "scheduled":
        return Window(run.started_at - timedelta(days=run.settings.lookback_days))
    return run.period


def _batch_size(run: Run) -> int:
    """Enough records that `batch_size` of them are left for each worker after sampling."""
    wanted = run.settings.batch_size * run.workers.count()
    return max(min(int(wanted / run.settings.sample), _MOST_RECORDS), run.settings.batch_size)


def _say_what_is_left(run: Run, objects: int, folders: int) -> None:
    left = [f"{objects:,} unread object(s)"] if objects else []
    left += [f"{folders:,} date folder(s), unlisted"] if folders else []
    if left:
        run.note(
            f"Left, as older than lookback_days ({run.settings.lookback_days:g}): "
            f"{' and '.join(left)}. `ragvigil backfill` reads what is new in them."
        )


def _drop_settled(batch: Batch, retries: Retries) -> None:
    """Of an unchanged object, take only what was rejected: new [fields] may give new keys."""

    def is_open(source: str, position: int) -> bool:
        positions = retries.get(source)
        return positions is None or position in positions or None in positions

    traces = [trace for trace in batch.traces if is_open(trace.source, trace.position)]
    batch.counts.duplicates += len(batch.traces) - len(traces)
    batch.traces = traces


def _within(
    period: Window, batches: Iterator[Batch], sources_of_spans: set[str]
) -> Iterator[Batch]:
    """Keep a period's traces. An object that also holds others stays unread, for a later run."""
    finished: list[SourceObject] = []
    partly_read: set[str] = set()
    waiting = 0
    for batch in batches:
        outside = [trace.source for trace in batch.traces if trace.timestamp not in period]
        partly_read.update(outside)
        batch.traces = [trace for trace in batch.traces if trace.timestamp in period]
        batch.counts.read = len(batch.traces) + len(batch.rejected) + batch.counts.ignored
        waiting = batch.spans[1] if batch.spans else waiting
        finished += batch.objects
        batch.objects, batch.spans = [], None
        if batch.counts.read:
            yield batch

    if waiting or partly_read & sources_of_spans:
        partly_read |= sources_of_spans  # Any of them may hold spans of what was left out.
    last = Batch()
    last.objects = [obj for obj in finished if obj.uri not in partly_read]
    if last.objects:
        yield last
