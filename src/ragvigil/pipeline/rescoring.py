"""Scoring stored traces again: only the judgements that the present settings would add."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from attrs import evolve

from ragvigil import metrics
from ragvigil.errors import RunError
from ragvigil.judgement import Judgement
from ragvigil.judges.llm.reply_store import forget_replies_of
from ragvigil.pipeline.batch import Batch, Counts, PlannedBatch, ScoredBatch
from ragvigil.pipeline.extraction import Reader
from ragvigil.pipeline.notes import notes_on_failures
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.selection import Planner, discard_forgotten_replies, keep_sampled
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.summary import RunSummary, SourceCoverage
from ragvigil.store import rescoring
from ragvigil.store.erasing import count_without_text
from ragvigil.store.ledger import Ledger
from ragvigil.store.lookups import in_period
from ragvigil.store.schemas import WHY_NO_TEXT
from ragvigil.store.tables import Tables, again_if_replaced


class RescorePlanner(Planner):
    def plan(self, batch: Batch) -> PlannedBatch:
        """Traces that have every judgement already count as duplicates."""
        batch = keep_sampled(batch, self.settings.sample)
        plans = []
        for trace in self.with_references([replace(trace) for trace in batch.traces]):
            stored, whole = batch.stored[trace.key], metrics.plan(trace, self.settings)
            if missing := tuple(c for c in whole.choices if self._is_missing(c, stored)):
                plans.append(metrics.Plan(whole.trace, missing))
        batch = batch.keeping([plan.trace for plan in plans], others_are="duplicates")
        return PlannedBatch(batch, plans)

    def _is_missing(self, choice: metrics.Job | Judgement, stored: rescoring.StoredTrace) -> bool:
        if isinstance(choice, Judgement):
            return stored.gains(choice)
        if not stored.lacks(choice.metric, choice.variant, choice.judge):
            return False
        job = self._scorer.foreseen_fallback(choice) or choice
        return stored.lacks(job.metric, job.variant, job.judge)

    @cached_property
    def _scorer(self) -> metrics.Scorer:
        return metrics.Scorer(self.settings)


class StoredReader(Reader):
    """Reads the period's traces from `scores`."""

    def __init__(self, spec: RunSpec, ledger: Ledger, scorer: metrics.Scorer) -> None:
        self._settings = spec.settings
        period = spec.period or Window.between(None, None)
        self._period = period.since, period.until
        self._without_text = 0
        super().__init__(self._check_and_read(ledger, scorer))

    def coverage(self) -> SourceCoverage:
        note = f"{self._without_text:,} traces cannot be scored: their text was {WHY_NO_TEXT}."
        return SourceCoverage(0, None, (note,) if self._without_text else ())

    def _check_and_read(self, ledger: Ledger, scorer: metrics.Scorer) -> Iterator[Batch]:
        Tables.existing(ledger.tables.output)
        ledger.catch_up()
        self._without_text = count_without_text(ledger.tables, in_period(*self._period))
        planned = map(RescorePlanner(self._settings).plan, self._read(ledger))
        scorer.require_cap_if_costly(batch.plans for batch in planned)
        yield from self._read(ledger)

    def _read(self, ledger: Ledger) -> Iterator[Batch]:
        size = self._settings.batch_size
        for stored in rescoring.stored_batches(ledger.tables, *self._period, size):
            # `forget` may be at work, or have crashed.
            stored = [each for each in stored if not ledger.forgotten.touches(each.trace)]
            yield Batch(
                traces=[each.trace for each in stored],
                counts=Counts(read=len(stored)),
                stored={each.trace.key: each for each in stored},
            )


def commit(scored: ScoredBatch, summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """Nothing is kept of a pending trace: the next rescore finds that it still lacks a score."""
    judged = scored.finished()
    gained = rescoring.commit_judgements(ledger, judged, spec.clock())
    discard_forgotten_replies(scored.batch.traces, ledger)
    erased = again_if_replaced(
        lambda: rescoring.keys_without_text(ledger.tables, scored.batch.traces)
    )
    forget_replies_of(ledger.tables.output, erased)
    pending = len(scored.results) - len(judged)
    counts = scored.batch.counts.plus(
        scored=gained, duplicates=len(judged) - gained, pending=pending
    )
    summary = summary.with_scores(
        (one for _, of_trace in judged for one in of_trace), spec.settings
    )
    summary = evolve(summary, counts=summary.counts + counts, stopped_by=scored.stopped_by)
    summary = summary.with_notes(*notes_on_failures(scored))

    again = "Run `ragvigil rescore` again to carry on."
    if stop := scored.stopped_by:
        if stop.cause == "outage":
            return summary.with_failure(RunError(f"{stop.reason.rstrip('.')}. {again}"))
        return summary.with_notes(f"The cap in `judge.daily_tokens` is reached. {again}")
    return summary.with_notes(f"The judge failed on some traces. {again}") if pending else summary
