"""Means of scores, and how far they can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt
from typing import Any

from ragvigil.judgement import DECIMALS, Judgement

_Z = 1.959964
# Reasons may hold numbers, so there is no natural bound on how many differ.
_MOST_REASONS = 200


def mean_interval(count: float, total: float, total_of_squares: float) -> tuple[float, float]:
    """A 95% interval for the mean of scores in [0, 1].

    As in Agresti and Coull's interval for a proportion, about two zeros and two ones are added to
    the sample, so that a few equal scores do not read as certainty.
    """
    added = _Z**2
    size = count + added
    centre = (total + added / 2) / size
    variance = max((total_of_squares + added / 2) / size - centre**2, 0.0)
    reach = _Z * sqrt(variance / size)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


@dataclass(slots=True)
class Mean:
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
        return mean_interval(self.count, self.total, self.total_of_squares)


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
