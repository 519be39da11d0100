"""Means of scores, and how far they can be trusted."""

from dataclasses import dataclass
from math import sqrt

_Z = 1.959964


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
