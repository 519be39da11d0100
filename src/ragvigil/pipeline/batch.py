"""The values that extract, validate, plan and score hand to one another.

They are attrs classes because Prefect would walk through every trace of a dataclass. Their reprs
hold no trace text.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from attrs import Factory, asdict, evolve, field, frozen

from ragvigil.judgement import Judgement, Pending, Result
from ragvigil.metrics import Plan
from ragvigil.store.files import SourceObject
from ragvigil.store.left_out import LeftOut
from ragvigil.trace import Rejected, Trace
from ragvigil.validation import rejection

if TYPE_CHECKING:  # The tables' libraries load pandas, which `inspect` does not need.
    from ragvigil.store.rescoring import StoredTrace


@frozen(kw_only=True)
class Counts:
    """In traces: `read` + `carried_in` equals the sum of the rest."""

    read: int = 0
    carried_in: int = 0
    duplicates: int = 0
    quarantined: int = 0
    ignored: int = 0
    sampled_out: int = 0
    scored: int = 0
    pending: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return self.plus(**asdict(other))

    def plus(self, **more: int) -> "Counts":
        return evolve(self, **{name: getattr(self, name) + n for name, n in more.items()})

    def with_pending(self, pending: int) -> "Counts":
        """Take the ledger's number of pending traces, which other runs may have changed."""
        change = pending - self.pending
        return self.plus(pending=change, carried_in=max(change, 0), duplicates=max(-change, 0))

    @property
    def rag_records(self) -> int:
        return self.read + self.carried_in - self.ignored

    @property
    def are_mostly_bad(self) -> bool:
        return self.quarantined * 2 > self.rag_records

    def describe(self) -> str:
        counts = asdict(self).items()
        shown = [(name, n) for name, n in counts if n or name in ("read", "scored")]
        return ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in shown)


@frozen(kw_only=True, eq=False, repr=False)
class Batch:
    """What is read, scored and committed together."""

    traces: Sequence[Trace] = ()
    rejected: Sequence[Rejected] = ()
    left_out: Sequence[LeftOut] = ()
    counts: Counts = Counts()
    outside_period: int = 0
    """Good records that a backfill passed over. They are in none of the counts."""

    sources: Mapping[str, SourceObject] = Factory(dict)
    """The objects that the run is reading, by URI."""
    newest_arrival: datetime | None = None
    """When the newest object that was still unread, or partly read, was written."""
    finished: Sequence[SourceObject] = ()
    """The objects that have been read to their end once this batch is committed."""
    sources_of_spans: Collection[str] = ()
    """The URIs of the objects that have held spans so far."""
    spans: tuple[bytes, int] | None = None
    """The buffer of pending spans to commit with those objects, and its number of traces."""
    tries: Mapping[str, int] | None = None
    """In a batch of traces that earlier runs left pending: the tries of each, by its key."""
    stored: Mapping[str, "StoredTrace"] = Factory(dict)
    """In a rescore: the judgements that each trace has, by its key."""

    def keeping(
        self, traces: Sequence[Trace], others_are: str, left_out: Iterable[LeftOut] = ()
    ) -> "Batch":
        """The batch with fewer traces. `others_are` names the count that takes the others."""
        counts = self.counts.plus(**{others_are: len(self.traces) - len(traces)})
        return evolve(self, traces=traces, counts=counts, left_out=[*self.left_out, *left_out])

    def rejecting(self, reasons: Mapping[int, str]) -> "Batch":
        """The batch with the traces at these indices moved to `rejected`."""
        valid = [trace for index, trace in enumerate(self.traces) if index not in reasons]
        rejected = [rejection(self.traces[index], reasons[index]) for index in sorted(reasons)]
        return evolve(self.keeping(valid, "quarantined"), rejected=[*self.rejected, *rejected])

    def recounted(self) -> "Batch":
        """Count only what the batch holds, for a reader that stores no pending spans."""
        read = len(self.traces) + len(self.rejected) + self.counts.ignored
        return evolve(self, counts=evolve(self.counts, read=read))

    def __repr__(self) -> str:
        return f"<Batch: {len(self.traces):,} traces, {len(self.rejected):,} rejected>"


@frozen(eq=False)
class PlannedBatch:
    batch: Batch
    plans: Sequence[Plan] = field(repr=False)
    """For each trace: the metrics that it gets, and why it gets no others."""


@frozen(eq=False)
class ScoredBatch:
    batch: Batch
    results: Sequence[Result] = field(repr=False)
    """For each trace: its judgements, or why it is pending."""

    def __iter__(self) -> Iterator[tuple[Trace, Result]]:
        return zip(self.batch.traces, self.results, strict=True)

    def finished(self) -> list[tuple[Trace, list[Judgement]]]:
        """The traces that are not pending, with their judgements."""
        return [(trace, result) for trace, result in self if not isinstance(result, Pending)]

    @property
    def stopped_by(self) -> Pending | None:
        """An outage of the judge, or a spent budget: the next batch would fare no better."""
        pending = (result for result in self.results if isinstance(result, Pending))
        return next((result for result in pending if result.cause != "fault"), None)
