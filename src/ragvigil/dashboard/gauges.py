"""The figures behind `/metrics`. A run stores them, so that a scrape reads one small file."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.alerts import lines
from ragvigil.dashboard import activity, tallies, trends
from ragvigil.dashboard.rollup import Rollup
from ragvigil.settings.root import Settings
from ragvigil.statistics import mean_interval

Sample = tuple[str, dict[str, str], float]
"""A name that exposition.py describes, its labels and its value."""

_STATES = ("ok", "suspect", "firing", "resolved")
# A sum of floats shifts with its order, and Prometheus takes any fall in a counter for a reset.
_DECIMALS = 6
_PLACE = [*trends.SERIES, "segment", "segment_value"]


def gauges(rollup: Rollup, settings: Settings) -> list[Sample]:
    return [
        *_recent_scores(rollup.followed_trends(settings.segments)),
        *_lines(settings),
        *_score_totals(rollup),
        *_alert_states(rollup.alerts),
        *_work(rollup.work),
        *_liveness(rollup, settings),
    ]


def _recent_scores(tally: pa.Table) -> Iterator[Sample]:
    day = tallies.since(tally, tallies.newest_hour(tally) - tallies.DAY + 1)
    day = day.rename_columns({"value": "segment_value"})
    for labels, (count, low, total, squares) in _sums(
        day, _PLACE, ["count", "low", "total", "squares"]
    ):
        lower, upper = mean_interval(count, total, squares)
        yield "score_mean", labels, total / count
        yield "score_lower", labels, lower
        yield "score_upper", labels, upper
        yield "score_traces", labels, count
        yield "score_pass_ratio", labels, 1 - low / count


def _lines(settings: Settings) -> Iterator[Sample]:
    for line in lines(settings):
        labels = {"rule": line.rule, "metric": line.metric, "statistic": line.statistic}
        yield "score_line", labels | {"segment": line.segment or ""}, line.line


def _score_totals(rollup: Rollup) -> Iterator[Sample]:
    all_traffic = rollup.trends.filter(pc.equal(rollup.trends["segment"], trends.ALL_TRAFFIC))
    for labels, (count, total) in _sums(all_traffic, trends.SERIES, ["count", "total"]):
        yield "scores_total", labels, count
        yield "score_points_total", labels, round(total, _DECIMALS)
    for labels, (count,) in _sums(rollup.unscored, ["metric", "status"], ["count"]):
        yield "unscored_total", labels, count


def _alert_states(alerts: pa.Table) -> Iterator[Sample]:
    names = ["rule", "kind", "severity", *_PLACE]
    # A rule whose line was moved has a new id and the same labels, so the later one wins.
    present = sorted(activity.present_alerts(alerts), key=lambda row: row["batch"])
    states = {tuple(row[name] or "" for name in names): row["state"] for row in present}
    for values, present_state in states.items():
        labels = dict(zip(names, values, strict=True))
        for state in _STATES:
            yield "alert_state", labels | {"state": state}, int(state == present_state)


def _work(work: pa.Table) -> Iterator[Sample]:
    total = {name: pc.sum(work[name]).as_py() or 0 for name in work.column_names}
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
    if rollup.runs:
        yield "pending_traces", {}, rollup.runs["pending"][0].as_py() or 0
    if rollup.newest_trace is not None:
        yield "newest_trace_timestamp_seconds", {}, rollup.newest_trace


def _sums(
    tally: pa.Table, keys: list[str], columns: list[str]
) -> Iterator[tuple[dict[str, str], list[float]]]:
    for row in tally.group_by(keys).aggregate([(name, "sum") for name in columns]).to_pylist():
        yield {key: row[key] or "" for key in keys}, [row[f"{name}_sum"] for name in columns]
