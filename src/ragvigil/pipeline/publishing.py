"""Committing a scored batch."""

from ragvigil.judgement import Deferred, Judgement
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.intake import new_good_in
from ragvigil.pipeline.run import Run
from ragvigil.sources import reading_version
from ragvigil.store import lookups, rows
from ragvigil.store.state import PendingTrace
from ragvigil.trace import Trace

MOST_TRIES = 3
"""How many runs try a trace that keeps meeting a fault, before it is published as `failed`."""

Finished = list[tuple[Trace, list[Judgement]]]


def commit(run: Run, batch: Batch) -> None:
    finished, deferred = _sort_results(batch)
    state = run.ledger.state
    was_carried_in = batch.tries is not None
    state = state.but(pending=deferred if was_carried_in else state.pending + deferred)
    if batch.spans:
        state = state.but(spans=batch.spans[0], waiting_for_spans=batch.spans[1])

    quarantine = _new_quarantine_rows(run, batch)
    if run.due and (new_good_in(batch) or quarantine or batch.counts.ignored):
        newest = next(iter(run.due.values())).modified
        state = state.but(newest_arrival=max(newest, state.newest_arrival or newest))

    threshold = run.settings.score_threshold
    run.ledger.commit(
        state,
        run.clock(),
        objects=_ledger_rows(run, batch),
        scores=[rows.score_row(trace, judgements, threshold) for trace, judgements in finished],
        judgements=[row for pair in finished for row in rows.judgement_rows(*pair)],
        quarantine=quarantine,
        once_committed=lambda: _count(run, batch, finished, len(quarantine), state.waiting),
    )


def _ledger_rows(run: Run, batch: Batch) -> list[rows.Row]:
    reading = reading_version(run.settings)
    return [
        {
            "uri": obj.uri,
            "version": obj.version,
            "modified": obj.modified,
            "reading": reading,
            "sample": run.settings.sample,
            "has_spans": obj.uri in batch.sources_of_spans,
        }
        for obj in batch.objects
    ]


def _sort_results(batch: Batch) -> tuple[Finished, list[PendingTrace]]:
    finished, deferred = [], []
    for trace, result in zip(batch.traces, batch.results, strict=True):
        if not isinstance(result, Deferred):
            finished.append((trace, result))
            continue
        tries = (batch.tries[trace.key] if batch.tries else 0) + (result.cause == "fault")
        if tries >= MOST_TRIES:
            finished.append((trace, result.judgements))
        else:
            deferred.append(PendingTrace(trace=trace, tries=tries))
    return finished, deferred


def _new_quarantine_rows(run: Run, batch: Batch) -> list[rows.Row]:
    """An object that is read again does not add the rows that it added before."""
    new = {}
    for rejected in batch.rejected:
        source = run.due.get(rejected.source)
        row = rows.quarantine_row(rejected, source.modified if source else run.started_at)
        new[row["key"]] = row
    known = lookups.quarantined_keys(run.tables, list(new))
    return [row for key, row in new.items() if key not in known]


def _count(
    run: Run, batch: Batch, finished: Finished, newly_quarantined: int, waiting: int
) -> None:
    """Only what was committed is counted."""
    summary, total = run.summary, run.summary.counts
    batch.counts.scored = len(finished)
    total.add(batch.counts)
    total.pending = waiting
    summary.first_batch = summary.first_batch or run.ledger.number + 1
    summary.objects_read += len(batch.objects)
    for obj in batch.objects:
        del run.due[obj.uri]
    for _, judgements in finished:
        summary.means.add(judgements)
    run.intake.add(batch, newly_quarantined)
