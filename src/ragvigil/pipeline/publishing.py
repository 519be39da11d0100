"""Committing a scored batch."""

from attrs import evolve

from ragvigil import alerts
from ragvigil.errors import RagvigilError
from ragvigil.judgement import Judgement, Pending
from ragvigil.pipeline import pending_text
from ragvigil.pipeline.batch import Batch, ScoredBatch
from ragvigil.pipeline.notes import notes_on_failures
from ragvigil.pipeline.selection import discard_forgotten_replies
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.summary import NewRecords, RunSummary
from ragvigil.privacy import redacted_row
from ragvigil.settings import Settings
from ragvigil.sources import reading_version
from ragvigil.store import left_out, lookups, rows
from ragvigil.store.ledger import Ledger, LostRace
from ragvigil.store.staging import PendingTrace, State
from ragvigil.trace import Trace

MOST_TRIES = 3
"""How many runs try a trace that the judge fails on, before it is published as `failed`."""


def commit(scored: ScoredBatch, summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """The summary counts the batch only if it was committed."""
    batch, settings = scored.batch, spec.settings
    traces, judgements, pending = _finished_and_pending(scored)
    quarantine = _new_quarantine_rows(batch, spec, ledger)
    newly_left_out = left_out.new_rows(ledger.tables, batch.left_out)
    new_records = NewRecords.of(batch, len(quarantine), newly_left_out)

    alert_state, traces = alerts.with_segments(ledger.state.alerts, traces, settings)
    state = _next_state(ledger.state, batch, pending, new_records).but(alerts=alert_state)
    state = pending_text.as_stored(state, settings.privacy, ledger.forgotten)
    counts = summary.counts.with_pending(ledger.state.pending_count) + batch.counts
    counted = evolve(
        summary.with_scores((one for of_trace in judgements for one in of_trace), settings),
        counts=evolve(counts.plus(scored=len(traces)), pending=state.pending_count),
        new_records=summary.new_records + new_records,
        missing=summary.missing.after(traces),
        first_batch=summary.first_batch or ledger.number + 1,
        objects_read=summary.objects_read + len(batch.finished),
        stopped_by=scored.stopped_by,
        lost_race=False,
    ).with_notes(*notes_on_failures(scored))

    finished = list(zip(traces, judgements, strict=True))
    committed = []
    try:
        ledger.commit(
            state,
            spec.clock(),
            objects=_ledger_rows(batch, settings),
            scores=[rows.score_row(trace, of, settings.passed(of)) for trace, of in finished],
            judgements=[row for pair in finished for row in rows.judgement_rows(*pair)],
            quarantine=quarantine,
            left_out=newly_left_out,
            once_committed=lambda: committed.append(True),
        )
    except LostRace:
        discard_forgotten_replies(batch.traces, ledger)
        return evolve(summary, lost_race=True)
    except RagvigilError as error:
        if not committed:
            raise
        # The next run will copy the batch to the tables that lack it, so it counts.
        return counted.with_failure(error)
    return counted


def _finished_and_pending(
    scored: ScoredBatch,
) -> tuple[list[Trace], list[list[Judgement]], list[PendingTrace]]:
    traces, judgements, pending = [], [], []
    for trace, result in scored:
        if isinstance(result, Pending):
            tries = (scored.batch.tries or {}).get(trace.key, 0) + (result.cause == "fault")
            if tries < MOST_TRIES:
                pending.append(PendingTrace(trace=trace, tries=tries))
                continue
        traces.append(trace)
        judgements.append(result.judgements if isinstance(result, Pending) else result)
    return traces, judgements, pending


def _next_state(state: State, batch: Batch, pending: list[PendingTrace], new: NewRecords) -> State:
    state = state.but(pending=state.pending + pending if batch.tries is None else pending)
    if batch.spans:
        state = state.but(spans=batch.spans[0], waiting_for_spans=batch.spans[1])
    if batch.newest_arrival and (new.good or new.bad or batch.counts.ignored):
        newest = max(batch.newest_arrival, state.newest_arrival or batch.newest_arrival)
        state = state.but(newest_arrival=newest)
    return state


def _ledger_rows(batch: Batch, settings: Settings) -> list[rows.Row]:
    reading = reading_version(settings)
    return [
        {
            "uri": obj.uri,
            "version": obj.version,
            "modified": obj.modified,
            "reading": reading,
            "sample": settings.sample,
            "has_spans": obj.uri in batch.sources_of_spans,
        }
        for obj in batch.finished
    ]


def _new_quarantine_rows(batch: Batch, spec: RunSpec, ledger: Ledger) -> list[rows.Row]:
    """An object that is read again does not add the rows that it added before."""
    new = {}
    for rejected in batch.rejected:
        source = batch.sources.get(rejected.source)
        row = rows.quarantine_row(rejected, source.modified if source else spec.started_at)
        new[row["key"]] = row
    known = lookups.stored_among(ledger.tables, "quarantine", "key", list(new))
    return [_as_stored(row, spec, ledger) for key, row in new.items() if key not in known]


def _as_stored(row: rows.Row, spec: RunSpec, ledger: Ledger) -> rows.Row:
    if ledger.forgotten.is_named_in(row["raw"], row["owners"]):
        row = rows.without_text("quarantine", row)
    return redacted_row(row, spec.settings.privacy)
