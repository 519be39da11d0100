"""Which of a batch's traces get scored: the valid ones that are sampled, and not seen before."""

from collections.abc import Callable, Sequence
from functools import cached_property

from attrs import evolve

from ragvigil import metrics, validation
from ragvigil.judges.llm.reply_store import forget_replies_of
from ragvigil.pipeline.batch import Batch, PlannedBatch
from ragvigil.pipeline.duplicates import Duplicates
from ragvigil.privacy import redacted
from ragvigil.settings import Settings
from ragvigil.sources import GoldenSet
from ragvigil.store.forgotten import Forgotten
from ragvigil.store.ledger import Ledger
from ragvigil.store.left_out import LeftOut
from ragvigil.trace import Trace, digest

_HASHES = 2**128


def keep_valid(batch: Batch, settings: Settings, quick: bool = False) -> Batch:
    """With `quick`, the schema is checked without Great Expectations, which is slow to load."""
    if batch.tries is not None:
        return evolve(batch)  # The run that left them pending validated them.
    return batch.rejecting(validation.failures(batch.traces, settings, quick))


def keep_sampled(batch: Batch, share: float) -> Batch:
    """Choose by a hash of the id, so that reruns agree, and a larger share contains a smaller."""
    if share == 1:
        return batch
    return _sampled(batch, lambda trace: int(digest(trace.trace_id), 16) < share * _HASHES)


def _sampled(batch: Batch, is_in_sample: Callable[[Trace], bool]) -> Batch:
    kept, left_out = [], []
    for trace in batch.traces:
        if is_in_sample(trace):
            kept.append(trace)
        else:
            identity = trace.trace_id, trace.recorded_at, trace.response
            left_out.append(LeftOut.of(trace.source, "sampled_out", *identity))
    return batch.keeping(kept, "sampled_out", left_out)


def discard_forgotten_replies(traces: Sequence[Trace], ledger: Ledger) -> None:
    """A run that was at work during `forget` may have stored replies after it."""
    if keys := [trace.key for trace in traces if ledger.forgotten.touches(trace)]:
        forget_replies_of(ledger.tables.output, keys)


class Planner:
    """Chooses a batch's traces, and the metrics of each.

    A trace is chosen if the ledger does not have it. A `dry` planner's choices are never committed,
    so it remembers them itself.
    """

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger | None = None,
        is_scheduled: bool = False,
        dry: bool = False,
    ) -> None:
        self.settings, self._ledger, self._is_dry = settings, ledger, dry
        self._duplicates = Duplicates(settings, ledger, is_scheduled, dry or ledger is None)

    def plan(self, batch: Batch) -> PlannedBatch:
        batch = self.select(keep_sampled(batch, self.settings.sample))
        plans = [metrics.plan(trace, self.settings) for trace in batch.traces]
        return PlannedBatch(evolve(batch, traces=[plan.trace for plan in plans]), plans)

    def select(self, batch: Batch, keep_known: bool = False) -> Batch:
        """The batch without duplicates or forgotten traces, and with the golden references."""
        traces, copies = self._duplicates.remove_from(batch, keep_known)
        batch = batch.keeping(self.with_references(traces), "duplicates", copies)
        if not (self._ledger and (forgotten := self._ledger.forgotten)):
            return batch
        if not self._is_dry:
            discard_forgotten_replies(batch.traces, self._ledger)
        batch = _sampled(batch, lambda trace: not forgotten.covers(trace))
        return evolve(batch, traces=[self._trimmed(trace, forgotten) for trace in batch.traces])

    def _trimmed(self, trace: Trace, forgotten: Forgotten) -> Trace:
        """A forgotten turn may have been stored redacted, so both forms are looked for."""
        if not forgotten.has_turns_of(trace.session_id):
            return trace
        trace = redacted(forgotten.without_turns(trace), self.settings.privacy)
        return forgotten.without_turns(trace)

    def with_references(self, traces: list[Trace]) -> list[Trace]:
        return list(map(self._golden.apply, traces)) if self._golden else traces

    @cached_property
    def _golden(self) -> GoldenSet | None:
        return GoldenSet.named_in(self.settings)
