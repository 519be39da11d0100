"""Tests that need both a segment value's series (a part) and all traffic's (the whole)."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial

import numpy as np

from ragvigil.alerts.detect.detector import Reading
from ragvigil.alerts.detect.scan import LEAST_WINDOW, MixShift, Period
from ragvigil.alerts.detect.series import TRACES, Series
from ragvigil.alerts.detect.watch import Watch
from ragvigil.analysis.evidence import COUNT, TOTAL, Floats, mean
from ragvigil.analysis.rows import HOUR
from ragvigil.analysis.segments import is_release, role_of

PRIOR_CLUSTERS = 20
"""A value with a short past is expected to score much as all traffic did."""
MISSED_TRACES = 15
"""A release has stopped when it has missed this many traces that its share predicts."""


def start_from_all_traffic(part: Watch, whole: Watch, first: int) -> None:
    """Start a new release's series with all earlier traffic, so that it has a baseline at once."""
    if is_release(part.subject.segment or ""):
        part.series = whole.series[whole.series.last < first // HOUR * HOUR]
        part.settled = int(part.series.first.max(initial=0))


def mix_shift_of(parts: Iterable[Watch]) -> MixShift | None:
    """A shift of traffic to a harder tenant or topic is no incident; one to a worse model is."""
    audiences = defaultdict(list)
    for part in parts:
        if role_of(part.subject.segment or "") == "audience":
            audiences[part.subject.segment].append(part.series)
    return partial(_mix_shift, audiences.values()) if audiences else None


def recover_with(part: Watch, fall: Reading) -> Reading | None:
    """A small segment that fell with all traffic would take days to prove its own recovery."""
    if not part.incident or part.incident.since > fall.time or fall.baseline is None:
        return None
    during = part.series.total(fall.since or 0, fall.time + 1)
    after = part.series.total(fall.time + 1)
    if after[COUNT] >= LEAST_WINDOW:
        stays = mean(after) < (part.incident.level + fall.baseline) / 2
    else:
        loss = (fall.baseline - mean(during)) * during[TRACES]
        stays = loss > (fall.baseline - fall.value) * fall.count / 2
    if stays or not during[COUNT]:
        return None
    return part.resolve(int(part.series.index(fall.time + 1)), len(part.series))


def has_stopped(part: Watch, whole: Watch) -> bool:
    """A release that was rolled back sends no scores that could show a recovery."""
    if not (part.incident and len(part.series) and is_release(part.subject.segment or "")):
        return False
    since, last = part.incident.since, int(part.series.last.max())
    own = part.series.total(since)[TRACES]
    share = own / max(whole.series.total(since, last + 1)[TRACES], own, 1)
    return bool(share * whole.series.total(last + HOUR)[TRACES] >= MISSED_TRACES)


def _mix_shift(
    segments: Collection[Sequence[Series]], before: Period, during: Period, baseline: Floats
) -> float:
    """How far the mean would fall if only the mix of one segment's values had changed."""
    usual, shift = mean(baseline), 0.0
    for values in segments:
        past = np.array([series.total(*before) for series in values])
        counts = np.array([series.total(*during)[COUNT] for series in values])
        own = (past[:, TOTAL] + PRIOR_CLUSTERS * usual) / (past[:, COUNT] + PRIOR_CLUSTERS)
        shift = max(shift, float(counts @ (usual - own) / max(counts.sum(), 1)))
    return shift
