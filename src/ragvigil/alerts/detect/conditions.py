"""Yes-or-no health rules: a failed run, a failing judge, a growing backlog."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.memory import Memory
from ragvigil.alerts.wording import plural
from ragvigil.trace import digest

BACKLOG_RUNS = 4
USUAL_PENDING = 0.2


@dataclass(frozen=True, slots=True, kw_only=True)
class RunFacts:
    """What the health rules need to know of one run."""

    read: int = 0
    """The records that were new, good or bad."""
    quarantined: int = 0
    ignored: int = 0
    new_traces: int = 0
    """The valid traces that were no duplicates, before sampling."""
    scheduled: bool = False
    scored: int = 0
    pending: int = 0
    """The pending traces, less those that wait for spans."""
    objects_left: int = 0
    """Objects left unread because the judge or the budget stopped the run."""
    newest_arrival: datetime | None = None
    """When the newest object that brought records was modified, if that is known."""
    judge_problem: str | None = None
    """An outage or a refusal of the judge, in one safe line."""
    error: str | None = None
    """Why the run failed, in one safe line."""
    of_supervisor: bool = False
    """Whether these come from `serve`'s supervisor, and not from a run."""


def health_alert(
    rule: str,
    metric: str | None = None,
    *,
    severity: Literal["warning", "critical"] = "warning",
    family: str = "run",
) -> Alert:
    return Alert(
        alert_id=digest("health", rule, metric)[:16],
        rule=rule,
        family=f"health: {family}",
        kind="health",
        severity=severity,
        metric=metric,
    )


def cause_of(alert: Alert) -> str:
    """The same for two summaries that differ only in their counts and times."""
    return digest(re.sub(r"\d[\d,.]*( \w+)?", "", alert.summary))[:8]


class Condition:
    """One yes-or-no rule in one review."""

    def __init__(self, subject: Alert, memory: Memory, now: int) -> None:
        self._subject, self._memory, self._now = subject, memory, now
        self.is_open = subject.alert_id in memory.active

    def holds(self, summary: str, since: int | None = None, value: float | None = None) -> Alert:
        since = since or self.unknown().since or self._now
        alert = replace(
            self._subject, state="firing", time=self._now, since=since, value=value, summary=summary
        )
        is_accepted = self._memory.accepted.get(alert.alert_id) == cause_of(alert)
        return self._subject if is_accepted else alert

    def is_over(self, summary: str) -> Alert:
        self._memory.accepted.pop(self._subject.alert_id, None)
        if not self.is_open:
            return self._subject
        return replace(self._subject, state="resolved", time=self._now, summary=summary)

    def unknown(self) -> Alert:
        last = self._memory.active.get(self._subject.alert_id, self._subject)
        return replace(last, family=self._subject.family)


def run_alerts(memory: Memory, facts: RunFacts, now: int) -> list[Alert]:
    subject = health_alert("run failed", severity="critical")
    if facts.of_supervisor:
        # Under the runs' id, its recovery would close their incident too.
        subject = replace(subject, alert_id=digest(subject.alert_id, "supervisor")[:16])
    failed = Condition(subject, memory, now)
    judge = Condition(health_alert("judge failing", severity="critical"), memory, now)
    backlog = Condition(health_alert("growing backlog"), memory, now)
    return [
        _failed_run(failed, facts),
        _failing_judge(judge, facts),
        _backlog(backlog, memory, facts),
    ]


def _failed_run(rule: Condition, facts: RunFacts) -> Alert:
    if facts.error:
        return rule.holds(f"The run failed: {facts.error}")
    return rule.is_over("Runs finish again.")


def _failing_judge(rule: Condition, facts: RunFacts) -> Alert:
    if facts.judge_problem:
        return rule.holds(f"The judge is failing: {facts.judge_problem}")
    if facts.scored or not (facts.error or facts.pending or facts.objects_left):
        return rule.is_over("Nothing is waiting on a failing judge any more.")
    return rule.unknown()


def _backlog(rule: Condition, memory: Memory, facts: RunFacts) -> Alert:
    traces, objects = facts.pending, facts.objects_left
    # Transient faults leave a few traces pending after most runs.
    size = traces + objects if objects or traces > USUAL_PENDING * facts.scored else 0
    if facts.error and not size:
        return rule.unknown()
    sizes = memory.backlog = [*memory.backlog, size][-BACKLOG_RUNS:]
    if not size:
        return rule.is_over("The backlog is cleared.")
    is_growing = len(sizes) == BACKLOG_RUNS and min(sizes) > 0 and size > sizes[0]
    if not (is_growing or rule.is_open):
        return rule.unknown()
    summary = (
        f"Scoring is falling behind, with {plural(traces, 'trace')} pending and "
        f"{plural(objects, 'object')} unread. Raise the judge's budget, or lower `sample`."
    )
    return rule.holds(summary, value=size)
