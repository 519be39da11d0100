"""How surely, and how far, a stretch of scores in [0, 1] lies from a level.

A stretch is held as sums, on an array's last axis, so that many are tested at once. Evidence is
a log likelihood ratio: 2 is about two standard errors, and 8 is four.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

COUNT, TOTAL, SQUARES = range(3)
PRIOR_COUNT = 3
"""Scores are taken to vary as much as they can, until more than this many say otherwise."""
_TINY = 1e-9


def mean(sums: Floats) -> Any:
    return sums[..., TOTAL] / np.maximum(sums[..., COUNT], _TINY)


def divergence(found: Any, level: Any) -> Any:
    """Kullback-Leibler, between two shares. It bounds the tail of any mean of scores in [0, 1]."""
    p, q = (np.minimum(np.maximum(share, _TINY), 1 - _TINY) for share in (found, level))
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))


def dispersion(sums: Floats) -> Any:
    """The variance of the scores, as a share of what it would be if each were 0 or 1."""
    count, total, average = sums[..., COUNT], sums[..., TOTAL], mean(sums)
    # The small term hides rounding, and makes a stretch of only zeros or only ones count as 1.
    slack = 1e-4 * count + _TINY
    ratio = (sums[..., SQUARES] - total * average + slack) / (total * (1 - average) + slack)
    return (count * ratio + PRIOR_COUNT) / (count + PRIOR_COUNT)


def against_level(sums: Floats, level: Any) -> Any:
    """Evidence that the true mean is not `level`, which is known exactly."""
    return sums[..., COUNT] * divergence(mean(sums), level) / dispersion(sums)


def against_sample(sums: Floats, other: Floats, level: Any = None) -> Any:
    """Evidence that the true mean is not that of `other`, or a `level` that was derived from it."""
    level = mean(other) if level is None else level
    count, others = sums[..., COUNT], other[..., COUNT]
    pooled = (sums[..., TOTAL] + others * level) / np.maximum(count + others, _TINY)
    deviance = count * divergence(mean(sums), pooled) + others * divergence(level, pooled)
    return deviance / np.maximum(dispersion(sums), dispersion(other))


def lowered(level: Any, effect: Any) -> Any:
    """The level that lies `effect` lower, as Cohen's h.

    One effect is as easy to see at any level: 0.2 leads from 98% to 94%, and from 60% to 50%.
    """
    angle = np.arcsin(np.sqrt(np.minimum(np.maximum(level, 0), 1))) - effect / 2
    return np.sin(np.maximum(angle, 0)) ** 2


def running_sums(rows: Floats) -> Floats:
    """Row j less row i is the sum of `rows[i:j]`."""
    sums = np.zeros((len(rows) + 1, rows.shape[1]))
    np.cumsum(rows, axis=0, out=sums[1:])
    return sums
