"""An open incident, and the test that closes it. Without new scores it stays open."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ragvigil.alerts.detect.scan import LEAST_WINDOW, ROUNDING, FallTest, window_starts
from ragvigil.alerts.detect.series import Series
from ragvigil.analysis.evidence import (
    COUNT,
    Floats,
    against_level,
    against_sample,
    lowered,
    mean,
    running_sums,
)
from ragvigil.analysis.rows import HOUR, Ints

EVIDENCE = 6.0
CHANCE = 2.0
"""With less evidence than this, two means count as equal."""
CLEAR_EFFECT = 0.3
RELAPSE_HOLD = 6 * HOUR
"""An incident that follows another this soon must also stay recovered this long."""
PLAIN_TRACES = 10


@dataclass(slots=True, kw_only=True)
class Incident:
    since: int
    line: float
    level: float
    """The mean when it was found."""
    baseline: list[float] = field(default_factory=list)
    """The baseline's sums, if it had enough scores."""
    steps: list[int] = field(default_factory=list)
    """When its last two falls began, if it has fallen further since the first."""
    is_relapse: bool = False
    is_inherited: bool = False
    """Whether another judge found it, so that its figures are on another scale."""


def find_recovery(
    series: Series, ends: Ints, test: FallTest, incident: Incident
) -> tuple[int, int]:
    """The end and start of the first window of blocks that shows a recovery, or zeros."""
    onset = int(series.index(incident.since))
    if not len(ends := ends[ends > onset]):
        return 0, 0
    sums, starts = running_sums(series.sums), np.maximum(window_starts(series, ends), onset)
    windows, falls = sums[ends, None] - sums[starts], sums[starts] - sums[onset]
    if test.plain:
        is_enough = windows[..., COUNT] >= np.minimum(falls[..., COUNT], PLAIN_TRACES)
        is_back = (mean(windows) >= incident.line - ROUNDING) & (starts > onset)
        evidence = EVIDENCE * (is_enough & is_back)
    elif incident.is_inherited:
        evidence = _under_another_judge(windows, falls, incident)
    else:
        evidence = _evidence(windows, falls, test, incident) * (starts > onset)
    if incident.is_relapse:
        evidence *= series.first[ends - 1, None] - series.first[starts] >= RELAPSE_HOLD
    rows = np.flatnonzero(evidence.max(axis=1) >= EVIDENCE)
    if not len(rows):
        return 0, 0
    return int(ends[rows[0]]), int(starts[rows[0], evidence[rows[0]].argmax()])


def _evidence(windows: Floats, falls: Floats, test: FallTest, incident: Incident) -> Any:
    """The mean must be back, and surely more than halfway up from where it fell."""
    level = np.minimum(mean(falls), incident.line)
    is_back = mean(windows) >= incident.line - ROUNDING
    target = incident.line
    if test.line is None and incident.baseline:
        baseline = np.array(incident.baseline)
        # A baseline may be high by luck, and its line out of reach.
        is_back |= against_sample(windows, baseline) < CHANCE
        target = mean(baseline) - (mean(baseline) - level) / 3
    return _rise(windows, level, target) * is_back


def _under_another_judge(windows: Floats, falls: Floats, incident: Incident) -> Any:
    """A more lenient judge must not look like a recovery, nor a harsher one prevent it.

    So the scores must come near the old baseline, or rise clearly from this judge's own.
    """
    usual = max(float(mean(np.array(incident.baseline or [1, 0]))), incident.line)
    target = max(usual - (usual - incident.level) / 4, (usual + incident.line) / 2)
    has_risen = lowered(mean(windows), CLEAR_EFFECT) > mean(falls)
    own = has_risen * against_sample(windows, falls) / 2
    return np.maximum(_rise(windows, incident.level, target), own)


def _rise(windows: Floats, level: Any, target: Any) -> Any:
    counts = (mean(windows) >= target - ROUNDING) & (windows[..., COUNT] >= LEAST_WINDOW - 0.5)
    return counts * against_level(windows, (level + target) / 2)
