"""The alert step of a run: test what is new, note what changed, and queue the messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from math import inf
from typing import Any

from ragvigil.alerts.alert import ACTIVE, Alert
from ragvigil.alerts.detect.conditions import RunFacts, cause_of
from ragvigil.alerts.detect.detection import Detection
from ragvigil.alerts.detect.recovery import RELAPSE_HOLD
from ragvigil.alerts.explaining import Explainer
from ragvigil.alerts.incidents import AlertGroup, group
from ragvigil.alerts.memory import Memory, dump, load
from ragvigil.alerts.notify.channels import channels_of
from ragvigil.alerts.notify.messages import Origin, fetch_quotes
from ragvigil.alerts.notify.notices import Notice, as_announced, decide
from ragvigil.alerts.notify.outbox import Outbox
from ragvigil.analysis.rows import DAY
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.segments import Census, is_listed
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace

LATE = DAY
"""Rows that are further behind the newest than this are a backfill."""
FIRST_RUN_REPORTS = 7 * DAY
"""Of the past incidents in its history, a first run reports those that ended this recently."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Review:
    state: dict[str, Any]
    changes: list[dict[str, Any]]
    """New rows of the `alerts` table."""
    active: list[dict[str, Any]]
    """One entry for each incident that is firing or suspect, the gravest first, ready for JSON."""


def review(
    state: dict[str, Any], tables: Tables, facts: RunFacts, settings: Settings, now: datetime
) -> Review:
    """Test every rule on the scores published since `state` was made. It writes nothing."""
    memory, seconds = load(state), int(now.timestamp())
    memory.reviews += 1
    memory.output = output_of(settings) if settings.output or settings.source else tables.output
    memory.clock, batch = min(memory.clock, seconds + DAY), memory.batch
    known_until, scores = memory.clock, Scores(tables, settings)

    detection = Detection(memory, scores, settings, seconds)
    history, present = detection.test(facts)
    changes = _changes(memory, history, present)
    past = _past(memory, history, known_until or memory.clock - FIRST_RUN_REPORTS + LATE)

    firing = [alert for alert in present.values() if alert.state == "firing"]
    begun = {alert.alert_id for alert in changes if alert.state == "firing"}
    explainer = Explainer(memory, scores, begun, has_new_rows=memory.batch > batch)
    firing = [detection.redated(a) if a.alert_id in begun else a for a in explainer.explain(firing)]
    past = explainer.explain(past)
    changes = _with_final_figures(changes, [*past, *firing])

    _queue_messages(memory, changes, firing, past, scores, settings, seconds)
    suspect = [alert for alert in present.values() if alert.state == "suspect"]
    memory.active = {alert.alert_id: alert for alert in (*firing, *suspect)}
    return Review(
        state=dump(memory),
        changes=[alert.as_row() for alert in changes],
        active=[entry.as_json() for entry in open_incidents(memory)],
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


def segments_in_force(state: dict[str, Any], settings: Settings) -> list[str]:
    """The listed segments, or else those that were chosen."""
    return settings.segments if is_listed(settings) else state.get("census", {}).get("chosen", [])


def open_incidents(memory: Memory) -> list[AlertGroup]:
    return as_announced(memory.active.values(), memory.announced)


def _changes(memory: Memory, history: list[Alert], present: dict[str, Alert]) -> list[Alert]:
    """The history, and whatever else it takes for each alert's last row to be its present state."""
    changes = list(history)
    recorded = memory.active | {alert.alert_id: alert for alert in history}
    for alert_id in recorded | present:
        last, alert = recorded.get(alert_id), present.get(alert_id)
        was = last.state if last and last.state in ACTIVE else None
        if alert and (alert.state if alert.state in ACTIVE else None) != was:
            changes.append(replace(alert, time=max(alert.time, last.time if last else 0)))
        elif alert and last and was and alert.count is None and cause_of(alert) != cause_of(last):
            changes.append(alert)
        elif last and was and not alert:
            changes.append(_retired(last, memory.clock))
    return changes


def _retired(alert: Alert, clock: int) -> Alert:
    summary = (
        f"The alert on {alert.rule} is closed, though no recovery was seen: its rule has changed, "
        "or its traces have stopped."
    )
    time = max(alert.time, clock)
    return replace(
        alert, state="ok", time=time, since=None, summary=summary, diagnosis=None, incident=alert
    )


def _past(memory: Memory, history: Sequence[Alert], known_until: int) -> list[Alert]:
    """The incidents that began and ended in the new rows. A backfill of earlier days has none."""
    open_before = {
        (alert.alert_id, alert.since) for alert in memory.active.values() if alert.state == "firing"
    }
    over = [alert.incident for alert in history if alert.incident]
    return [
        a for a in over if (a.alert_id, a.since) not in open_before and a.time >= known_until - LATE
    ]


def _with_final_figures(changes: Sequence[Alert], incidents: Sequence[Alert]) -> list[Alert]:
    """Each row that opens an incident gets its diagnosis, and its figures to the end of the run."""
    rows = list(changes)
    for alert in incidents:
        opened = [
            position
            for position, row in enumerate(rows)
            if (row.alert_id, row.state) == (alert.alert_id, "firing")
            if not alert.until or row.since == alert.since
        ]
        if opened:
            rows[opened[-1]] = replace(alert, time=rows[opened[-1]].time)
    return rows


def _ended(memory: Memory, changes: Sequence[Alert], firing: Sequence[Alert]) -> list[Alert]:
    """The changes that ended incidents which people knew of. A quick relapse ends none."""
    endings = {alert.alert_id: alert for alert in reversed(changes) if alert.state != "firing"}
    starts = {alert.alert_id: alert.since or 0 for alert in firing}
    ended = []
    for key, last in memory.active.items():
        alert = endings.get(key)
        if alert and last.state == "firing" and starts.get(key, inf) > alert.time + RELAPSE_HOLD:
            incident = alert.incident and replace(alert.incident, diagnosis=last.diagnosis)
            ended.append(replace(alert, incident=incident))
    return ended


def _queue_messages(
    memory: Memory,
    changes: Sequence[Alert],
    firing: Sequence[Alert],
    past: Sequence[Alert],
    scores: Scores,
    settings: Settings,
    now: int,
) -> None:
    was_firing = {key for key, alert in memory.active.items() if alert.state == "firing"}
    begun = [alert for alert in firing if alert.alert_id not in was_firing]
    ended = _ended(memory, changes, firing)
    alerts = settings.alerts
    notices = decide(memory.announced, firing, ended, alerts.remind_after, now)
    reported_elsewhere = [*firing, *(alert.incident for alert in ended if alert.incident)]
    if entries := group(past, reported_elsewhere)[len(reported_elsewhere) :]:
        notices.insert(0, Notice.of("past", entries))
    quote = cache(partial(fetch_quotes, scores=scores)) if alerts.include_text else None
    outbox = Outbox(memory, channels_of(alerts), Origin(memory.output, settings), now)
    gone = [alert for alert in ended if all(alert.alert_id != a.alert_id for a in firing)]
    outbox.post(notices, firing, [*begun, *gone], quote)
