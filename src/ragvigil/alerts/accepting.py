"""Closing an open incident by hand, with its present level as the new baseline."""

from dataclasses import replace
from datetime import datetime
from math import inf
from typing import Any

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.arrivals import accept_level
from ragvigil.alerts.detect.conditions import cause_of
from ragvigil.alerts.detect.rates import FAILED, UNSCORED
from ragvigil.alerts.detect.scan import EVIDENCE, ROUNDING
from ragvigil.alerts.detect.watch import Watch, detection_of
from ragvigil.alerts.incidents import AlertGroup, is_elsewhere
from ragvigil.alerts.memory import Memory, dump, load
from ragvigil.alerts.notify.channels import channels_of
from ragvigil.alerts.notify.messages import Origin
from ragvigil.alerts.notify.notices import Notice, identified
from ragvigil.alerts.notify.outbox import Outbox
from ragvigil.alerts.reviewing import open_incidents
from ragvigil.alerts.wording import full_name
from ragvigil.analysis.evidence import COUNT, against_level, mean
from ragvigil.analysis.rules import rules_of
from ragvigil.errors import UsageError
from ragvigil.settings import Settings

EVIDENCE_OF_OWN_LEVEL = 3.0


def accept(
    state: dict[str, Any], alert_id: str, settings: Settings, now: datetime
) -> tuple[dict[str, Any], list[Alert]]:
    """The next state, and the alerts of the incident, closed, with its leader first."""
    memory, seconds = load(state), int(now.timestamp())
    entry = _find(memory, alert_id)
    alerts = [alert for alert in (entry.leader, *entry.related) if alert.state == "firing"]
    _take_as_baseline(memory, alerts, settings)

    closed = []
    for alert in alerts:
        summary = (
            f"The alert on {full_name(alert)} was accepted. Its present level is the baseline."
        )
        time = max(seconds, alert.time)
        alert = identified(alert, memory.announced.pop(alert.alert_id))
        closed.append(replace(alert, state="resolved", time=time, summary=summary, diagnosis=None))
        del memory.active[alert.alert_id]
    firing = [alert for alert in memory.active.values() if alert.state == "firing"]
    origin = Origin(memory.output, settings)
    outbox = Outbox(memory, channels_of(settings.alerts), origin, seconds)
    outbox.post([Notice("resolved", closed[:1])], firing, closed, None)
    return dump(memory), closed


def _find(memory: Memory, alert_id: str) -> AlertGroup:
    entries = [entry for entry in open_incidents(memory) if entry.leader.state == "firing"]
    for entry in entries:
        if any(alert.alert_id == alert_id for alert in (entry.leader, *entry.related)):
            return entry
    listed = "; ".join(f"{e.leader.alert_id} ({full_name(e.leader)})" for e in entries[:10])
    remedy = f"These are: {listed}." if entries else "None is, in this `output`."
    raise UsageError(f"No alert with the id {alert_id!r} is firing. {remedy}")


def _take_as_baseline(memory: Memory, alerts: list[Alert], settings: Settings) -> None:
    watches = {w.subject.alert_id: w for w in (*memory.watches.values(), *memory.rates.values())}
    floor, levels = 0, {}
    for alert in alerts:
        if watch := watches.get(alert.alert_id):
            watch.accept()
            floor = floor or watch.floor
            if not alert.segment:
                levels[alert.rule] = float(mean(watch.series.total()))
        elif not accept_level(memory.arrivals, alert):
            memory.accepted[alert.alert_id] = cause_of(alert)
    if not floor:
        return
    memory.floor = max(memory.floor, floor)

    # Other series that shared the fall would find it again once they had the evidence.
    rules = (*rules_of(settings), FAILED.rule, UNSCORED)
    lines = {rule.name: detection_of(rule, EVIDENCE).line for rule in rules}
    leader, scopes = alerts[0], {alert.scope for alert in alerts}
    for watch in watches.values():
        subject = watch.subject
        is_apart = subject.scope not in scopes and is_elsewhere(leader, subject)
        if subject.family == leader.family and not (watch.incident or is_apart):
            level = levels.get(subject.rule) if subject.segment else None
            _accept_if_shared(watch, leader, floor, lines.get(subject.rule), level)


def _accept_if_shared(
    watch: Watch, leader: Alert, floor: int, line: float | None, level: float | None
) -> None:
    """`level` is the one that was accepted for all traffic, under the watch's own rule."""
    onset = leader.since or floor
    before, since = watch.series.total(until=onset), watch.series.total(floor)
    # A segment goes with all traffic until its own scores say otherwise: it may have none yet.
    goes_along = level is not None and against_level(since, level) < EVIDENCE_OF_OWN_LEVEL
    own = mean(since) + ROUNDING if since[COUNT] else inf
    has_fallen = own < mean(before)
    is_past_line = line is not None and own < line
    if goes_along or has_fallen:
        watch.forget_before(floor)
    if goes_along or (is_past_line and (has_fallen or watch.subject.metric == leader.metric)):
        watch.is_accepted, watch.is_suspect = True, False
