"""Health rules on the share of refusals, failures and the like, tested as the quality rules are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.conditions import health_alert
from ragvigil.alerts.detect.scan import EVIDENCE, FallTest
from ragvigil.alerts.detect.series import Series
from ragvigil.alerts.detect.watch import Watch, detection_of
from ragvigil.alerts.memory import Memory
from ragvigil.analysis.rows import Ints, Mask, Rows
from ragvigil.analysis.rules import DEFAULT_FAMILY, Rule
from ragvigil.judgement import FLAGGED_METRIC


class Rate(NamedTuple):
    rule: Rule
    phrase: str
    metric: str | None = None
    evidence: float = EVIDENCE
    of_judge: bool = True
    """Whether a new judge may change it."""

    @property
    def subject(self) -> Alert:
        rule = self.rule
        alert = health_alert(rule.name, self.metric, severity=rule.severity)
        return replace(alert, family=rule.family, statistic="share")

    @property
    def test(self) -> FallTest:
        return detection_of(self.rule, self.evidence)

    @property
    def words(self) -> str:
        return f"the share of {self.phrase}"


def _rise(name: str, column: str = "", family: str = DEFAULT_FAMILY) -> Rule:
    """`column` is the column of `scores` that a diagnosis reads."""
    return Rule(name=name, metric=column, kind="rise", amount=0.1, family=family)


def _above(name: str, share: float) -> Rule:
    return Rule(name=name, metric="", kind="above", amount=share, family=SCORING)


SCORING = "health: scoring"
QUARANTINED = Rate(
    _rise("quarantined rows", family="health: input"), "records quarantined", of_judge=False
)
EMPTY = Rate(_rise("empty retrievals", "empty_retrieval"), "empty retrievals", of_judge=False)
REFUSALS = Rate(_rise("refusals", "refusal"), "answers that are refusals")
FAILED = Rate(_above("failed judgements", 0.2), "traces on which the judge failed")
SKIPPED = _rise("skipped rows", family=SCORING)
UNSCORED = replace(_above("traces not scored", 0.7), severity="critical")
UNSCORED_EVIDENCE = 5.0
"""Less evidence is needed here, since healthy traffic is nowhere near this line."""


class Rates:
    """Advances the watches in `memory.rates`."""

    def __init__(self, memory: Memory, metrics: Sequence[str]) -> None:
        self.memory = memory
        self._skipped = {
            metric: Rate(SKIPPED, f"traces that skip {metric}", metric) for metric in metrics
        }
        self._main = [FLAGGED_METRIC] if FLAGGED_METRIC in metrics else metrics
        missing = "faithfulness score" if FLAGGED_METRIC in metrics else "score"
        self._unscored = Rate(UNSCORED, f"traces with no {missing}", evidence=UNSCORED_EVIDENCE)
        rates = [QUARANTINED, EMPTY, REFUSALS, FAILED, self._unscored, *self._skipped.values()]
        self.rates = {rate.subject.alert_id: rate for rate in rates}

    def forget_judge(self) -> None:
        for alert_id, watch in self.memory.rates.items():
            if alert_id in self.rates and self.rates[alert_id].of_judge:
                watch.start_again(Series())

    def test_rows(self, rows: Rows, clusters: Ints | None) -> Iterator[Alert]:
        # Refusals and empty retrievals leave little to judge, and have rules of their own.
        refusal, empty = rows.values["refusal"] == 1, rows.values["empty_retrieval"] == 1
        unscored = np.isnan([rows.values[metric] for metric in self._main]).all(axis=0)
        counted = [(EMPTY, empty), (REFUSALS, refusal), (self._unscored, unscored & ~refusal)]
        failed = np.zeros(len(rows), bool)
        for metric, rate in self._skipped.items():
            status = rows.labels[f"{metric}_status"]
            failed |= status.equal("failed")
            counted.append((rate, status.equal("skipped") & ~refusal & ~empty))
        for rate, is_counted in [*counted, (FAILED, failed)]:
            yield from self._test(rate, rows.time, is_counted, clusters)

    def test_quarantine(self, records: int, quarantined: int, now: int) -> Iterator[Alert]:
        records = max(records, quarantined)
        return self._test(
            QUARANTINED, np.full(records, now), np.arange(records) < quarantined, None
        )

    def present(self) -> dict[str, Alert]:
        memory, alerts = self.memory, {}
        memory.rates = {key: watch for key, watch in memory.rates.items() if key in self.rates}
        for key, watch in memory.rates.items():
            rate, last = self.rates[key], memory.active.get(key)
            watch.subject = rate.subject
            alert = watch.present(rate.rule, rate.test, rate.words, last)
            if rate is self._unscored and alert.state == "firing" and alert is not last:
                advice = " `ragvigil inspect` and the `judgements` table say why."
                alert = replace(alert, summary=alert.summary.removesuffix(advice) + advice)
            alerts[key] = alert
        return alerts

    def _test(
        self, rate: Rate, time: Ints, is_counted: Mask, clusters: Ints | None
    ) -> Iterator[Alert]:
        if not len(time):
            return
        watch = self.memory.rates.setdefault(rate.subject.alert_id, Watch(subject=rate.subject))
        if (start := watch.add(Series.of(time, (~is_counted).astype(float), clusters))) is not None:
            for reading in watch.follow(start, rate.test):
                yield watch.alert(rate.rule, rate.words, reading)
            watch.compact(int(time[-1]))
