"""What a run did. It holds no trace text, so it may go to logs and to Prefect."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from ragvigil.judgement import DECIMALS, Judgement, Usage
from ragvigil.statistics import Mean

# Reasons may hold numbers, so there is no natural bound on how many differ.
_MOST_REASONS = 200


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
    def are_mostly_bad(self) -> bool:
        return self.quarantined * 2 > self.read + self.carried_in - self.ignored

    def describe(self) -> str:
        counts = asdict(self).items()
        shown = [(name, n) for name, n in counts if n or name in ("read", "scored")]
        return ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in shown)


class Means:
    """Mean scores, kept apart by variant and judge, and the reasons for missing scores."""

    def __init__(self) -> None:
        self._means: dict[tuple[str, str, str], Mean] = defaultdict(Mean)
        self._unscored: Counter[tuple[str, str, str | None]] = Counter()

    def add(self, judgements: Iterable[Judgement]) -> None:
        for one in judgements:
            if one.score is not None:
                self._means[one.metric, one.variant, one.judge].add(one.score)
            elif (key := (one.metric, one.status, one.reason)) in self._unscored:
                self._unscored[key] += 1
            elif len(self._unscored) < _MOST_REASONS:
                self._unscored[key] = 1
            else:
                self._unscored[one.metric, one.status, "other reasons"] += 1

    def scored(self) -> list[dict[str, Any]]:
        return [
            {
                "metric": metric,
                "variant": variant,
                "judge": judge,
                "mean": round(mean.value, DECIMALS),
                "interval": [round(end, DECIMALS) for end in mean.interval],
                "count": mean.count,
            }
            for (metric, variant, judge), mean in sorted(self._means.items())
        ]

    def unscored(self) -> list[dict[str, Any]]:
        return [
            {"metric": metric, "status": status, "reason": reason, "count": count}
            for (metric, status, reason), count in self._unscored.most_common()
        ]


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
        }

    def __repr__(self) -> str:
        return f"<RunSummary: {self.counts.describe()}>"
