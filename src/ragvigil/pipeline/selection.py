"""Which of a batch's traces get scored: the valid ones that are sampled, and not seen before."""

from collections.abc import Collection

from ragvigil import validation
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.run import Run
from ragvigil.settings import Settings
from ragvigil.sources import GoldenSet
from ragvigil.store.lookups import published_keys
from ragvigil.trace import Rejected, Trace, digest

_HASHES = 2**128


def keep_valid(batch: Batch, settings: Settings) -> None:
    if batch.traces:
        batch.traces, rejected = validation.validate(batch.traces, settings)
        batch.rejected += rejected
    for trace in batch.traces:
        trace.raw = None
    batch.counts.quarantined = len(batch.rejected)


def preview_valid(batch: Batch, settings: Settings) -> None:
    """As `keep_valid`, but spares a dry run the seconds that Great Expectations takes to load."""
    if not settings.expectations:
        problems = [(trace, validation.first_problem(trace)) for trace in batch.traces]
        batch.traces = [trace for trace, problem in problems if problem is None]
        batch.rejected += [
            Rejected(source=trace.source, position=trace.position, reason=problem)
            for trace, problem in problems
            if problem is not None
        ]
        batch.counts.quarantined = len(batch.rejected)
    else:
        keep_valid(batch, settings)


def choose(batch: Batch, run: Run, taken: Collection[str]) -> None:
    """Leave the traces that a run scores, of those whose keys are not `taken`."""
    keep_sampled(batch, run.settings.sample)
    keep_unseen(batch, taken)
    keep_unseen(batch, published_keys(run.tables, batch.traces, run.mode == "scheduled"))
    add_references(batch, run.golden)


def keep_sampled(batch: Batch, share: float) -> None:
    """Choose by a hash of the id, so that reruns agree, and a larger share contains a smaller."""
    if share < 1:
        sampled = [t for t in batch.traces if int(digest(t.trace_id), 16) < share * _HASHES]
        batch.counts.sampled_out += len(batch.traces) - len(sampled)
        batch.traces = sampled


def keep_unseen(batch: Batch, seen: Collection[str]) -> None:
    unseen: dict[str, Trace] = {}
    for trace in batch.traces:
        if (key := trace.key) not in seen:
            unseen.setdefault(key, trace)
    batch.counts.duplicates += len(batch.traces) - len(unseen)
    batch.traces = list(unseen.values())


def add_references(batch: Batch, golden: GoldenSet | None) -> None:
    if golden:
        batch.traces = [golden.apply(trace) for trace in batch.traces]
