"""Health rules on what arrives: nothing, far less than usual, or nothing that can be scored."""

from datetime import timedelta
from itertools import pairwise
from statistics import median_low

import numpy as np
import pyarrow.compute as pc

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.conditions import Condition, RunFacts, health_alert
from ragvigil.alerts.memory import Arrivals, Memory
from ragvigil.alerts.wording import clock_time, duration, plural
from ragvigil.analysis.rows import DAY, HOUR, Rows, moment
from ragvigil.settings import Settings
from ragvigil.store.tables import Tables

SILENCE = health_alert("no new traces", severity="critical", family="arrivals")
IGNORED = health_alert("records ignored", severity="critical", family="arrivals")
VOLUME = health_alert("low volume", family="arrivals")

GAPS_UNTIL_SILENT = 1.5
"""Silence may last this many of the source's usual gaps, and at least a day."""
GAPS_WITHIN = 35 * DAY
LEAST_IGNORED = 20
COUNTED_HOURS = 21 * 24
LEAST_DAILY_TRACES = 50


def count_traces(arrivals: Arrivals, rows: Rows, sample: float) -> None:
    """Add rows to the hourly counts, and test the volume of each new day, up to the newest row."""
    known = max(arrivals.hours, default=0)
    hours, counts = np.unique(rows.time // HOUR, return_counts=True)
    for hour, count in zip(hours.tolist(), counts.tolist(), strict=True):
        arrivals.hours[hour] = arrivals.hours.get(hour, 0) + round(count / sample)
    newest = max(arrivals.hours)
    arrivals.hours = {h: n for h, n in arrivals.hours.items() if h > newest - COUNTED_HOURS}
    for end in reversed(range(newest, max(known - 1, min(arrivals.hours)), -24)):
        _test_volume(arrivals, end)


def daily_traces(arrivals: Arrivals, end: int | None = None, hours: int = 24) -> int:
    end = max(arrivals.hours, default=0) if end is None else end
    return sum(arrivals.hours.get(end - n, 0) for n in range(hours))


def arrival_alerts(
    memory: Memory, facts: RunFacts, tables: Tables, settings: Settings, now: int
) -> list[Alert]:
    arrivals = memory.arrivals
    _note_arrival(arrivals, facts, now)
    limit = _quiet_limit(arrivals, tables, settings, now)
    silence, ignored, volume = (Condition(s, memory, now) for s in (SILENCE, IGNORED, VOLUME))
    alerts = [_ignored(ignored, arrivals, facts, limit, now), _volume(volume, arrivals)]
    if limit is not None:
        alerts.append(_silence(silence, arrivals, facts, limit, now))
    return alerts


def accept_level(arrivals: Arrivals, alert: Alert) -> bool:
    """Make the present level the rule's baseline. True if that alone closes the alert."""
    if alert.alert_id == VOLUME.alert_id:
        newest = max(arrivals.hours)
        arrivals.hours = {hour: n for hour, n in arrivals.hours.items() if hour > newest - 24}
        arrivals.usual_volume = 0
    if alert.alert_id == IGNORED.alert_id:
        arrivals.usual_ignored = arrivals.ignored
    return alert.alert_id == VOLUME.alert_id


def _note_arrival(arrivals: Arrivals, facts: RunFacts, now: int) -> None:
    if not (arrivals.last or facts.scheduled):
        # A manual run on an old export does not mean that traces have stopped.
        arrivals.watched_since = now
    if facts.newest_arrival:
        time = int(facts.newest_arrival.timestamp())
        # An object dated in the future would stay the newest, so then only new records count.
        if time <= now or facts.read or facts.ignored:
            arrivals.last = max(arrivals.last, min(time, now))
    if not facts.error:
        arrivals.last = arrivals.last or now
    if facts.new_traces or facts.scored:
        arrivals.last_trace = now


def _quiet_limit(arrivals: Arrivals, tables: Tables, settings: Settings, now: int) -> float | None:
    if (given := settings.alerts.quiet_after) != "auto":
        return given.total_seconds() if isinstance(given, timedelta) else None
    if now - min(arrivals.last, arrivals.last_trace or now) <= DAY:
        return DAY
    modified = pc.field("modified")
    where = (modified >= moment(max(arrivals.last - GAPS_WITHIN, 0))) & (modified <= moment(now))
    found = tables.read("ledger", ["modified"], where)["modified"].unique().to_pylist()
    times = sorted(time.timestamp() for time in found)
    if times and times[-1] - times[0] < DAY / 2:
        return GAPS_UNTIL_SILENT * DAY  # Too little history: assume a daily export.
    gaps = sorted(
        later - earlier for earlier, later in pairwise(times) if later - earlier > HOUR / 6
    )
    # The longest gap may have been an outage.
    return max(DAY, GAPS_UNTIL_SILENT * (gaps[-2] if len(gaps) > 2 else max(gaps, default=0)))


def _silence(rule: Condition, arrivals: Arrivals, facts: RunFacts, limit: float, now: int) -> Alert:
    if facts.error and not facts.newest_arrival:
        return rule.unknown()
    last = arrivals.last or now
    is_fresh = now - max(last, arrivals.watched_since) <= limit
    # A longer limit, as after an upgrade, does not resolve a firing alert.
    if is_fresh and rule.unknown().since != last:
        return rule.is_over("Traces are arriving again.")
    summary = (
        f"No trace has arrived for {duration(now - last)}, since {clock_time(last)}. "
        "Check the application and its exporter."
    )
    return rule.holds(summary, since=last)


def _ignored(
    rule: Condition, arrivals: Arrivals, facts: RunFacts, limit: float | None, now: int
) -> Alert:
    """Many sources always hold some records that are not RAG, so the rule learns how many."""
    traces = max(facts.new_traces, facts.scored)
    has_past = arrivals.usual_ignored is not None
    is_crowded_out = not traces or (has_past and 20 * traces <= facts.ignored)
    if is_crowded_out and facts.ignored > 3 * (arrivals.usual_ignored or 0):
        arrivals.ignored += facts.ignored
    elif traces:
        arrivals.ignored = 0
        arrivals.usual_ignored = max(int(0.99 * (arrivals.usual_ignored or 0)), facts.ignored)
        return rule.is_over("Traces are being scored again.")

    unscored_for = now - (arrivals.last_trace or arrivals.watched_since or now)
    is_overdue = facts.ignored > 0 and unscored_for > (limit or DAY)
    if arrivals.ignored < LEAST_IGNORED and not is_overdue:
        return rule.unknown()
    return rule.holds(
        f"Records are arriving, but {plural(arrivals.ignored or facts.ignored, 'record')} had "
        "nothing to score, as when the retriever's span is missing. `ragvigil inspect` says why."
    )


def _test_volume(arrivals: Arrivals, end: int) -> None:
    count = daily_traces(arrivals, end)
    if arrivals.usual_volume:
        arrivals.usual_volume *= count < arrivals.usual_volume / 3
        return
    days = [
        daily_traces(arrivals, end - 24 * n)
        for n in range(1, 8)
        if end - 24 * n >= min(arrivals.hours)
    ]
    if len(days) < 2:
        return
    # A weekend is compared with the last one. Until there is one, the fall must be twice as deep.
    usual = median_low(days)
    least = min(usual, days[6]) / 10 if len(days) == 7 else usual / 20
    is_coming_back = daily_traces(arrivals, end, hours=2) > max(usual / 100, 3)
    if usual >= LEAST_DAILY_TRACES and count < least and not is_coming_back:
        arrivals.usual_volume, arrivals.low_since = usual, (end - 23) * HOUR


def _volume(rule: Condition, arrivals: Arrivals) -> Alert:
    count = daily_traces(arrivals)
    if not arrivals.usual_volume:
        return rule.is_over(f"Volume is back at {plural(count, 'trace')} a day.")
    summary = (
        f"Volume fell from {plural(arrivals.usual_volume, 'trace')} a day to {count:,}. "
        "Check the application and its exporter."
    )
    return rule.holds(summary, since=arrivals.low_since, value=count)
