"""Deciding what people are told. One trouble makes one message, however many alerts it raises."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.memory import Told

Status = Literal["firing", "reminder", "resolved", "retired", "test"]


@dataclass(frozen=True, slots=True, eq=False)
class Notice:
    status: Status
    alerts: list[Alert]
    """Those that lead, the gravest first."""
    related: list[Alert] = field(default_factory=list)
    """Firing alerts that are part of the same trouble."""


def decide(
    told: dict[str, Told],
    firing: Sequence[Alert],
    ended: Sequence[Alert],
    remind_after: timedelta | None,
    now: int,
) -> list[Notice]:
    """The notices that are due, given what is firing and what has just ended. Updates `told`."""
    firing = sorted(firing, key=gravity)
    notices = _endings(told, firing, sorted(ended, key=gravity))

    reminding = is_reminder_due(told, remind_after, now)
    known = [alert for alert in firing if alert.alert_id in told]
    leading = [alert for alert in known if told[alert.alert_id].leads]
    new = [alert for alert in firing if alert.alert_id not in told]
    notices.append(_announce("firing", new, leading, told, now))

    if reminding:
        notices.append(_announce("reminder", known, [], told, now))
    return [notice for notice in notices if notice.alerts]


def is_reminder_due(told: dict[str, Told], remind_after: timedelta | None, now: int) -> bool:
    """One reminder covers all that is firing, so that they do not come one by one."""
    if remind_after is None:
        return False
    return any(now - heard.time >= remind_after.total_seconds() for heard in told.values())


def group(status: Status, alerts: Sequence[Alert], leading: Sequence[Alert] = ()) -> Notice:
    """Sort alerts into those that lead, and those that another one speaks for."""
    notice = Notice(status, [])
    for alert in sorted(alerts, key=gravity):
        is_covered = any(_covers(leader, alert) for leader in (*leading, *notice.alerts))
        (notice.related if is_covered else notice.alerts).append(alert)
    return notice


def _announce(
    status: Status, alerts: list[Alert], leading: list[Alert], told: dict[str, Told], now: int
) -> Notice:
    notice = group(status, alerts, leading)
    told |= {alert.alert_id: Told(time=now, leads=True) for alert in notice.alerts}
    told |= {alert.alert_id: Told(time=now, leads=False) for alert in notice.related}
    return notice


def _endings(told: dict[str, Told], firing: list[Alert], ended: list[Alert]) -> list[Notice]:
    resolved, retired = Notice("resolved", []), Notice("retired", [])
    for alert in ended:
        heard = told.pop(alert.alert_id, None)
        if not heard or not heard.leads:
            continue
        left = [other for other in firing if other.alert_id in told and _covers(alert, other)]
        # The trouble is not over while another alert says the same of the same traffic.
        if heir := next((other for other in left if _covers(other, alert)), None):
            told[heir.alert_id].leads = True
            continue
        notice = resolved if alert.state == "resolved" else retired
        notice.alerts.append(alert)
        # Small segments are slower to show a recovery. Any that stay down lead the next reminder.
        notice.related.extend(a for a in left if not a.mending and a not in notice.related)
    return [resolved, retired]


def _covers(leader: Alert, alert: Alert) -> bool:
    if leader.family != alert.family:
        return False
    if leader.severity == "warning" and alert.severity == "critical":
        return False
    scopes = [(None, None), (alert.segment, alert.segment_value), _culprit(alert)]
    return (leader.segment, leader.segment_value) in scopes


def _culprit(alert: Alert) -> tuple[str | None, str | None]:
    diagnosis = alert.diagnosis
    return (diagnosis.segment, diagnosis.segment_value) if diagnosis else (None, None)


def gravity(alert: Alert) -> tuple[object, ...]:
    is_explained_elsewhere = _culprit(alert) != (None, None)
    return (
        alert.severity != "critical",
        alert.kind == "health",
        alert.segment is not None,
        alert.segment is not None and is_explained_elsewhere,
        alert.kind != "below",
        alert.value or 0,
        alert.rule,
    )
