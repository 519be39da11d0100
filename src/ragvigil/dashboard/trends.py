"""The tally of scores: by time, by metric, variant and judge, and by segment."""

from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis.scores import segment_column
from ragvigil.analysis.segments import OTHER, busiest
from ragvigil.dashboard import tallies

SERIES = ["metric", "variant", "judge"]
"""Scores are comparable only when all of these are the same."""
ALL_TRAFFIC = ""

TRENDS = pa.schema(
    dict.fromkeys([*SERIES, "segment", "value"], pa.string())
    | dict.fromkeys(["hour", "count", "low"], pa.int64())
    | dict.fromkeys(["total", "squares"], pa.float64())
)
"""`segment` is ALL_TRAFFIC or a segment's name; `low` counts scores below `score_threshold`."""

_RECENT_HOURS = 30 * tallies.DAY


def score_columns(metrics: Iterable[str], segments: Iterable[str]) -> list[str]:
    """The columns of `scores` that `scored` reads. None holds trace text."""
    of_metrics = [f"{metric}{part}" for metric in metrics for part in ("", "_variant", "_judge")]
    names = ["trace_key", "timestamp", "batch", *of_metrics, *map(segment_column, segments)]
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
    trends: pa.Table, scores: Iterable[pa.Table], segments: list[str], threshold: float
) -> pa.Table:
    """`trends` and further results of `scored`, one for each metric."""
    more = [
        _tally(of_metric, segment, threshold)
        for of_metric in scores
        for segment in [ALL_TRAFFIC, *segments]
    ]
    trends = tallies.added(trends, pa.concat_tables([TRENDS.empty_table(), *more]))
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


def _tally(scores: pa.Table, segment: str, threshold: float) -> pa.Table:
    score = scores["score"]
    rows = scores.append_column("squares", pc.multiply(score, score))
    rows = rows.append_column("low", pc.less(score, threshold))
    keys = ["hour", *SERIES, *([segment_column(segment)] if segment else [])]
    sums = rows.group_by(keys, use_threads=False).aggregate(
        [("score", "count"), ("low", "sum"), ("score", "sum"), ("squares", "sum")]
    )
    if segment:
        sums = sums.filter(pc.is_valid(sums[segment_column(segment)]))
    columns = {name: sums[name] for name in ("hour", *SERIES)} | {
        "segment": pa.repeat(segment, len(sums)),
        "value": sums[segment_column(segment)] if segment else pa.nulls(len(sums)),
        "count": sums["score_count"],
        "low": sums["low_sum"],
        "total": sums["score_sum"],
        "squares": sums["squares_sum"],
    }
    return pa.table(columns).select(TRENDS.names).cast(TRENDS)
