"""The sequential test that follows one series of scores in [0, 1].

It is a CUSUM of betting e-values (Shin, Ramdas and Rinaldo, arXiv 2203.03532). Each of a few
gamblers bets a fixed fraction of their wealth that the next score is under the line. While the true
mean is at or above the line, no gambler expects to gain, so the chance that a stake of w ever
grows to 1 is at most w. The paper adds one stake for each observation. Here the stakes are paid by
the clock, so that they sum to one in 30 days however many traces arrive.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ragvigil.alerts.detect.tally import EMPTY, Rounded, Tally, errors_apart, evidence_of_rise

HOUR = 3600
DAY = 24 * HOUR

BUDGET_PERIOD = 30 * DAY
HEAD_START = 0.2
"""The part of a period's budget that is staked at once, so that a first run can fire."""
SHORTEST_STEP = 300
FRACTIONS = np.array([0.015, 0.05, 0.15, 0.35, 0.6, 0.9])
"""Small bets win on slight falls in heavy traffic, large ones on gross falls in light traffic."""

LATEST = DAY
"""Traces that are further behind their series than this are history, not evidence."""
MIN_WITNESSES = 5
RECENT_TRACES = 30
STEEP = 0.1

BASELINE_PERIOD = 7 * DAY
BASELINE_MIN = 20
BASELINE_KEPT = 200
"""A baseline fades with time, but not below this many witnesses."""
BASELINE_ERRORS = 2
FALL_ERRORS = 3.5
"""A young baseline may be high by luck, so a drop must also be clear in a two-sample test."""
OUTWEIGHED = 3
"""A dip that is this many times as long as its baseline, and still not clear, joins it."""

RECOVERY_EVIDENCE = math.log(200)
PLAIN_RECOVERY_TRACES = 10
RELAPSE_HOLD = 6 * HOUR

State = Literal["ok", "suspect", "firing", "resolved"]
Floats = NDArray[np.float64]


class Step(NamedTuple):
    """The new scores of one series in one hour."""

    time: int
    """That of the last trace."""
    tally: Tally
    witnesses: Floats


class Test(NamedTuple):
    below: float | None = None
    drop: float | None = None
    plain: bool = False
    budget: float = 1
    """The false alarms that this series may raise in `BUDGET_PERIOD`."""


@dataclass(slots=True)
class Watch:
    """What is remembered of one series under one rule. Times are Unix seconds."""

    state: State = "ok"
    clock: int = 0
    settled: int = 0
    """When the last incident began or ended. Late traces from before then say nothing of now."""
    line: Rounded | None = None
    wealth: list[Rounded] = field(default_factory=list)
    """The logarithm of each gambler's wealth."""
    recent: Tally = EMPTY
    baseline: Tally = EMPTY
    dip: Tally = EMPTY
    """The stretch since the mean went under the line. It is kept out of the baseline."""
    plunge: Tally = EMPTY
    """The same for a line `STEEP` lower: it dates a sharp fall that follows a long, shallow dip."""
    mending: Tally = EMPTY
    """While firing, the stretch since the mean came back to the line."""
    relapsed: bool = False
    rebased: bool = False
    """Whether the last incident ended by becoming the baseline."""

    def observe(self, step: Step, test: Test) -> None:
        if step.time < max(self.settled // HOUR * HOUR, self.clock - LATEST):
            return
        elapsed = max(step.time - self.clock, 0) if self.clock else HOUR
        self.clock = max(self.clock, step.time)
        room = max(RECENT_TRACES - step.tally.traces, 0)
        self.recent = self.recent.plus(step.tally, min(room / (self.recent.traces or 1), 1))

        if self.state != "firing":
            self._fade_baseline(elapsed)
            self.line = self._line(test)
        if self.line is None:
            self.baseline = self.baseline.plus(step.tally)
            self.state = "ok"
            return
        self._bet(step.witnesses, self.line, test, elapsed)
        if self.state == "firing":
            self._look_for_recovery(step.tally, self.line, test)
        else:
            self._look_for_fall(step.tally, self.line, test)

    def _line(self, test: Test) -> float | None:
        """None while a drop rule has no baseline to fall from."""
        if test.drop is None:
            return test.below
        if self.baseline.witnesses < BASELINE_MIN:
            return None
        line = self.baseline.witness_mean - max(test.drop, BASELINE_ERRORS * self.baseline.error)
        return round(line, 6) if line > 0 else None

    def _fade_baseline(self, elapsed: int) -> None:
        if self.baseline.witnesses > BASELINE_KEPT:
            least = BASELINE_KEPT / self.baseline.witnesses
            kept = max(math.exp(-elapsed / BASELINE_PERIOD), least)
            self.baseline = self.baseline.plus(EMPTY, kept)

    def _bet(self, witnesses: Floats, line: float, test: Test, elapsed: int) -> None:
        paid_for = min(max(elapsed, SHORTEST_STEP), DAY)
        stake = (1 - HEAD_START) * paid_for / BUDGET_PERIOD
        if test.below is not None and not self.wealth and not self.settled:
            stake += HEAD_START
        wealth = np.full(len(FRACTIONS), math.log(stake * test.budget / len(FRACTIONS)))
        if self.wealth:
            wealth = np.maximum(wealth, self.wealth)
        # Scaled so that a perfect score loses the whole bet, and never more.
        returns = (line - witnesses) / max(1 - line, 0.01)
        self.wealth = (wealth + np.log1p(FRACTIONS[:, None] * returns).sum(axis=1)).tolist()

    def _has_won(self) -> bool:
        return sum(math.exp(min(wealth, 0)) for wealth in self.wealth) >= 1

    def _look_for_fall(self, tally: Tally, line: float, test: Test) -> None:
        self.dip = self.dip.plus(tally)
        self.plunge = self.plunge.plus(tally)
        if self.plunge.shortfall(line - STEEP) <= 0:
            self.plunge = EMPTY

        is_low = round(self.recent.mean, 6) < line
        if test.plain and is_low:
            self._fire(self.dip if self.dip.shortfall(line) > 0 else self.recent)
        elif self._has_won() and (fall := self._clearest_fall(line, test)):
            self._fire(fall)
        else:
            self.state = "suspect" if is_low else "ok"
            if self._baseline_was_luck(test):
                self.baseline = self.baseline.plus(self.dip)
                self.dip, self.plunge, self.wealth = EMPTY, EMPTY, []
            elif self.dip.shortfall(line) <= 0:
                self.baseline = self.baseline.plus(self.dip)
                self.dip = self.plunge = EMPTY

    def _clearest_fall(self, line: float, test: Test) -> Tally | None:
        falls = [
            fall
            for fall in (self.dip, self.plunge)
            if fall.witnesses >= MIN_WITNESSES and fall.shortfall(line) > 0
            if test.drop is None or errors_apart(self.baseline, fall) >= FALL_ERRORS
        ]
        return max(falls, key=lambda fall: fall.shortfall(line) ** 2 / fall.witnesses, default=None)

    def _baseline_was_luck(self, test: Test) -> bool:
        if test.drop is None or self.dip.witnesses < OUTWEIGHED * self.baseline.witnesses:
            return False
        return errors_apart(self.baseline, self.dip) < FALL_ERRORS

    def _fire(self, fall: Tally) -> None:
        self.relapsed = bool(self.settled) and self.clock - self.settled < RELAPSE_HOLD
        self.state, self.settled, self.rebased = "firing", max(self.settled, fall.since), False
        self.dip, self.plunge, self.wealth = fall, EMPTY, []

    def _look_for_recovery(self, tally: Tally, line: float, test: Test) -> None:
        self.mending = self.mending.plus(tally)
        if self.mending.shortfall(line) > 0 or self._has_won():
            self.dip, self.mending, self.wealth = self.dip.plus(self.mending), EMPTY, []
            if test.drop is not None and self.clock - self.dip.since >= BASELINE_PERIOD:
                self.baseline, self.rebased = self.dip, True
                self._resolve(self.dip)
        elif self._has_mended(line, test):
            self._resolve(self.mending)

    def _has_mended(self, line: float, test: Test) -> bool:
        """Whether the mean, back at the line, is surely more than halfway up from where it fell."""
        if self.relapsed and self.clock - self.mending.since < RELAPSE_HOLD:
            return False
        if test.plain:
            return self.mending.traces >= min(PLAIN_RECOVERY_TRACES, self.dip.traces)
        if self.mending.witnesses < MIN_WITNESSES:
            return False
        halfway = (self.dip.witness_mean + line) / 2
        return evidence_of_rise(self.dip, self.mending, halfway) >= RECOVERY_EVIDENCE

    def _resolve(self, stretch: Tally) -> None:
        self.state, self.settled, self.recent = "resolved", self.clock, stretch
        self.dip, self.mending, self.wealth = EMPTY, EMPTY, []
