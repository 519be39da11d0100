"""How well flags agree with labels. The positive class is "unfaithful".

Intervals are the middle 95% of a seeded bootstrap that draws whole groups, and folds keep groups
whole too: several answers to one question tell less than as many answers to different ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Numbers = NDArray[np.float64]

_RESAMPLES = 2000
_FOLDS = 5
FEWEST_OF_A_CLASS = 10
"""With fewer rows of either label, a threshold would be fitted to noise."""


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    """A measure is None where the labels leave it undefined, as when they are all the same."""

    f1: Estimate | None
    balanced_accuracy: Estimate | None
    kappa: Estimate | None


def agreement(
    unfaithful: Flags, flagged: Flags, groups: Sequence[str], baseline: Flags | None = None
) -> Agreement:
    """The measures or, with a baseline, by how much they exceed its own on the same resamples."""
    measured = _measures(_resampled_counts(unfaithful, flagged, groups))
    if baseline is not None:
        measured -= _measures(_resampled_counts(unfaithful, baseline, groups))
    f1, balanced_accuracy, kappa = map(_estimate, measured)
    return Agreement(f1=f1, balanced_accuracy=balanced_accuracy, kappa=kappa)


def best_threshold(unfaithful: Flags, values: Numbers, candidates: Numbers) -> float:
    """The threshold with the best balanced accuracy, when values below it are flagged."""
    caught = np.searchsorted(np.sort(values[unfaithful]), candidates) / max(unfaithful.sum(), 1)
    alarms = np.searchsorted(np.sort(values[~unfaithful]), candidates) / max((~unfaithful).sum(), 1)
    best = np.flatnonzero(np.isclose(caught - alarms, (caught - alarms).max()))
    # Of thresholds that do equally well, the middle one is farthest from the rows on either side.
    return float(candidates[best[len(best) // 2]])


def held_out_flags(
    unfaithful: Flags, values: Numbers, candidates: Numbers, groups: Sequence[str]
) -> Flags:
    """Each row's flag, under the threshold that is best on the other folds."""
    numbers = _numbered(groups)
    folds = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % _FOLDS
    flags = np.zeros(len(values), dtype=bool)
    for fold in range(_FOLDS):
        held = folds == fold
        flags[held] = values[held] < best_threshold(unfaithful[~held], values[~held], candidates)
    return flags


def _numbered(groups: Sequence[str]) -> NDArray[np.int64]:
    numbers = {group: number for number, group in enumerate(sorted(set(groups)))}
    return np.array([numbers[group] for group in groups])


def _resampled_counts(unfaithful: Flags, flagged: Flags, groups: Sequence[str]) -> Numbers:
    """The confusion counts of the rows as they are, then of each resample."""
    numbers = _numbered(groups)
    size = numbers.max() + 1
    by_group = np.zeros((size, 4))
    np.add.at(by_group, (numbers, 2 * unfaithful + flagged), 1)
    random = np.random.default_rng(0)
    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(_RESAMPLES)
    )
    return np.array([by_group.sum(axis=0), *(draw @ by_group for draw in draws)])


def _measures(counts: Numbers) -> Numbers:
    cleared, false_alarms, missed, caught = counts.T
    unfaithful, faithful = caught + missed, cleared + false_alarms
    flagged, unflagged = caught + false_alarms, cleared + missed
    with np.errstate(divide="ignore", invalid="ignore"):
        f1 = 2 * caught / (unfaithful + flagged)
        balanced_accuracy = (caught / unfaithful + cleared / faithful) / 2
        beyond_chance = 2 * (caught * cleared - false_alarms * missed)
        kappa = beyond_chance / (flagged * faithful + unflagged * unfaithful)
    return np.array([f1, balanced_accuracy, kappa])


def _estimate(values: Numbers) -> Estimate | None:
    if np.isnan(values[0]):
        return None
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return Estimate(*(round(float(number), 4) for number in (values[0], low, high)))
