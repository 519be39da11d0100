"""Deciding what people are told. One incident makes one message, however many alerts it raises."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal, Self

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.incidents import AlertGroup, covers, group, priority
from ragvigil.alerts.memory import Announcement
from ragvigil.analysis.rows import DAY
from ragvigil.trace import digest

NoticeStatus = Literal["firing", "reminder", "resolved", "retired", "past", "test"]
Interval = timedelta | Literal["auto"] | None
Announced = dict[str, Announcement]


@dataclass(frozen=True, slots=True, eq=False)
class Notice:
    """What one message says, before it is worded for a channel."""

    status: NoticeStatus
    alerts: list[Alert]
    """Those that lead an incident, the gravest first."""
    related: list[Alert] = field(default_factory=list)
    """Other alerts of the same incidents."""

    @classmethod
    def of(cls, status: NoticeStatus, entries: Sequence[AlertGroup]) -> Self:
        related = [alert for entry in entries for alert in entry.related]
        return cls(status, [entry.leader for entry in entries], related)


def decide(
    announced: Announced,
    firing: Sequence[Alert],
    ended: Sequence[Alert],
    remind_after: Interval,
    now: int,
) -> list[Notice]:
    """The notices that are due, given what is firing and what has just ended."""
    notices = _endings(announced, sorted(firing, key=priority), sorted(ended, key=priority))
    known = [alert for alert in firing if alert.alert_id in announced]
    new = [alert for alert in firing if alert.alert_id not in announced]

    entries = group(new, known)[len(known) :]
    announced |= {alert.alert_id: Announcement(time=now, leads=False) for alert in new}
    notices.append(_announce("firing", entries, announced, now))
    # One reminder covers all that is firing, so that they do not come one by one.
    is_due = any(_is_due(alert, announced[alert.alert_id], remind_after, now) for alert in known)
    if is_due or _has_got_worse(known, announced):
        notices.append(_announce("reminder", as_announced(known, announced), announced, now))
    return [notice for notice in notices if notice.alerts]


def as_announced(alerts: Collection[Alert], announced: Announced) -> list[AlertGroup]:
    """The incidents among the alerts. Each keeps the leader that people have heard of."""
    leads = {key for key, announcement in announced.items() if announcement.leads}
    leaders = [alert for alert in alerts if alert.alert_id in leads]
    entries = group([alert for alert in alerts if alert.alert_id not in leads], leaders)
    return sorted(entries, key=lambda entry: priority(entry.leader))


def all_firing(firing: Collection[Alert], announced: Announced, now: int) -> Notice:
    """All firing incidents, for a new channel, under the ids that their recoveries will use."""
    return _led(Notice.of("firing", as_announced(firing, announced)), announced, now)


def _announce(
    status: NoticeStatus, entries: Sequence[AlertGroup], announced: Announced, now: int
) -> Notice:
    notice = Notice.of(status, entries)
    for alert in (*notice.alerts, *notice.related):
        announcement = announced[alert.alert_id]
        announcement.time, announcement.worse_since = now, alert.worse_since
        announcement.reminders += status == "reminder"
    return _led(notice, announced, now)


def _led(notice: Notice, announced: Announced, now: int) -> Notice:
    """Each alert that heads a message leads an incident from then on, so its end is announced."""
    inherited = {told.predecessor.alert_id for told in announced.values() if told.predecessor}
    for alert in notice.alerts:
        announcement = announced[alert.alert_id]
        if alert.alert_id in inherited and not announcement.leads:
            announcement.incident_id = digest(alert.alert_id, now)[:16]
        announcement.leads = True
    return replace(notice, alerts=[identified(a, announced[a.alert_id]) for a in notice.alerts])


def identified(alert: Alert, announcement: Announcement) -> Alert:
    first = announcement.predecessor or alert
    return replace(alert, incident_id=announcement.incident_id or first.alert_id)


def _has_got_worse(known: Sequence[Alert], announced: Announced) -> bool:
    """Several rules may find the same further fall, hours apart."""
    told = max((announcement.worse_since or 0 for announcement in announced.values()), default=0)
    return any((alert.worse_since or 0) > told + DAY / 2 for alert in known)


def _is_due(alert: Alert, announcement: Announcement, interval: Interval, now: int) -> bool:
    if interval != "auto":
        return (
            isinstance(interval, timedelta) and now - announcement.time >= interval.total_seconds()
        )
    # A warning that nobody acts on is repeated after 1, 2 and 4 days, and then weekly.
    days = 1 if alert.severity == "critical" else min(1 << announcement.reminders, 7)
    return now - announcement.time >= days * DAY


def _endings(announced: Announced, firing: list[Alert], ended: list[Alert]) -> list[Notice]:
    resolved, retired = Notice("resolved", []), Notice("retired", [])
    for alert in ended:
        announcement = announced.pop(alert.alert_id, None)
        if not announcement or not announcement.leads:
            continue
        incident = alert.incident or alert
        # An alert that leads an incident of its own cannot carry on this one too.
        followers = {key for key, told in announced.items() if not told.leads}
        left = [
            other for other in firing if other.alert_id in followers and covers(incident, other)
        ]
        # The incident is not over while another alert says the same of the same traffic.
        if successor := next((other for other in left if covers(other, incident)), None):
            heir = announced[successor.alert_id]
            heir.leads, heir.incident_id = True, announcement.incident_id
            heir.predecessor = announcement.predecessor or replace(alert, incident=None)
            continue
        notice = resolved if alert.state == "resolved" else retired
        # Announce the end under the same alert that announced the start.
        first = announcement.predecessor or alert
        notice.alerts.append(
            identified(first if first.state == alert.state else alert, announcement)
        )
        notice.related.extend(other for other in left if other not in notice.related)
    return [resolved, retired]
