"""The steps of a run, as plain functions. tasks/ makes each a Prefect task; flows/ orders them.

A step returns a new value and leaves those that it was given as they were.
"""

import logging
from collections.abc import Iterator, Sequence
from datetime import timedelta

from attrs import evolve

from ragvigil import dashboard
from ragvigil.alerts.notify.channels import EmitEvent
from ragvigil.analysis.gate import NoEvidence, find_breaches
from ragvigil.errors import RunError, guarded
from ragvigil.judgement import Usage
from ragvigil.judges.llm.reply_store import forget_replies
from ragvigil.pipeline import alerting, publishing, rescoring
from ragvigil.pipeline.batch import Batch, Counts, PlannedBatch, ScoredBatch
from ragvigil.pipeline.extraction import Reader
from ragvigil.pipeline.ledger_reader import LedgerReader
from ragvigil.pipeline.selection import Planner, keep_sampled, keep_valid
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.summary import RunSummary, SourceCoverage
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import Settings
from ragvigil.settings.places import remember_default_output
from ragvigil.store import erasing
from ragvigil.store.files import storage_errors
from ragvigil.store.ledger import Ledger
from ragvigil.trace import Trace
from ragvigil.write_back.sending import send_scores

log = logging.getLogger(__name__)


@guarded
def extract(reader: Reader, summary: RunSummary | None = None) -> Batch | None:
    """The next batch, or None when there is no more, or when `summary` says to stop."""
    return reader.next_batch(summary)


@guarded
def validate(batch: Batch, settings: Settings) -> Batch:
    """The batch, with the traces that fail the Great Expectations suite moved to `rejected`."""
    return keep_valid(batch, settings)


@guarded
def plan(batch: Batch, planner: Planner) -> PlannedBatch:
    """The traces that are sampled and new, and the metrics that each one's fields allow."""
    return planner.plan(batch)


@guarded
def score(planned: PlannedBatch, workers: Workers) -> ScoredBatch:
    """Each trace's judgements."""
    return ScoredBatch(planned.batch, workers.score(planned.plans) if planned.plans else [])


@guarded
def publish(scored: ScoredBatch, summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """Commit a batch to the tables."""
    summary = publishing.commit(scored, summary, spec, ledger)
    if summary.lost_race:
        log.info("Another run committed first. Planning again.")
    else:
        log.info("Published: %s.", summary.counts.describe())
    return summary


@guarded
def publish_judgements(
    scored: ScoredBatch, summary: RunSummary, spec: RunSpec, ledger: Ledger
) -> RunSummary:
    """Commit further judgements of stored traces."""
    summary = rescoring.commit(scored, summary, spec, ledger)
    log.info("Published: %s.", summary.counts.describe())
    return summary


@guarded
def check(summary: RunSummary, spec: RunSpec, ledger: Ledger, reader: LedgerReader) -> RunSummary:
    """Fail a run whose judge was down or whose input was mostly bad, and apply the gate."""
    summary.raise_for_failure()
    counts, stop = summary.counts.with_pending(ledger.state.pending_count), summary.stopped_by
    if stop and stop.cause == "outage":
        raise RunError(f"{stop.reason.rstrip('.')}. {counts.pending:,} traces wait for a rerun.")
    if stop:
        summary = summary.with_notes(
            "The cap in `judge.daily_tokens` is reached, and the rest waits. "
            f"`sample = {reader.sample_that_fits():g}` would fit."
        )
    summary.new_records.check(counts, is_scheduled=spec.mode == "scheduled")
    if not spec.fail_on_breach:
        return summary
    breaches = find_breaches(_in_source_now(spec, ledger, reader), ledger.tables, spec.settings)
    return evolve(summary, breaches=breaches)


@guarded
def expire(summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """Remove the text that is past `retention_days`, a whole day's worth at a time."""
    if spec.settings.retention_days is None or not ledger.tables.exist():
        return summary
    cutoff = spec.clock() - timedelta(days=spec.settings.retention_days)
    cutoff = cutoff.replace(hour=0, minute=0, second=0, microsecond=0)
    removed = erasing.remove_text(ledger.tables, cutoff)
    if removed or cutoff != ledger.state.text_removed_before:
        erasing.delete_old_files(ledger.tables)
        forget_replies(spec.output, cutoff)
    return evolve(summary, text_removed_before=cutoff)


@guarded
def alert(
    summary: RunSummary,
    spec: RunSpec,
    ledger: Ledger,
    coverage: SourceCoverage,
    usage: Usage,
    emit_event: EmitEvent = lambda event: None,
) -> RunSummary:
    """Record the run, test the rules, and send what they call for."""
    left = coverage.unread_objects if summary.stopped_by or summary.failure else 0
    notes = (*coverage.notes, *summary.missing.notes(spec.settings.segments))
    summary = evolve(summary.with_notes(*notes), usage=usage, objects_left=left)
    return alerting.record_and_send(summary, coverage, spec, ledger, emit_event)


@guarded
def report(summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """Write the dashboard."""
    if not ledger.tables.exist():
        return summary
    with storage_errors(spec.output):
        remember_default_output(spec.settings)
        page = dashboard.publish(ledger.tables, spec.settings, spec.clock())
    return evolve(summary, dashboard=page)


@guarded
def write_back(summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """Send new scores to the tracing tools. Send first and commit after, as with messages."""
    if not ledger.tables.exist():
        return summary
    progress = send_scores(ledger.state.written_back, ledger.tables, spec.settings, spec.clock())

    def record() -> None:
        known = ledger.state.written_back
        # An overlapping run may have got further.
        reached = {tool: max(at, known.get(tool, at)) for tool, at in progress.positions.items()}
        if known != known | reached:
            ledger.commit(ledger.state.but(written_back=known | reached), spec.clock())

    ledger.until_committed(record)
    return summary.with_notes(*progress.notes)


def _in_source_now(
    spec: RunSpec, ledger: Ledger, reader: LedgerReader
) -> Iterator[Sequence[Trace]]:
    """What the gate covers: the source's sampled traces, whichever run scored them."""
    settings, counts = spec.settings, Counts()
    planner = Planner(settings, ledger, dry=True)
    for batch in reader.whole_source():
        batch = keep_valid(batch, settings, quick=True)
        counts += batch.counts
        yield planner.select(keep_sampled(batch, settings.sample), keep_known=True).traces
    if counts.are_mostly_bad:
        raise NoEvidence(
            f"The gate cannot pass: {counts.quarantined:,} of the source's {counts.read:,} records "
            "are bad. `ragvigil inspect` says why."
        )
