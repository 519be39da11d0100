"""The tally of scores: by time, by metric, variant and judge, and by segment."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis import tallies
from ragvigil.analysis.scores import segment_column
from ragvigil.analysis.segments import OTHER, busiest, is_release
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.settings import Settings
from ragvigil.store.schemas import TIME

SERIES = ["metric", "variant", "judge"]
"""Scores are comparable only when all of these are the same."""
ALL_TRAFFIC = ""

TRENDS = pa.schema(
    dict.fromkeys([*SERIES, "segment", "value"], pa.string())
    | dict.fromkeys(["hour", "count", "failing", "flagged"], pa.int64())
    | dict.fromkeys(["total", "squares"], pa.float64())
    | {tallies.EARLIEST: TIME}
)
"""`segment` is ALL_TRAFFIC or a segment's name. `failing` counts the scores that miss their
metric's threshold, and `flagged` the faithfulness scores below 1."""

_RECENT_HOURS = 30 * tallies.DAY
_LEAST_TRACES = 10
_LEAST_MISSED = 10
"""A value is new if, at its later share, this many earlier traces would have had it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Rollout:
    """The first trace of a new model, prompt, index or the like."""

    segment: str
    value: str
    time: datetime


def score_columns(metrics: Iterable[str], segments: Iterable[str]) -> list[str]:
    """The columns of `scores` that `scored` reads. None holds trace text."""
    of_metrics = [f"{metric}{part}" for metric in metrics for part in ("", "_variant", "_judge")]
    of_trace = ["trace_key", "timestamp", "batch", "written_at"]
    names = [*of_trace, *of_metrics, *map(segment_column, segments)]
    return list(dict.fromkeys(names))


def scored(rows: pa.Table, metric: str, segments: Iterable[str]) -> pa.Table:
    """One row for each trace that has a score for this metric."""
    columns = {name: rows[name] for name in ("trace_key", "timestamp", "batch")}
    columns |= {
        "hour": tallies.hours_of(rows["timestamp"]),
        "metric": pa.repeat(metric, len(rows)),
        "variant": rows[f"{metric}_variant"],
        "judge": rows[f"{metric}_judge"],
        "score": rows[metric],
    }
    columns |= {name: rows[name] for name in map(segment_column, segments)}
    return pa.table(columns).filter(pc.is_valid(rows[metric]))


def with_scores(
    trends: pa.Table,
    newest_hour: int,
    scores: Mapping[str, pa.Table],
    segments: list[str],
    settings: Settings,
) -> pa.Table:
    """`trends` and further results of `scored`, by metric."""
    marked = [_with_marks(rows, metric, settings) for metric, rows in scores.items() if len(rows)]
    more = [_tally(rows, segment) for rows in marked for segment in [ALL_TRAFFIC, *segments]]
    trends = tallies.added(trends, newest_hour, *more)
    # A value that has just become busy is kept too, or it could never overtake the others.
    of_month = busiest_values(trends, segments)
    of_day = busiest_values(trends, segments, tallies.DAY)
    return pooled(trends, {name: of_month[name] | of_day[name] for name in segments})


def busiest_values(
    trends: pa.Table,
    segments: Iterable[str],
    hours: int = _RECENT_HOURS,
    keep: Collection[tuple[str, str]] = (),
) -> dict[str, set[str]]:
    """The values to follow in each segment. Those in `keep`, with their segment, come first."""
    is_recent = pc.greater(trends["hour"], tallies.newest_hour(trends) - hours)
    recent = tallies.replaced(trends, "count", pc.if_else(is_recent, trends["count"], 0))
    totals = recent.group_by(["segment", "value"]).aggregate([("count", "sum")]).drop_null()
    values = {}
    for segment in segments:
        rows = totals.filter(pc.equal(totals["segment"], segment)).to_pydict()
        counts = dict(zip(rows["value"], rows["count_sum"], strict=True))
        values[segment] = set(busiest(counts, keep={v for s, v in keep if s == segment}))
    return values


def pooled(trends: pa.Table, followed: Mapping[str, set[str]]) -> pa.Table:
    """`trends` with every value that is not followed counted under OTHER."""
    values = trends["value"]
    for segment, kept in followed.items():
        of_segment = pc.equal(trends["segment"], segment)
        is_other = pc.and_not(of_segment, tallies.among(values, [*kept, OTHER]))
        if pc.any(is_other).as_py():
            values = pc.if_else(is_other, OTHER, values)
    if values.equals(trends["value"]):
        return trends
    return tallies.summed(tallies.replaced(trends, "value", values))


def of_all_traffic(trends: pa.Table) -> pa.Table:
    return trends.filter(pc.equal(trends["segment"], ALL_TRAFFIC))


def rollouts(trends: pa.Table, segments: Iterable[str]) -> Iterator[Rollout]:
    """Of the segments that name a part of the application, each value that began after others."""
    by_metric = tallies.summed(trends, ["metric", "segment", "value", "hour"])
    # A trace counts once for each of its metrics, so the commonest metric stands for the traffic.
    traffic = by_metric.group_by(["segment", "value", "hour"]).aggregate(
        [("count", "max"), (tallies.EARLIEST, "min")]
    )
    traffic = traffic.rename_columns(["segment", "value", "hour", "count", tallies.EARLIEST])
    for segment in filter(is_release, segments):
        rows = traffic.filter(pc.equal(traffic["segment"], segment))
        values = tallies.summed(rows, ["value"]).sort_by(tallies.EARLIEST).to_pylist()
        for value in values:
            if value["value"] == OTHER:
                break  # From here on, a value's first traces may lie among the pooled ones.
            time = value[tallies.EARLIEST]
            of_value = rows.filter(pc.equal(rows["value"], value["value"]))
            before = tallies.total(rows.filter(pc.less(rows[tallies.EARLIEST], time)))
            is_during = pc.less_equal(rows["hour"], tallies.newest_hour(of_value))
            share = value["count"] / (tallies.total(rows.filter(is_during)) - before)
            if value["count"] >= _LEAST_TRACES and share * before >= _LEAST_MISSED:
                yield Rollout(segment=segment, value=value["value"], time=time)


def _with_marks(scores: pa.Table, metric: str, settings: Settings) -> pa.Table:
    score = scores["score"]
    is_worse = pc.greater if settings.scale(metric).lower_is_better else pc.less
    scores = scores.append_column("squares", pc.multiply(score, score))
    scores = scores.append_column("failing", is_worse(score, settings.threshold(metric)))
    return scores.append_column("flagged", pc.and_(pc.less(score, 1), metric == FLAGGED_METRIC))


def _tally(scores: pa.Table, segment: str) -> pa.Table:
    operations = {
        "count": ("score", "count"),
        "total": ("score", "sum"),
        tallies.EARLIEST: ("timestamp", "min"),
    } | {name: (name, "sum") for name in ("failing", "flagged", "squares")}
    keys = ["hour", *SERIES, *([segment_column(segment)] if segment else [])]
    sums = scores.group_by(keys, use_threads=False).aggregate(list(operations.values()))
    sums = sums.rename_columns(["hour", *SERIES, *(["value"] if segment else []), *operations])
    if segment:
        sums = sums.filter(pc.is_valid(sums["value"]))
    return sums.append_column("segment", pa.repeat(segment, len(sums)))
