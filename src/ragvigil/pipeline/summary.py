"""What a run has done so far. It holds no trace text, so it may go to logs and to Prefect."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from datetime import datetime
from typing import Any

from attrs import Factory, asdict, evolve, frozen

from ragvigil.errors import RagvigilError, RunError
from ragvigil.judgement import Judgement, Pending, Usage
from ragvigil.pipeline.batch import Batch, Counts
from ragvigil.pipeline.notes import MissingFields
from ragvigil.settings import Settings
from ragvigil.statistics import Means
from ragvigil.store.rows import Row

# Fewer bad records than this, in a quiet hour or among rows read again, do not fail a run.
_FEWEST_BAD_RECORDS = 5
_MOST_REASONS = 100


class BadInput(RunError):
    """Most of what a run read was bad."""


@frozen
class SourceCoverage:
    """How much of its source a run has read."""

    unread_objects: int
    newest_arrival: datetime | None
    """When the newest object in the source was written."""
    notes: tuple[str, ...]


@frozen(kw_only=True)
class NewRecords:
    """The records that no run had read before. A file that grows is read again from its start."""

    good: int = 0
    bad: int = 0
    left_out: int = 0
    outside_period: int = 0
    reasons: Mapping[str, int] = Factory(dict)
    """How many records were rejected for each reason, new or not."""

    @classmethod
    def of(cls, batch: Batch, newly_quarantined: int, left_out: Sequence[Row]) -> "NewRecords":
        """`left_out` has the rows that the batch adds to that table."""
        sampled_out = sum(row["records"] for row in left_out if row["reason"] == "sampled_out")
        return cls(
            good=len(batch.traces) + sampled_out if batch.tries is None else 0,
            bad=newly_quarantined,
            left_out=sum(row["records"] for row in left_out),
            outside_period=batch.outside_period,
            reasons=Counter(rejected.reason for rejected in batch.rejected),
        )

    def __add__(self, other: "NewRecords") -> "NewRecords":
        reasons = Counter(self.reasons) + Counter(other.reasons)
        return NewRecords(
            good=self.good + other.good,
            bad=self.bad + other.bad,
            left_out=self.left_out + other.left_out,
            outside_period=self.outside_period + other.outside_period,
            reasons=dict(reasons.most_common(_MOST_REASONS)),
        )

    def check(self, counts: Counts, is_scheduled: bool) -> None:
        """Raise if most of the new records were bad, or most of all that were read."""
        bad, total = self.bad, self.bad + self.good + self.outside_period
        if bad < _FEWEST_BAD_RECORDS or bad * 2 <= total:
            bad, total = counts.quarantined, counts.rag_records + self.outside_period
            if bad * 2 <= total or (is_scheduled and bad < _FEWEST_BAD_RECORDS):
                return
        raise BadInput(
            f"Most of what was read is bad: {bad:,} of {total:,} records went to quarantine. "
            "`ragvigil inspect` says how to fix them."
        )


@frozen(kw_only=True, eq=False, repr=False)
class RunSummary:
    """From `publish` on, each step takes one and returns the next."""

    run_id: str
    source: str
    output: str
    counts: Counts = Factory(Counts)
    new_records: NewRecords = Factory(NewRecords)
    missing: MissingFields = Factory(MissingFields)
    means: Means = Factory(Means)
    usage: Usage = Factory(Usage)
    first_batch: int = 0
    objects_read: int = 0
    objects_left: int = 0
    """Objects that the run should have read, and did not get to."""

    lost_race: bool = False
    """Whether the last batch was discarded because another run had committed first."""
    stopped_by: Pending | None = None
    """The outage, or the budget, that made the run stop reading."""
    failure: RagvigilError | None = None
    text_removed_before: datetime | None = None

    segments: list[str] = Factory(list)
    """Those that the settings list, or else those that were chosen from the traces."""
    alerts: list[dict[str, Any]] = Factory(list)
    breaches: list[str] = Factory(list)
    notes: list[str] = Factory(list)
    dashboard: str | None = None

    @property
    def error(self) -> str | None:
        return str(self.failure) if self.failure else None

    @property
    def commonest_problem(self) -> str | None:
        """With bad input. It may name a record's fields, so it is no part of `error`."""
        is_bad_input = isinstance(self.failure, BadInput)
        return next(iter(self.new_records.reasons), None) if is_bad_input else None

    def with_failure(self, failure: RagvigilError) -> "RunSummary":
        """The first failure is kept, since later ones tend to follow from it."""
        return evolve(self, failure=self.failure or failure)

    def with_notes(self, *notes: str) -> "RunSummary":
        return evolve(self, notes=list(dict.fromkeys([*self.notes, *notes])))

    def with_scores(self, judgements: Iterable[Judgement], settings: Settings) -> "RunSummary":
        means = deepcopy(self.means)
        means.add(judgements, settings.scale)
        return evolve(self, means=means)

    def to_dict(self) -> dict[str, Any]:
        """The object that `ragvigil run --json` prints."""
        return {
            "run_id": self.run_id,
            "source": self.source,
            "output": self.output,
            **asdict(self.counts),
            "objects_read": self.objects_read,
            "objects_left": self.objects_left,
            "flagged": [dataclasses.asdict(flagged) for flagged in self.means.flagged()],
            "metrics": self.means.scored(),
            "unscored": self.means.unscored(),
            "segments": self.segments,
            "alerts": self.alerts,
            "breaches": self.breaches,
            "usage": dataclasses.asdict(self.usage),
            "notes": self.notes,
            "dashboard": self.dashboard,
            "error": self.error,
            "commonest_problem": self.commonest_problem,
        }

    def raise_for_failure(self) -> None:
        if self.failure:
            raise UnsuccessfulRun(str(self.failure), self.failure.exit_code, self)
        if self.breaches:
            raise UnsuccessfulRun(" ".join(self.breaches), 1, self)

    def __repr__(self) -> str:
        return f"<RunSummary: {self.counts.describe()}>"


def attempt(step: Callable[..., RunSummary], summary: RunSummary, *arguments: Any) -> RunSummary:
    """Call a step, and keep its error in the summary, so that the next step still runs."""
    try:
        return step(summary, *arguments)
    except RagvigilError as error:
        return summary.with_failure(error)


class UnsuccessfulRun(RagvigilError):
    """The run failed, or its gate did. `summary` says what it did all the same."""

    def __init__(self, message: str, exit_code: int = 3, summary: RunSummary | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.summary = summary
