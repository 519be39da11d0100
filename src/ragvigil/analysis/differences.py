"""How far two sides' scores lie apart, with an interval. Each question counts once.

Scores are in [0, 1], one for each question, and NaN where a side has none. Questions of one cluster
are not independent, so the tests are on clusters.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from ragvigil.analysis.evidence import Floats
from ragvigil.analysis.rows import Ints

_POWER = 0.8
# Two made-up observations keep a few equal scores from reading as certainty. For shares, these
# add as much variance as Agresti and Min's do to pairs, and Agresti and Caffo's to two samples.
_ADDED_TO_PAIRS = (-math.sqrt(0.5), math.sqrt(0.5))
_ADDED_TO_A_SIDE = (0.0, 1.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    a: float
    b: float
    low: float
    high: float
    """The interval of B less A."""
    questions: int
    """On the side that has fewer."""
    confidence: float

    @property
    def value(self) -> float:
        return self.b - self.a

    @property
    def sign(self) -> int:
        """1 if B is clearly higher, -1 if A is, and otherwise 0."""
        return (self.low > 0) - (self.high < 0)

    @property
    def reach(self) -> float:
        return (self.high - self.low) / 2

    def bounds_for(self, side: int) -> tuple[float, float]:
        """The least and the most by which B (1) or A (-1) is higher."""
        return (self.low, self.high) if side > 0 else (-self.high, -self.low)

    def questions_to_see(self, size: float) -> int:
        """How many questions detect a true difference of this size, with a power of `_POWER`."""
        to_be_clear = stats.norm.ppf((1 + self.confidence) / 2)
        error = self.reach / to_be_clear
        wanted = size / (to_be_clear + stats.norm.ppf(_POWER))
        return math.ceil(self.questions * float(error / wanted) ** 2)


def difference(
    a: Floats, b: Floats, clusters: Ints, is_paired: bool, confidence: float
) -> Difference | None:
    """A paired t-test on the questions that both sides have, or else Welch's on all."""
    in_a, in_b = ~np.isnan(a), ~np.isnan(b)
    if is_paired:
        in_a = in_b = in_a & in_b
    if not in_a.any() or not in_b.any():
        return None
    a, b = a[in_a], b[in_b]
    if is_paired:
        test = stats.ttest_1samp([*_by_cluster(b - a, clusters[in_a]), *_ADDED_TO_PAIRS], 0)
    else:
        test = stats.ttest_ind(
            [*_by_cluster(b, clusters[in_b]), *_ADDED_TO_A_SIDE],
            [*_by_cluster(a, clusters[in_a]), *_ADDED_TO_A_SIDE],
            equal_var=False,
        )
    low, high = test.confidence_interval(confidence)
    found = b.mean() - a.mean()
    return Difference(
        a=float(a.mean()),
        b=float(b.mean()),
        low=float(np.clip(low, -1, found)),
        high=float(np.clip(high, found, 1)),
        questions=min(len(a), len(b)),
        confidence=confidence,
    )


def _by_cluster(values: Floats, clusters: Ints) -> list[float]:
    """One number for each cluster, with the values' mean and its cluster-robust standard error."""
    mean, sizes = values.mean(), np.bincount(clusters)
    residuals = np.bincount(clusters, values - mean)[sizes > 0]
    return list((mean + residuals * len(residuals) / len(values)).tolist())
