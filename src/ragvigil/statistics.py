"""Means of scores, and how far they can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import sqrt
from typing import Any, Self

from ragvigil.catalogue import Scale
from ragvigil.judgement import DECIMALS, FLAGGED_METRIC, Judgement

Z_95 = 1.959964
_ZERO_TO_ONE = Scale()
# Reasons may hold numbers, so there is no natural bound on how many differ.
_MOST_REASONS = 200


def mean_interval(
    count: float, total: float, total_of_squares: float, scale: Scale = _ZERO_TO_ONE
) -> tuple[float, float]:
    """A 95% interval for the mean of scores.

    As in Agresti and Coull's interval for a proportion, about two scores at each end of the scale
    are added to the sample, so that a few equal scores do not read as certainty.
    """
    low, high, added = scale.low, scale.high, Z_95**2
    size = count + added
    centre = (total + added * (low + high) / 2) / size
    variance = max((total_of_squares + added * (low**2 + high**2) / 2) / size - centre**2, 0.0)
    reach = Z_95 * sqrt(variance / size)
    return max(centre - reach, low), min(centre + reach, high)


@dataclass(frozen=True, slots=True, kw_only=True)
class Flagged:
    """Of the answers that one judge scored, those with an unsupported claim."""

    judge: str
    flagged: int
    count: int
    share: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, flagged: int, count: int, judge: str) -> Self:
        lower, upper = (round(end, DECIMALS) for end in mean_interval(count, flagged, flagged))
        share = round(flagged / count, DECIMALS)
        return cls(judge=judge, flagged=flagged, count=count, share=share, interval=(lower, upper))

    def describe(self) -> str:
        lower, upper = map(percent, self.interval)
        return (
            f"Flagged answers: {percent(self.share)} ({self.flagged:,} of {self.count:,} have an "
            f"unsupported claim; 95% interval {lower} to {upper})"
        )


def percent(share: float) -> str:
    """Rounding never hides that a share is above none or below all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


@dataclass(slots=True)
class Mean:
    scale: Scale = _ZERO_TO_ONE
    count: int = 0
    total: float = 0.0
    total_of_squares: float = 0.0

    def add(self, score: float) -> None:
        self.count += 1
        self.total += score
        self.total_of_squares += score * score

    @property
    def value(self) -> float:
        return self.total / self.count

    @property
    def interval(self) -> tuple[float, float]:
        return mean_interval(self.count, self.total, self.total_of_squares, self.scale)


class Means:
    """Mean scores, kept apart by variant and judge, and the reasons for missing scores."""

    def __init__(self) -> None:
        self._means: dict[tuple[str, str, str], Mean] = {}
        self._faithfulness: dict[str, Counter[bool]] = defaultdict(Counter)
        self._unscored: Counter[tuple[str, str, str | None]] = Counter()

    def add(self, judgements: Iterable[Judgement], scale_of: Callable[[str], Scale]) -> None:
        for one in judgements:
            if one.score is not None:
                if (series := (one.metric, one.variant, one.judge)) not in self._means:
                    self._means[series] = Mean(scale_of(one.metric))
                self._means[series].add(one.score)
                if one.metric == FLAGGED_METRIC:
                    self._faithfulness[one.judge][one.score < 1] += 1
            elif (key := (one.metric, one.status, one.reason)) in self._unscored:
                self._unscored[key] += 1
            elif len(self._unscored) < _MOST_REASONS:
                self._unscored[key] = 1
            else:
                self._unscored[one.metric, one.status, "other reasons"] += 1

    def flagged(self) -> list[Flagged]:
        """By judge, the busiest first."""
        found = [Flagged.of(n[True], n.total(), judge) for judge, n in self._faithfulness.items()]
        return sorted(found, key=lambda flagged: -flagged.count)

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
