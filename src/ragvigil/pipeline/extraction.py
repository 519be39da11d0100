"""Deciding what a run reads, and reading it, newest first."""

from collections import Counter
from collections.abc import Generator, Iterator
from datetime import timedelta

from ragvigil.pipeline.backfilling import Backfill
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.batching import Batcher
from ragvigil.pipeline.listing import list_source, nothing_at
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.run import Run
from ragvigil.sources import SpanBuffer, reading_version
from ragvigil.store import lookups
from ragvigil.store.lookups import Reading

_MOST_RECORDS = 10_000


def find_due(run: Run) -> None:
    """Fill `run.due` with the objects that are new, changed, or worth another try."""
    window = _lookback(run) if run.mode == "scheduled" else run.period
    listing = list_source(run.source, run.output, window)
    if listing.objects:
        run.newest_arrival = listing.objects[0].modified
    elif run.mode == "manual" and not run.tables.exist():
        raise nothing_at(run.source)

    readings = lookups.readings(run.tables, listing.objects)
    run.retries = _retries(run, readings)
    unread = [obj for obj in listing.objects if obj.uri not in readings or obj.uri in run.retries]

    # An object cannot hold traces from after it was written.
    run.due = {obj.uri: obj for obj in unread if not window or obj.modified >= window.since}
    if run.mode == "scheduled":
        _say_what_is_left(run, len(unread) - len(run.due), listing.folders_passed_over)


def due_batches(run: Run) -> Generator[Batch]:
    """What earlier runs left pending, and then the objects that are due."""
    state = run.ledger.state
    if state.pending:
        batch = Batch()
        batch.traces = [entry.trace for entry in state.pending]
        batch.tries = Counter({entry.trace.key: entry.tries for entry in state.pending})
        yield batch
    if run.due or state.waiting_for_spans:
        for batch in _read(run, SpanBuffer(state.spans, run.settings)):
            _drop_settled(batch, run.retries)
            yield batch


def _read(run: Run, buffer: SpanBuffer) -> Iterator[Batch]:
    objects, now = list(run.due.values()), run.clock()
    items = run.workers.read(objects, run.settings, now)
    if run.period is None:
        return Batcher(objects, buffer, _batch_size(run), now).batches(items)
    backfill = Backfill(run.period, buffer, _lookback(run))
    batcher = Batcher(objects, SpanBuffer(None, run.settings), _batch_size(run), now)
    return backfill.within_period(batcher.batches(backfill.without_waiting_traces(items)))


def _retries(run: Run, readings: dict[str, list[Reading]]) -> dict[str, set[int | None]]:
    settings, sample = reading_version(run.settings), run.settings.sample
    read_otherwise = {
        uri: ways for uri, ways in readings.items() if all(w.settings != settings for w in ways)
    }
    retries = lookups.quarantined_positions(run.tables, list(read_otherwise))
    # The spans of a rejected trace may lie in any object.
    of_spans = [uri for uri, ways in read_otherwise.items() if ways[0].has_spans]
    if any(uri in retries for uri in of_spans):
        retries |= {uri: {None} for uri in of_spans}
    if run.mode == "backfill":
        thinner = [uri for uri, ways in readings.items() if all(w.sample < sample for w in ways)]
        retries |= {uri: {None} for uri in thinner}
    return retries


def _lookback(run: Run) -> Window:
    return Window(run.started_at - timedelta(days=run.settings.lookback_days))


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


def _drop_settled(batch: Batch, retries: dict[str, set[int | None]]) -> None:
    """Of an unchanged object, take only what was rejected: new [fields] may give new keys."""

    def is_open(source: str, position: int) -> bool:
        positions = None if source in batch.sources_of_spans else retries.get(source)
        return positions is None or position in positions or None in positions

    traces = [trace for trace in batch.traces if is_open(trace.source, trace.position)]
    batch.counts.duplicates += len(batch.traces) - len(traces)
    batch.traces = traces
