"""Closing an open incident by hand, with its present level as the new baseline."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.arrivals import accept_level
from ragvigil.alerts.detect.conditions import cause_of
from ragvigil.alerts.incidents import AlertGroup
from ragvigil.alerts.memory import Memory, dump, load
from ragvigil.alerts.notify.channels import channels_of
from ragvigil.alerts.notify.messages import Origin
from ragvigil.alerts.notify.notices import Notice, identified
from ragvigil.alerts.notify.outbox import Outbox
from ragvigil.alerts.reviewing import open_incidents
from ragvigil.alerts.wording import full_name
from ragvigil.errors import UsageError
from ragvigil.settings import Settings


def accept(
    state: dict[str, Any], alert_id: str, settings: Settings, now: datetime
) -> tuple[dict[str, Any], list[Alert]]:
    """The next state, and the alerts of the incident, closed, with its leader first."""
    memory, seconds = load(state), int(now.timestamp())
    entry = _find(memory, alert_id)
    alerts = [alert for alert in (entry.leader, *entry.related) if alert.state == "firing"]
    _take_as_baseline(memory, alerts)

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


def _take_as_baseline(memory: Memory, alerts: list[Alert]) -> None:
    watches = {w.subject.alert_id: w for w in (*memory.watches.values(), *memory.rates.values())}
    floor = 0
    for alert in alerts:
        if watch := watches.get(alert.alert_id):
            watch.accept()
            floor = floor or watch.floor
        elif not accept_level(memory.arrivals, alert):
            memory.accepted[alert.alert_id] = cause_of(alert)
    # Other series have fallen too, and would find the same incident once they had the evidence.
    for watch in watches.values():
        if floor and watch.subject.family == alerts[0].family and not watch.incident:
            watch.forget_before(floor)
            watch.is_accepted |= any(watch.subject.metric == alert.metric for alert in alerts)
    memory.floor = max(memory.floor, floor)
