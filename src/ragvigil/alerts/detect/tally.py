"""Sums over a stretch of scores in [0, 1], and how surely two stretches differ."""

import math
from typing import Annotated, NamedTuple

from pydantic import PlainSerializer

Rounded = Annotated[float, PlainSerializer(lambda number: round(number, 6))]


class Tally(NamedTuple):
    """Evidence counts witnesses; people are told of traces."""

    traces: Rounded = 0
    total: Rounded = 0
    witnesses: Rounded = 0
    witnessed: Rounded = 0
    squares: Rounded = 0
    since: int = 0

    @property
    def mean(self) -> float:
        return self.total / self.traces

    @property
    def witness_mean(self) -> float:
        return self.witnessed / self.witnesses

    @property
    def variance(self) -> float:
        """With one imagined witness of the greatest spread, so that it is never zero."""
        return (max(self.squares - self.witnessed * self.witness_mean, 0) + 0.25) / self.witnesses

    @property
    def error(self) -> float:
        return math.sqrt(self.variance / self.witnesses)

    def shortfall(self, line: float) -> float:
        return round(line * self.witnesses - self.witnessed, 5)

    def plus(self, later: "Tally", kept: float = 1) -> "Tally":
        """Both stretches together, this one weighted by `kept`."""
        return Tally(
            self.traces * kept + later.traces,
            self.total * kept + later.total,
            self.witnesses * kept + later.witnesses,
            self.witnessed * kept + later.witnessed,
            self.squares * kept + later.squares,
            self.since if self.traces else later.since,
        )


EMPTY = Tally()


def errors_apart(high: Tally, low: Tally) -> float:
    """The difference of two means, in standard errors, were both drawn from one distribution."""
    variance = high.plus(low).variance * (1 / high.witnesses + 1 / low.witnesses)
    return (high.witness_mean - low.witness_mean) / math.sqrt(variance)


def evidence_of_rise(fall: Tally, later: Tally, level: float) -> float:
    """The log odds against `later` if the true mean were only at `level`.

    Hoeffding's bound holds for any scores. The normal one is sharper where they vary little.
    """
    p, q = (min(max(mean, 1e-9), 1 - 1e-9) for mean in (later.witness_mean, level))
    hoeffding = p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))
    normal = (p - q) ** 2 / (2 * max(fall.variance, later.variance))
    return later.witnesses * max(hoeffding, normal)
