"""The figures behind `/metrics`. A run stores them, so that a scrape reads one small file."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pyarrow as pa

from ragvigil.analysis import activity, incidents, tallies, trends
from ragvigil.analysis.health import health_now_and_later
from ragvigil.analysis.rollup import Rollup
from ragvigil.analysis.rules import lines
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.settings.root import Settings
from ragvigil.statistics import Flagged, mean_interval

Sample = tuple[str, dict[str, str], float]
"""A name that exposition.py describes, its labels and its value."""

HEALTH_FROM = "health_from"
"""A sample of this name is a status, with the time from which it holds."""

_STATES = ("ok", "suspect", "firing", "resolved")
# A sum of floats shifts with its order, and Prometheus takes any fall in a counter for a reset.
_DECIMALS = 6
_PLACE = ["segment", "segment_value"]


def gauges(rollup: Rollup, settings: Settings, now: datetime) -> list[Sample]:
    day = rollup.latest(rollup.followed_trends()).rename_columns({"value": "segment_value"})
    return [
        *_recent_flagged(day),
        *_recent_scores(day, settings),
        *_lines(settings),
        *_score_totals(rollup),
        *_health(rollup, settings, now),
        *_alert_states(rollup.alerts),
        *_work(rollup.work),
        *_liveness(rollup, settings),
    ]


def _recent_flagged(day: pa.Table) -> Iterator[Sample]:
    for labels, sums in _sums(_of_flagged_metric(day), ["judge", *_PLACE]):
        flagged = Flagged.of(sums["flagged"], sums["count"], labels["judge"])
        yield "flagged_ratio", labels, flagged.share
        yield "flagged_lower", labels, flagged.interval[0]
        yield "flagged_upper", labels, flagged.interval[1]


def _recent_scores(day: pa.Table, settings: Settings) -> Iterator[Sample]:
    for labels, sums in _sums(day, [*trends.SERIES, *_PLACE]):
        count, scale = sums["count"], settings.scale(labels["metric"])
        lower, upper = mean_interval(count, sums["total"], sums["squares"], scale)
        yield "score_mean", labels, sums["total"] / count
        yield "score_lower", labels, lower
        yield "score_upper", labels, upper
        yield "score_quality", labels, scale.quality(sums["total"] / count)
        yield "score_traces", labels, count
        yield "score_pass_ratio", labels, 1 - sums["failing"] / count


def _lines(settings: Settings) -> Iterator[Sample]:
    for line in lines(settings):
        labels = {name: getattr(line, name) for name in ("rule", "metric", "statistic", "kind")}
        yield "score_line", labels | {"segment": line.segment or ""}, line.line


def _score_totals(rollup: Rollup) -> Iterator[Sample]:
    all_traffic = trends.of_all_traffic(rollup.trends)
    for labels, sums in _sums(all_traffic, trends.SERIES):
        yield "scores_total", labels, sums["count"]
        yield "score_points_total", labels, round(sums["total"], _DECIMALS)
    for labels, sums in _sums(_of_flagged_metric(all_traffic), trends.SERIES):
        yield "flagged_total", labels, sums["flagged"]
    for labels, sums in _sums(rollup.unscored, ["metric", "status"]):
        yield "unscored_total", labels, sums["count"]


def _health(rollup: Rollup, settings: Settings, now: datetime) -> Iterator[Sample]:
    for health in health_now_and_later(rollup, settings, now):
        starts = health.starts.timestamp() if health.starts else 0
        yield HEALTH_FROM, {"status": health.status}, starts
    states = [entry["state"] for entry in incidents.open_incidents(rollup.alerts, rollup.runs)]
    for state in incidents.OPEN:
        yield "incidents", {"state": state}, states.count(state)


def _alert_states(alerts: pa.Table) -> Iterator[Sample]:
    names = ["rule", "kind", "severity", "statistic", *trends.SERIES, *_PLACE]
    # A rule whose line was moved has a new id and the same labels, so the later one wins.
    present = sorted(incidents.present_alerts(alerts), key=lambda row: row["batch"])
    states = {tuple(row[name] or "" for name in names): row["state"] for row in present}
    for values, present_state in states.items():
        labels = dict(zip(names, values, strict=True))
        for state in _STATES:
            yield "alert_state", labels | {"state": state}, int(state == present_state)


def _work(work: pa.Table) -> Iterator[Sample]:
    total = {name: tallies.total(work, name) for name in work.column_names}
    yield "runs_total", {"status": "ok"}, total["runs"] - total["failed_runs"]
    yield "runs_total", {"status": "failed"}, total["failed_runs"]
    for outcome in activity.OUTCOMES:
        yield "traces_total", {"outcome": outcome}, total[outcome]
    yield "judge_requests_total", {}, total["requests"]
    yield "judge_tokens_total", {"kind": "prompt"}, total["prompt_tokens"]
    yield "judge_tokens_total", {"kind": "completion"}, total["completion_tokens"]
    yield "judge_cost_total", {}, round(total["cost"], _DECIMALS)


def _liveness(rollup: Rollup, settings: Settings) -> Iterator[Sample]:
    success = activity.last_success(rollup.runs)
    yield "last_success_timestamp_seconds", {}, success.timestamp() if success else 0
    if success:
        overdue = activity.overdue_at(success, settings.schedule)
        yield "overdue_timestamp_seconds", {}, overdue.timestamp()
    if run := activity.last_run(rollup.runs):
        yield "pending_traces", {}, run["pending"] or 0
        yield "unread_objects", {}, run["objects_left"] or 0
    if rollup.newest_trace is not None:
        yield "newest_trace_timestamp_seconds", {}, rollup.newest_trace


def _of_flagged_metric(tally: pa.Table) -> pa.Table:
    return tally.filter(tallies.among(tally["metric"], [FLAGGED_METRIC]))


def _sums(tally: pa.Table, keys: list[str]) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    for row in tallies.summed(tally, keys).to_pylist():
        yield {key: row[key] or "" for key in keys}, row
