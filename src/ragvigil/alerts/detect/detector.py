"""The state of one rule on one series: when an incident opens, and when it closes."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ragvigil.alerts.alert import AlertState
from ragvigil.alerts.detect import scan
from ragvigil.alerts.detect.recovery import RELAPSE_HOLD, Incident, find_recovery
from ragvigil.alerts.detect.scan import ROUNDING, Falls, FallTest, MixShift
from ragvigil.alerts.detect.series import TRACE_TOTAL, TRACES, Series, StoredSeries
from ragvigil.analysis.evidence import (
    COUNT,
    Floats,
    against_level,
    mean,
    running_sums,
)
from ragvigil.analysis.rows import DAY, HOUR, Ints

ENDS_AT_ONCE = 256
STEP_APART = 6 * HOUR
"""A further fall must begin this long after the last, which may take hours to reach its depth."""
SUSPECT_WITHIN = 3.0
"""A fall from a baseline is suspect when its evidence is this close to firing."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """Where a series stands. `value` and `baseline` are plain means of traces."""

    state: AlertState
    time: int
    value: float
    count: int
    baseline: float | None = None
    line: float | None = None
    since: int | None = None
    step: tuple[int, float, float] | None = None
    """The latest further fall: when it began, and the mean before and since."""
    fall: "Reading | None" = None
    """On a recovery: the whole incident, timed at its end."""


@dataclass(slots=True, kw_only=True)
class Detector:
    """Times are Unix seconds. Past incidents are cut out of `series`, so they are no baseline."""

    series: StoredSeries = field(default_factory=Series)
    incident: Incident | None = None
    settled: int = 0
    """No incident can begin at or before this time, when the last one ended."""
    floor: int = 0
    """Scores from before this time are no baseline, since a lower level was accepted."""
    is_accepted: bool = False
    """After `accept`: a fixed line is not tested until the scores are back above it."""
    is_suspect: bool = False

    def add(self, new: Series) -> int | None:
        """Take new blocks, and return the time from which to `follow`."""
        new = new[new.last >= max(self.floor, self.settled)]
        if not len(new):
            return None
        if len(self.series) and new.first[0] <= self.settled:
            new = replace(new, first=np.maximum(new.first, self.settled + 1))
        self.series = self.series.plus(new)
        return int(new.first[0])

    def follow(self, time: int, test: FallTest, mix: MixShift | None = None) -> Iterator[Reading]:
        """Test each block from `time` on, and give a reading at each change of state."""
        while (start := int(self.series.index(max(time, self.settled + 1)))) < len(self.series):
            ends = np.arange(start, min(start + ENDS_AT_ONCE, len(self.series))) + 1
            times, in_force = self.series.first[ends - 1], self._in_force(test)
            if self.incident:
                end, window = find_recovery(self.series, ends, in_force, self.incident)
                if end:
                    yield self.resolve(window, end)
            else:
                end = yield from self._look_for_fall(ends, in_force, mix)
            time = int(times[end - ends[0] if end else -1]) + 1
        if self.is_accepted and test.line is not None and len(self.series):
            week = self.series.total(self.series.first[-1] - scan.BASELINE)
            is_back = mean(week) > test.line and against_level(week, test.line) >= test.evidence
            self.is_accepted = not is_back

    def look_for_worse(self, test: FallTest) -> None:
        """Test for a further fall within an open incident, against the incident's own level."""
        if not self.incident or test.plain:
            return
        latest = max(self.incident.steps, default=self.incident.since)
        series = self.series[self.series.index(latest) :]
        earliest, end = int(series.index(latest + STEP_APART)), len(series)
        if earliest < end:
            falls = scan.find_falls(series, np.array([end]), test, earliest)
            if falls.evidence[0] >= test.evidence:
                level = mean(series[: falls.start[0]].total())
                onset = scan.change_point(series, earliest, end, level)
                self.incident.steps = [latest, int(series.first[onset])]

    def reading(self, test: FallTest, end: int | None = None) -> Reading:
        """At the end of the series, or before the block `end`. The series must not be empty."""
        series, end = self.series, end or len(self.series)
        if self.incident:
            return self._fall(self.incident, end)
        sums = running_sums(series.sums[:end])
        start = int(scan.recent_starts(sums, np.array([end]))[0])
        test = self._in_force(test)
        before = scan.week_before(series, sums, start), start
        if self.is_suspect and test.line is None:
            falls = scan.find_falls(series, np.array([end]), test, self._earliest(end))
            start, before = falls.start[0], (falls.baseline_start[0], falls.baseline_end[0])
        baseline = sums[before[1]] - sums[before[0]]
        has_baseline = baseline[COUNT] >= scan.LEAST_BASELINE
        return replace(
            _measure("suspect" if self.is_suspect else "ok", series[start:end]),
            baseline=_plain_mean(baseline) if has_baseline else None,
            line=float(test.line_under(mean(baseline))) if has_baseline else test.line,
            since=int(series.first[start]) if self.is_suspect else None,
        )

    def resolve(self, start: int, end: int) -> Reading:
        """Close the incident, given the blocks that show its recovery."""
        assert self.incident
        series, onset = self.series, int(self.series.index(self.incident.since))
        fall = self._fall(self.incident, max(start, onset + 1))
        recovery = _measure("resolved", series[min(start, end - 1) : end])
        self.series = series[np.r_[:onset, start : len(series)]]
        self.incident, self.settled = None, int(series.first[end - 1])
        return replace(recovery, baseline=fall.baseline, line=fall.line, fall=fall)

    def accept(self) -> None:
        """Close the incident, and make its latest two days the baseline."""
        assert self.incident
        if len(self.series):
            self.settled = int(self.series.first[-1])
        self.forget_before(max(self.incident.since, self.settled - 2 * DAY))
        self.incident, self.is_accepted = None, True

    def forget_before(self, floor: int) -> None:
        self.floor = max(self.floor, floor)
        self.series, self.is_suspect = self.series[self.series.first >= self.floor], False

    def forget_incident_before(self, settled: int) -> None:
        """After a replay: an incident that had been closed by `settled` is not opened again."""
        if self.incident and self.incident.since <= settled:
            first = self.series.first
            self.series = self.series[(first < self.incident.since) | (first > settled)]
            self.incident = None
        self.settled = max(self.settled, settled)

    def redate(self, time: int) -> None:
        assert self.incident
        later = self.series.first[(self.series.last >= time) & (self.series.first > self.settled)]
        self.incident.since = int(later[0]) if len(later) else self.incident.since

    def start_again(self, history: Series) -> None:
        """Replace the scores with another judge's. An open incident stays open."""
        self.series, self.is_suspect = history[history.last >= self.floor], False
        if incident := self.incident:
            incident.steps = []
            before = self.series.total(incident.since - scan.BASELINE, incident.since)
            during = self.series.total(incident.since)
            incident.is_inherited = bool(min(before[COUNT], during[COUNT]) < scan.LEAST_BASELINE)
            if not incident.is_inherited:
                incident.baseline, incident.level = before.tolist(), float(mean(during))

    def compact(self, clock: int) -> None:
        onsets = [self.incident.since, *self.incident.steps] if self.incident else []
        self.series = self.series.compacted(clock, self.settled, onsets)

    def _in_force(self, test: FallTest) -> FallTest:
        is_lifted = self.is_accepted and test.line is not None
        return replace(test, line=None, plain=False) if is_lifted else test

    def _earliest(self, end: int) -> int:
        return min(int(self.series.index(self.settled + 1)), end - 1)

    def _look_for_fall(
        self, ends: Ints, test: FallTest, mix: MixShift | None
    ) -> Generator[Reading, None, int]:
        """Returns the one of `ends` at which an incident opened, or 0."""
        falls = scan.find_falls(self.series, ends, test, self._earliest(ends[0]))
        sums = running_sums(self.series.sums)
        if test.line is None:
            is_suspect = falls.evidence >= max(test.evidence - SUSPECT_WITHIN, ROUNDING)
        else:
            recent = sums[ends] - sums[scan.recent_starts(sums, ends)]
            is_suspect = recent[:, TRACE_TOTAL] / recent[:, TRACES] < test.line - ROUNDING
        if not (self.is_suspect or is_suspect.any() or falls.evidence.max() >= test.evidence):
            return 0
        for row, end in enumerate(ends.tolist()):
            evidence, suspect = falls.evidence[row], bool(is_suspect[row])
            if mix and test.line is None and suspect:
                evidence = scan.beyond_mix(self.series, sums, falls.at(row), end, test, mix)
                suspect = bool(evidence >= test.evidence - SUSPECT_WITHIN)
            if evidence >= test.evidence:
                self._open(sums, falls.at(row), end, test)
                yield self.reading(test, end)
                return int(end)
            if suspect != self.is_suspect:
                self.is_suspect = suspect
                yield self.reading(test, end)
        return 0

    def _open(self, sums: Floats, fall: Falls, end: int, test: FallTest) -> None:
        series = self.series
        onset, baseline = scan.find_onset(series, sums, fall, self._earliest(end), end, test)
        self.is_suspect = False
        self.incident = Incident(
            since=int(series.first[onset]),
            line=float(test.line_under(mean(baseline))),
            level=float(mean(sums[end] - sums[onset])),
            baseline=baseline.tolist() if baseline[COUNT] >= scan.LEAST_BASELINE / 2 else [],
            is_relapse=bool(self.settled and series.first[end - 1] - self.settled < RELAPSE_HOLD),
        )

    def _fall(self, incident: Incident, end: int) -> Reading:
        onset = min(int(self.series.index(incident.since)), end - 1)
        is_comparable = incident.baseline and not incident.is_inherited
        step = None
        if incident.steps:
            before = self.series[:end].total(*incident.steps)
            after = self.series[:end].total(incident.steps[1])
            if before[TRACES] and after[TRACES]:
                step = incident.steps[1], _plain_mean(before), _plain_mean(after)
        return replace(
            _measure("firing", self.series[onset:end]),
            step=step,
            baseline=_plain_mean(np.array(incident.baseline)) if is_comparable else None,
            line=incident.line,
            since=incident.since,
        )


def _measure(state: AlertState, blocks: Series) -> Reading:
    sums = blocks.total()
    time = int(blocks.last.max())
    return Reading(state=state, time=time, value=_plain_mean(sums), count=round(sums[TRACES]))


def _plain_mean(sums: Floats) -> float:
    return float(sums[TRACE_TOTAL] / sums[TRACES])
