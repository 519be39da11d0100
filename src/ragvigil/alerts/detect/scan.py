"""The test for a fall. Higher is better in every series.

At the end of each block, windows of many lengths are tested, from one block to four weeks: short
ones find sudden falls, and long ones moderate falls. This is a window-limited generalised
likelihood ratio test. Many ends are tested at once, as rows, with the windows as columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ragvigil.alerts.detect.series import HISTORY, LEAST_KEPT, TRACES, Series
from ragvigil.analysis.evidence import (
    COUNT,
    SQUARES,
    TOTAL,
    Floats,
    against_level,
    against_sample,
    lowered,
    mean,
    running_sums,
)
from ragvigil.analysis.rows import DAY, HOUR, Ints

BLOCKS = np.array([1, 2, 3, 4, 6])
WINDOWS = HOUR * np.array([4, 6, 8, 11, 16, 24, 36, 48, 72, 108, 168, 240, 336, 480, 672])
SLOW_WINDOWS = DAY * np.array([1, 2, 4, 7])
"""These are compared with the oldest week, since a slow decline also lowers a recent baseline."""
BASELINE = 7 * DAY
LEAST_BASELINE = 20
LEAST_WINDOW = 5
RECENT_TRACES = 30

EVIDENCE = 8.0
"""The evidence at which all traffic fires. Segments need more, since there are many of them."""
ROUNDING = 1e-6

MARGIN = 0.025
"""As Cohen's h: evidence is counted from this far under the baseline, since any mean drifts."""
LEAST_EFFECT = 0.2
"""A fall that is smaller than this, as Cohen's h, is no incident however strong the evidence."""


Period = tuple[float, float]
MixShift = Callable[[Period, Period, Floats], float]
"""From the periods of a baseline and a window: how much of a fall is only a change of mix."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FallTest:
    """With neither `line` nor `drop`, any fall counts that is more than ordinary drift."""

    line: float | None = None
    drop: float | None = None
    plain: bool = False
    evidence: float = EVIDENCE
    tolerance: float = 1
    """Multiplies the margin and the least effect."""

    def line_under(self, baseline: Any, effect: float = LEAST_EFFECT) -> Any:
        """What the mean must be under."""
        if self.line is not None:
            return self.line
        if self.drop is not None:
            return baseline - self.drop
        return lowered(baseline, effect * self.tolerance)

    def weigh(self, window: Floats, baseline: Floats) -> Any:
        """The evidence of a fall. It is 0 for a window that is too small, or not under the line."""
        usual = mean(baseline)
        counts = mean(window) < self.line_under(usual) - ROUNDING
        if self.line is None:
            counts &= baseline[..., COUNT] >= LEAST_BASELINE - 0.5
        if self.plain:
            return counts * self.evidence
        counts &= window[..., COUNT] >= LEAST_WINDOW - 0.5
        if self.line is not None:
            return counts * against_level(window, self.line)
        return counts * against_sample(window, baseline, self.line_under(usual, MARGIN))


class Falls(NamedTuple):
    """For each end, the window with the most evidence. All but the evidence are positions."""

    evidence: Floats
    start: Ints
    baseline_start: Ints
    baseline_end: Ints

    def at(self, row: int) -> "Falls":
        """That of one end, as scalars."""
        return Falls._make(column[row] for column in self)


def find_falls(series: Series, ends: Ints, test: FallTest, earliest: int) -> Falls:
    """`ends` are exclusive, and no window starts before the block `earliest`."""
    sums = running_sums(series.sums)
    if test.plain:
        starts = recent_starts(sums, ends)[:, None]
    else:
        starts = np.maximum(window_starts(series, ends), earliest)
    baseline_starts, baseline_ends = week_before(series, sums, starts), starts

    if test.line is None and not test.plain:
        slow = np.maximum(_starts_within(series, ends, SLOW_WINDOWS), earliest)
        oldest = series.index(series.first[ends - 1, None] - HISTORY) + np.zeros_like(slow)
        baseline_starts = np.hstack([baseline_starts, oldest])
        week_ends = np.minimum(series.index(series.first[oldest] + BASELINE), slow)
        baseline_ends = np.hstack([starts, np.maximum(week_ends, oldest)])
        starts = np.hstack([starts, slow])

    windows = sums[ends, None] - sums[starts]
    evidence = test.weigh(windows, sums[baseline_ends] - sums[baseline_starts])
    best = np.arange(len(ends)), evidence.argmax(axis=1)
    return Falls(evidence[best], starts[best], baseline_starts[best], baseline_ends[best])


def beyond_mix(
    series: Series, sums: Floats, fall: Falls, end: int, test: FallTest, mix: MixShift
) -> float:
    """The evidence that is left when the baseline is given the window's mix of traffic."""
    times: Any = np.append(series.first, np.inf)
    _, start, first, last = fall
    baseline = sums[last] - sums[first]
    shift = mix((times[first], times[last]), (times[start], times[end]), baseline)
    baseline[[TOTAL, SQUARES]] *= 1 - shift / mean(baseline)
    return float(test.weigh(sums[end] - sums[start], baseline))


def find_onset(
    series: Series, sums: Floats, fall: Falls, earliest: int, end: int, test: FallTest
) -> tuple[int, Floats]:
    """The block at which a fall began, and the sums of its baseline."""
    if test.line is not None:
        onset = change_point(series, earliest, end, test.line)
        return onset, sums[onset] - sums[week_before(series, sums, onset)]
    baseline = sums[fall.baseline_end] - sums[fall.baseline_start]
    earliest = min(max(earliest, int(fall.baseline_start) + 1), end - 1)
    onset = change_point(series, earliest, end, mean(baseline))
    adjacent = sums[onset] - sums[week_before(series, sums, onset)]
    is_usable = fall.baseline_end == fall.start and adjacent[COUNT] >= LEAST_BASELINE
    return onset, adjacent if is_usable else baseline


def change_point(series: Series, earliest: int, end: int, level: float) -> int:
    """The block from which on the mean is most surely under `level`."""
    windows = np.cumsum(series.sums[earliest:end][::-1], axis=0)[::-1]
    is_low = mean(windows) < level
    return earliest + int((is_low * against_level(windows, level)).argmax())


def recent_starts(sums: Floats, ends: Ints) -> Ints:
    """Where the latest `RECENT_TRACES` begin, in whole blocks."""
    starts: Ints = sums[:, TRACES].searchsorted(sums[ends, TRACES] - RECENT_TRACES, "right") - 1
    return np.maximum(starts, 0)


def week_before(series: Series, sums: Floats, starts: Any) -> Any:
    """Where the baseline of a window begins: a week earlier, or more in light traffic."""
    by_count = sums[:, COUNT].searchsorted(sums[starts, COUNT] - LEAST_KEPT, "right") - 1
    return np.minimum(series.index(series.first[starts] - BASELINE), np.maximum(by_count, 0))


def window_starts(series: Series, ends: Ints) -> Ints:
    by_blocks = np.maximum(ends[:, None] - BLOCKS, 0)
    return np.hstack([by_blocks, _starts_within(series, ends, WINDOWS)])


def _starts_within(series: Series, ends: Ints, lengths: Ints) -> Ints:
    end_of_hour = (series.first[ends - 1, None] // HOUR + 1) * HOUR
    starts: Ints = series.index(end_of_hour - lengths)
    return starts
