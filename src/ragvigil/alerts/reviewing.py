"""The alert step of a run: weigh what is new, note what changed, and queue the messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from typing import Any

import pyarrow.compute as pc

from ragvigil.alerts.alert import ACTIVE, Alert, moment
from ragvigil.alerts.detect.health import Health, RunFacts
from ragvigil.alerts.detect.quality import FORGET_AFTER, Quality
from ragvigil.alerts.detect.scores import Scores, label_columns, read_scores
from ragvigil.alerts.detect.witnesses import find_witnesses
from ragvigil.alerts.diagnosis import diagnose
from ragvigil.alerts.memory import Memory, dump, load
from ragvigil.alerts.notify.channels import channels_of
from ragvigil.alerts.notify.messages import Origin, fetch_quotes
from ragvigil.alerts.notify.notices import decide, gravity, is_reminder_due
from ragvigil.alerts.notify.outbox import Outbox
from ragvigil.analysis.rules import rules_of
from ragvigil.analysis.segments import Census, is_listed
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace

INCIDENT_STATES = ("firing", "resolved")
"""Of the hours that a review passes through, only these changes are kept."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Review:
    state: dict[str, Any]
    changes: list[dict[str, Any]]
    """New rows of the `alerts` table."""
    active: list[dict[str, Any]]
    """What is firing or suspect now, the gravest first, ready for JSON."""


def review(
    state: dict[str, Any], tables: Tables, facts: RunFacts, settings: Settings, now: datetime
) -> Review:
    """Test every rule on the scores published since `state` was made. It writes nothing."""
    memory, seconds = load(state), int(now.timestamp())
    memory.reviews += 1
    memory.output = output_of(settings) if settings.output or settings.source else tables.output

    history, present = _test_rules(memory, tables, facts, settings, seconds)
    changes = _changes(memory, history, present)
    active = _diagnosed(memory, changes, present, tables, settings, seconds)
    last_change = {alert.alert_id: position for position, alert in enumerate(changes)}
    for alert_id in last_change.keys() & active.keys():
        change = changes[last_change[alert_id]]
        changes[last_change[alert_id]] = replace(change, diagnosis=active[alert_id].diagnosis)

    _queue_messages(memory, changes, active, tables, settings, seconds)
    memory.active = active
    ranked = sorted(active.values(), key=lambda alert: (alert.state != "firing", gravity(alert)))
    return Review(
        state=dump(memory),
        changes=[alert.as_row() for alert in changes],
        active=[alert.as_json() for alert in ranked],
    )


def with_segments(
    state: dict[str, Any], traces: Sequence[Trace], settings: Settings
) -> tuple[dict[str, Any], list[Trace]]:
    """The next state, and the traces with the segments that are followed without being listed."""
    if is_listed(settings):
        return state, list(traces)
    census = Census.model_validate(state.get("census", {}))
    labelled = census.label(traces)
    return state | {"census": census.model_dump()}, labelled


def _test_rules(
    memory: Memory, tables: Tables, facts: RunFacts, settings: Settings, now: int
) -> tuple[list[Alert], dict[str, Alert]]:
    """The incidents that began or ended in the new rows, and where every alert stands now."""
    metrics, rules = settings.selected_metrics, rules_of(settings)
    quality, health = Quality(memory, rules, settings.segments), Health(memory, metrics, now)
    is_recent = pc.field("timestamp") >= moment(max(memory.clock - FORGET_AFTER, 0))
    is_new = pc.field("batch") > memory.batch

    def read(where: pc.Expression) -> Scores | None:
        return read_scores(tables, metrics, label_columns(metrics, settings.segments), where)

    history: list[Alert] = []
    # A rule that was just added catches up on the last week, so that it need not wait for traces.
    added = [rule for rule in rules if rule.key not in memory.rules]
    if added and memory.batch and (seen := read(is_recent & ~is_new)):
        history += quality.test(seen, find_witnesses(seen, {})[0], added, INCIDENT_STATES)
    memory.rules = [rule.key for rule in rules]

    if scores := read(is_recent & is_new):
        memory.batch = int(scores.batch.max())
        witness, memory.sessions = find_witnesses(scores, memory.sessions)
        quality.take_stock(scores)
        history += quality.test(scores, witness, rules, INCIDENT_STATES)
        if settings.alerts.health:
            if quality.has_new_judge:
                health.forget_judge()
            history += health.test_rows(scores, witness)

    present = quality.present()
    if settings.alerts.health:
        history += health.test_run(facts)
        present |= health.present(facts, settings.alerts.quiet_after)
    return history, present


def _changes(memory: Memory, history: list[Alert], present: dict[str, Alert]) -> list[Alert]:
    """The history, and whatever else it takes for each alert's last row to be its present state."""
    changes = list(history)
    recorded = memory.active | {alert.alert_id: alert for alert in history}
    for alert_id in recorded | present:
        last, alert = recorded.get(alert_id), present.get(alert_id)
        was = last.state if last and last.state in ACTIVE else None
        if alert and (alert.state if alert.state in ACTIVE else None) != was:
            changes.append(replace(alert, time=max(alert.time, last.time if last else 0)))
        elif last and was and not alert:
            changes.append(_retired(last, memory.clock))
    return changes


def _retired(alert: Alert, clock: int) -> Alert:
    summary = (
        f"The alert on {alert.rule} is closed, though no recovery was seen: its rule or judge "
        "has changed, or its traces have stopped."
    )
    time = max(alert.time, clock)
    return replace(alert, state="ok", time=time, since=None, summary=summary, diagnosis=None)


def _diagnosed(
    memory: Memory,
    changes: Sequence[Alert],
    present: dict[str, Alert],
    tables: Tables,
    settings: Settings,
    now: int,
) -> dict[str, Alert]:
    """The active alerts. A diagnosis is made when one fires, and made again for a reminder."""
    active = {key: alert for key, alert in present.items() if alert.state in ACTIVE}
    changed = {alert.alert_id for alert in changes}
    reminding = is_reminder_due(memory.told, settings.alerts.remind_after, now)
    stale = []
    for key, alert in active.items():
        if alert.state == "firing" and alert.kind != "health":
            if key in changed or reminding:
                stale.append(alert)
            else:
                active[key] = replace(alert, diagnosis=memory.active[key].diagnosis)
    traffic = {segment: memory.traffic.get(segment, {}) for segment in settings.segments}
    fresh = diagnose(stale, tables, settings.selected_metrics, traffic)
    return active | {alert.alert_id: alert for alert in fresh}


def _queue_messages(
    memory: Memory,
    changes: Sequence[Alert],
    active: dict[str, Alert],
    tables: Tables,
    settings: Settings,
    now: int,
) -> None:
    """People hear how the present differs from the last review, not of all that came between."""
    firing = {key: alert for key, alert in active.items() if alert.state == "firing"}
    was_firing = {key for key, alert in memory.active.items() if alert.state == "firing"}
    begun = [alert for key, alert in firing.items() if key not in was_firing]
    # Of an alert's changes, the first is the one that ended the incident that people knew of.
    first_changes = {alert.alert_id: alert for alert in reversed(changes)}
    ended = [first_changes[key] for key in sorted(was_firing - firing.keys())]

    alerts = settings.alerts
    notices = decide(memory.told, list(firing.values()), ended, alerts.remind_after, now)
    quote = cache(partial(fetch_quotes, tables=tables)) if alerts.include_text else None
    outbox = Outbox(memory, channels_of(alerts), Origin(memory.output, alerts.dashboard_url), now)
    outbox.post(notices, list(firing.values()), [*begun, *ended], quote)
