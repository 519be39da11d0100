"""Grouping alerts into incidents. One regression trips many rules, on many segments."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ragvigil.alerts.alert import ALL_TRAFFIC, Alert, Scope
from ragvigil.analysis.rows import DAY

SAME_ONSET = DAY
SHALLOW = 0.25
MOST_RELATED = 20
_OF_RELATED = ("alert_id", "rule", "state", "metric", "segment", "segment_value", "summary")


@dataclass(frozen=True, slots=True)
class AlertGroup:
    """One incident: the alert that leads it, and the others."""

    leader: Alert
    related: list[Alert] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        related = [
            {name: getattr(alert, name) for name in _OF_RELATED}
            for alert in self.related[:MOST_RELATED]
        ]
        ids = [alert.alert_id for alert in self.related]
        return self.leader.as_json() | {"related": related, "related_ids": ids}


def group(alerts: Iterable[Alert], leaders: Sequence[Alert] = ()) -> list[AlertGroup]:
    """The incidents, gravest first, after those of `leaders`."""
    entries = [AlertGroup(leader) for leader in leaders]
    for alert in sorted(alerts, key=priority):
        # An alert may share only its segment with the leader, and its metric with another member.
        home = next((entry for entry in entries if covers(entry.leader, alert)), None)
        home = home or next((e for e in entries if any(covers(r, alert) for r in e.related)), None)
        if home:
            home.related.append(alert)
        else:
            entries.append(AlertGroup(alert))
    return entries


def covers(leader: Alert, alert: Alert) -> bool:
    """Whether `alert` belongs to the incident of `leader`, and is no more severe."""
    if leader.family != alert.family or (leader.state, alert.state) == ("suspect", "firing"):
        return False
    if (leader.severity, alert.severity) == ("warning", "critical") and alert.state == "firing":
        return False
    return _same_traffic(leader, alert) and _same_time(leader, alert)


def is_elsewhere(leader: Alert, alert: Alert) -> bool:
    """A fall that lies in one tenant says nothing of another."""
    (segment, value), (other, its_value) = _place(leader), _place(alert)
    return segment == other and value != its_value and not _is_release(leader)


def priority(alert: Alert) -> tuple[object, ...]:
    """A sort key: the most severe and most general alert comes first."""
    return (
        alert.state != "firing",
        alert.severity != "critical",
        alert.segment is not None,
        alert.segment is not None and alert.diagnosed_scope not in (ALL_TRAFFIC, alert.scope),
        alert.statistic != "flagged",
        alert.family.startswith("health"),
        # Refusals and empty retrievals say more than the scores that they lower.
        alert.kind != "health",
        _has_fixed_line(alert) == (alert.statistic == "flagged"),
        -_depth(alert),
        alert.rule,
    )


def _same_traffic(leader: Alert, alert: Alert) -> bool:
    if leader.segment is not None:
        return leader.scope in (alert.scope, alert.diagnosed_scope)
    return not is_elsewhere(leader, alert)


def _same_time(leader: Alert, alert: Alert) -> bool:
    # A yes-or-no rule has no onset to go by: a backlog shows days after the outage that causes it.
    is_yes_or_no = leader.family.startswith("health") and alert.statistic != "share"
    if is_yes_or_no or alert.state == "suspect":
        return True
    start, other = leader.since or leader.time, alert.since or alert.time
    for first, then in ((leader, other), (alert, start)):
        if first.until and first.until < then - SAME_ONSET / 4:
            return False
    if min(abs(start - other), abs((leader.worse_since or start) - other)) <= SAME_ONSET:
        return True
    if "health" in (leader.kind, alert.kind) or leader.metric != alert.metric:
        return False
    return other < start or not _is_a_second_fall(leader, alert)


def _is_a_second_fall(leader: Alert, later: Alert) -> bool:
    """Small segments and slow slides are dated roughly, so a later start alone proves nothing."""
    if later.segment:
        return _depth(later) >= 2 * SHALLOW and _depth(leader) < SHALLOW
    # A rule with a baseline notices by itself when its incident gets worse. A fixed line does not.
    return _has_fixed_line(leader) or _has_fixed_line(later)


def _depth(alert: Alert) -> float:
    usual = alert.line if alert.baseline is None else alert.baseline
    return abs((alert.value or 0) - (usual or 0))


def _has_fixed_line(alert: Alert) -> bool:
    return alert.kind in ("below", "above")


def _place(alert: Alert) -> Scope:
    return alert.scope if alert.segment else alert.diagnosed_scope


def _is_release(alert: Alert) -> bool:
    return bool(alert.diagnosis and alert.diagnosis.changes)
