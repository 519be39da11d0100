"""What a run did. It holds no trace text, so it may go to logs and to Prefect."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ragvigil.judgement import Usage
from ragvigil.statistics import Means


@dataclass(slots=True)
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

    def add(self, other: "Counts") -> None:
        for name, count in asdict(other).items():
            setattr(self, name, getattr(self, name) + count)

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


@dataclass(slots=True, kw_only=True, repr=False)
class RunSummary:
    run_id: str
    source: str
    output: str
    counts: Counts = field(default_factory=Counts)
    means: Means = field(default_factory=Means)
    usage: Usage = field(default_factory=Usage)
    first_batch: int = 0
    objects_read: int = 0
    objects_left: int = 0
    """Objects that were due, and that the run did not get to."""
    alerts: list[dict[str, Any]] = field(default_factory=list)
    breaches: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dashboard: str | None = None
    error: str | None = None
    commonest_problem: str | None = None
    """With bad input. It may name a record's fields, so it stays out of `error`, which is sent."""

    def to_dict(self) -> dict[str, Any]:
        """The object that `ragvigil run --json` prints."""
        return {
            "run_id": self.run_id,
            "source": self.source,
            "output": self.output,
            **asdict(self.counts),
            "objects_read": self.objects_read,
            "objects_left": self.objects_left,
            "metrics": self.means.scored(),
            "unscored": self.means.unscored(),
            "alerts": self.alerts,
            "breaches": self.breaches,
            "usage": asdict(self.usage),
            "notes": self.notes,
            "dashboard": self.dashboard,
            "error": self.error,
            "commonest_problem": self.commonest_problem,
        }

    def __repr__(self) -> str:
        return f"<RunSummary: {self.counts.describe()}>"
