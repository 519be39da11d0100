"""The steps of a run. flows/ puts them in order, and tasks/ makes each a Prefect task."""

import logging
from datetime import timedelta
from math import floor, log10

from ragvigil import dashboard
from ragvigil.errors import RunError, guarded
from ragvigil.judgement import Deferred
from ragvigil.metrics import forget_replies
from ragvigil.pipeline import closing, extraction, gating, publishing, selection, spending
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.intake import BadInput
from ragvigil.pipeline.run import Run
from ragvigil.settings.places import remember_default_output
from ragvigil.store import retention
from ragvigil.store.files import storage_errors
from ragvigil.store.ledger import LostRace

log = logging.getLogger(__name__)


@guarded
def extract(run: Run) -> Batch | None:
    """The next batch of what has not been read, or None when the run has no more to do."""
    if run.batches is None:
        run.ledger.catch_up()
        run.count_waiting()
        extraction.find_due(run)
        spending.refuse_an_uncapped_spree(run)
        run.batches = extraction.due_batches(run)
    return next(run.batches, None)


@guarded
def validate(run: Run, batch: Batch) -> None:
    if batch.tries is None:
        selection.keep_valid(batch, run.settings)


@guarded
def plan(run: Run, batch: Batch) -> None:
    """Choose the traces to score. `metrics.plan` then chooses the metrics of each."""
    pending = run.ledger.state.pending if batch.tries is None else []
    selection.choose(batch, run, taken={entry.trace.key for entry in pending})


@guarded
def score(run: Run, batch: Batch) -> None:
    if batch.traces:
        run.progress.expect(len(batch.traces))
        batch.results = run.workers.score(run.scorer, batch.traces, run.progress.advance)


@guarded
def publish(run: Run, batch: Batch) -> None:
    try:
        publishing.commit(run, batch)
    except LostRace:
        log.info("Another run committed first. Planning again.")
        run.stop_reading()
        run.batches = None
        return
    log.info("Published: %s.", run.summary.counts.describe())
    for result in batch.results:
        if isinstance(result, Deferred) and result.cause != "fault":
            run.stopped_by = result
            run.stop_reading()
            return


@guarded
def check(run: Run) -> None:
    """Fail a run whose judge was down or whose input was mostly bad, and apply the gate."""
    counts, stop = run.summary.counts, run.stopped_by
    if stop and stop.cause == "outage":
        raise RunError(f"{stop.reason.rstrip('.')}. {counts.pending:,} traces wait for a rerun.")
    if stop:
        share = spending.sample_that_fits(run)
        digits = 1 - floor(log10(share))
        run.note(
            "The cap in `judge.daily_tokens` is reached, and the rest waits. "
            f"`sample = {floor(share * 10**digits) / 10**digits:g}` would fit."
        )
    if complaint := run.intake.complaint(counts, is_unattended=run.mode == "scheduled"):
        run.summary.commonest_problem = run.intake.commonest_reason
        raise BadInput(complaint)
    if run.fail_on_breach:
        run.summary.breaches = gating.find_breaches(run)


@guarded
def expire(run: Run) -> None:
    """Remove the text that is past `retention_days`, a whole day's worth at a time."""
    if run.settings.retention_days is None or not run.tables.exist():
        return
    cutoff = run.clock() - timedelta(days=run.settings.retention_days)
    cutoff = cutoff.replace(hour=0, minute=0, second=0, microsecond=0)
    removed = retention.remove_text(run.tables, cutoff)
    if removed or cutoff != run.ledger.state.text_removed_before:
        retention.delete_old_files(run.tables)
        with storage_errors(run.output):
            forget_replies(run.output, cutoff)
    run.text_removed_before = cutoff


@guarded
def alert(run: Run) -> None:
    """Record the run, test the rules, and send what they call for."""
    closing.close(run)


@guarded
def report(run: Run) -> None:
    if run.tables.exist():
        with storage_errors(run.output):
            remember_default_output(run.settings)
            run.summary.dashboard = dashboard.publish(run.tables, run.settings, run.clock())
