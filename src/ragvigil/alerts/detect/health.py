"""Rules on the monitor itself, so that silence means healthy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.detector import Test, Watch
from ragvigil.alerts.detect.scores import Ints, Mask, Scores
from ragvigil.alerts.detect.series import follow, reading
from ragvigil.alerts.detect.witnesses import hourly_steps
from ragvigil.alerts.memory import Memory
from ragvigil.alerts.wording import clock_time, duration, plural
from ragvigil.trace import digest

BACKLOG_RUNS = 4
USUAL_WAITING = 0.2
RISE = Test(drop=0.1)
OVER_A_FIFTH = Test(below=0.8)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunFacts:
    """What the health rules need to know of one run."""

    read: int = 0
    quarantined: int = 0
    ignored: int = 0
    new_traces: int = 0
    """The valid traces that were no duplicates, before sampling."""
    scheduled: bool = False
    scored: int = 0
    waiting_for_judge: int = 0
    """The pending traces, less those that wait for spans."""
    objects_left: int = 0
    """Objects left unread because the judge or the budget stopped the run."""
    newest_arrival: datetime | None = None
    """When the newest object that brought records was modified, if that is known."""
    judge_problem: str | None = None
    """An outage or a refusal of the judge, in one safe line."""
    error: str | None = None
    """Why the run failed, in one safe line."""


class Rate(NamedTuple):
    """A share of rows that should not rise. The detector follows the share of the other rows."""

    rule: str
    phrase: str
    test: Test = RISE
    metric: str | None = None
    of_judge: bool = True
    """Whether a new judge may change it."""


QUARANTINED = Rate("quarantined rows", "records quarantined", of_judge=False)
EMPTY_RETRIEVALS = Rate("empty retrievals", "retrievals that found nothing", of_judge=False)
REFUSALS = Rate("refusals", "answers that are refusals")
FAILED = Rate("failed judgements", "traces on which the judge failed", OVER_A_FIFTH)


class Health:
    """Advances the health rules in `memory`."""

    def __init__(self, memory: Memory, metrics: list[str], now: int) -> None:
        self.memory = memory
        self.now = now
        self.skipped = {
            metric: Rate("skipped rows", f"traces that skip {metric}", metric=metric)
            for metric in metrics
        }
        self.rates = [QUARANTINED, EMPTY_RETRIEVALS, REFUSALS, FAILED, *self.skipped.values()]

    def forget_judge(self) -> None:
        for rate in self.rates:
            if rate.of_judge:
                self.memory.rates.pop(_subject(rate.rule, rate.metric).alert_id, None)

    def test_rows(self, scores: Scores, witness: Ints) -> Iterator[Alert]:
        """Weigh new rows, and give each alert that fired or resolved."""
        failed = np.zeros(len(scores), bool)
        flags = {
            EMPTY_RETRIEVALS: scores.labels["empty_retrieval"].equal("true"),
            REFUSALS: scores.labels["refusal"].equal("true"),
        }
        for metric, rate in self.skipped.items():
            status = scores.labels[f"{metric}_status"]
            failed |= status.equal("failed")
            # A refusal has no claims to judge, and is counted by its own rule.
            flags[rate] = status.equal("skipped") & ~flags[REFUSALS]
        for rate, flagged in (flags | {FAILED: failed}).items():
            yield from self._test(rate, scores.time, flagged, witness)

    def test_run(self, facts: RunFacts) -> Iterator[Alert]:
        records = max(facts.read, facts.quarantined)
        flagged = np.arange(records) < facts.quarantined
        yield from self._test(QUARANTINED, np.full(records, self.now), flagged, None)

    def present(self, facts: RunFacts, quiet_after: timedelta | None) -> dict[str, Alert]:
        alerts = [self._failed_run(facts), self._failing_judge(facts), self._backlog(facts)]
        if quiet_after:
            alerts.append(self._silence(facts, quiet_after.total_seconds()))
        watches = {}
        for rate in self.rates:
            alert_id = _subject(rate.rule, rate.metric).alert_id
            if watch := self.memory.rates.get(alert_id):
                watches[alert_id] = watch
                alerts.append(_rate_alert(rate, watch))
        self.memory.rates = watches
        return {alert.alert_id: alert for alert in alerts}

    def _test(self, rate: Rate, time: Ints, flagged: Mask, witness: Ints | None) -> Iterator[Alert]:
        if not len(time):
            return
        watch = self.memory.rates.setdefault(_subject(rate.rule, rate.metric).alert_id, Watch())
        for _ in follow(watch, hourly_steps(time, (~flagged).astype(float), witness), rate.test):
            if watch.state in ("firing", "resolved"):
                yield _rate_alert(rate, watch)

    def _failed_run(self, facts: RunFacts) -> Alert:
        subject = _subject("run failed", severity="critical", family="run")
        if facts.error:
            return self._firing(subject, f"The run failed: {facts.error}")
        return self._clear(subject, "Runs finish again.")

    def _failing_judge(self, facts: RunFacts) -> Alert:
        subject = _subject("judge failing", severity="critical", family="run")
        if facts.judge_problem:
            return self._firing(subject, f"The judge is failing: {facts.judge_problem}")
        if facts.scored or not (facts.error or facts.waiting_for_judge or facts.objects_left):
            return self._clear(subject, "Nothing is waiting on a failing judge any more.")
        return self._unchanged(subject)

    def _backlog(self, facts: RunFacts) -> Alert:
        subject = _subject("growing backlog", family="run")
        traces, objects = facts.waiting_for_judge, facts.objects_left
        # Passing faults leave a few traces waiting after most runs.
        size = traces + objects if objects or traces > USUAL_WAITING * facts.scored else 0
        if facts.error and not size:
            return self._unchanged(subject)
        sizes = self.memory.backlog = [*self.memory.backlog, size][-BACKLOG_RUNS:]
        if not size:
            return self._clear(subject, "The backlog is cleared.")
        is_growing = len(sizes) == BACKLOG_RUNS and min(sizes) > 0 and size > sizes[0]
        if not is_growing and subject.alert_id not in self.memory.active:
            return subject
        summary = (
            f"Scoring is falling behind, with {plural(traces, 'trace')} waiting and "
            f"{plural(objects, 'object')} unread. Raise the judge's budget, or lower `sample`."
        )
        return replace(self._firing(subject, summary), value=size)

    def _silence(self, facts: RunFacts, limit: float) -> Alert:
        subject = _subject("no new traces", severity="critical")
        memory = self.memory
        if facts.newest_arrival:
            arrival = min(int(facts.newest_arrival.timestamp()), self.now)
            memory.arrival = max(memory.arrival, arrival)
        elif facts.error:
            return self._unchanged(subject)
        memory.arrival = memory.arrival or self.now
        quiet = self.now - memory.arrival
        if quiet <= limit:
            return self._clear(subject, "Traces are arriving again.")
        summary = (
            f"No trace has arrived for {duration(quiet)}, since {clock_time(memory.arrival)}. "
            "Check the application and its exporter."
        )
        return replace(self._firing(subject, summary), since=memory.arrival)

    def _firing(self, subject: Alert, summary: str) -> Alert:
        since = self._unchanged(subject).since or self.now
        return replace(subject, state="firing", time=self.now, since=since, summary=summary)

    def _clear(self, subject: Alert, summary: str) -> Alert:
        if subject.alert_id not in self.memory.active:
            return subject
        return replace(subject, state="resolved", time=self.now, summary=summary)

    def _unchanged(self, subject: Alert) -> Alert:
        return self.memory.active.get(subject.alert_id, subject)


def _subject(
    rule: str,
    metric: str | None = None,
    *,
    severity: Literal["warning", "critical"] = "warning",
    family: str | None = None,
) -> Alert:
    return Alert(
        alert_id=digest("health", rule, metric)[:16],
        rule=rule,
        family=f"health: {family or rule}",
        kind="health",
        severity=severity,
        metric=metric,
    )


def _rate_alert(rate: Rate, watch: Watch) -> Alert:
    alert = reading(_subject(rate.rule, rate.metric), watch)
    value, baseline, line = (
        None if good is None else round(1 - good, 6)
        for good in (alert.value, alert.baseline, alert.line)
    )
    rose = alert.state == "firing" and baseline is not None
    change = f"rose from {baseline:.0%} to" if rose else "is"
    if alert.state == "resolved":
        change = "has for a week stayed at" if watch.rebased else "is back at"
    since = f" since {clock_time(alert.since)}" if alert.since else ""
    summary = f"The share of {rate.phrase} {change} {value:.0%} of {alert.count:,}{since}."
    return replace(alert, value=value, baseline=baseline, line=line, summary=summary)
