"""Which low scores the page shows. The shortlist names traces and holds none of their text."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis import tallies
from ragvigil.analysis.scores import segment_column
from ragvigil.analysis.tallies import DAY
from ragvigil.analysis.trends import SERIES
from ragvigil.store.schemas import TIME

MOST_EXAMPLES = 200
_PER_PERIOD = 8
_PER_VALUE = 3
_PERIODS = (DAY, 7 * DAY, 30 * DAY)
_WORST_FIRST = [("score", "ascending"), ("timestamp", "descending"), ("trace_key", "ascending")]


def empty(segments: Iterable[str]) -> pa.Table:
    columns = {"trace_key": pa.string(), "timestamp": TIME, "batch": pa.int64()}
    columns |= {"hour": pa.int64()} | dict.fromkeys(SERIES, pa.string())
    columns |= {"score": pa.float64()} | dict.fromkeys(map(segment_column, segments), pa.string())
    return pa.schema(columns).empty_table()


def newer_than(rows: pa.Table, time: datetime | None) -> pa.Table:
    return rows if time is None else rows.filter(pc.greater(rows["timestamp"], time))


def with_scores(
    shortlist: pa.Table,
    scores: Iterable[pa.Table],
    followed: Mapping[str, set[str]],
    newest_hour: int,
) -> pa.Table:
    """The worst of all time, of each recent day, and of each followed value on each recent day.

    Keeping them by day leaves the next worst at hand when a period moves on.
    """
    flawed = [rows.filter(pc.less(rows["score"], 1)).cast(shortlist.schema) for rows in scores]
    rows = _ranked(pa.concat_tables([shortlist, *flawed]))
    month = tallies.since(rows, newest_hour - 31 * DAY)
    week = tallies.since(month, newest_hour - 8 * DAY)
    kept = [_first(rows, [], _PER_PERIOD), _first(month, ["day"], _PER_PERIOD)]
    for segment, values in followed.items():
        column = segment_column(segment)
        of_values = week.filter(tallies.among(week[column], values))
        kept.append(_first(of_values, ["day", column], _PER_VALUE))
    return rows.take(pc.unique(pa.chunked_array(kept))).select(shortlist.column_names)


def chosen(
    shortlist: pa.Table,
    segments: Iterable[str],
    alerting: Iterable[tuple[str, str]],
    newest_hour: int,
) -> list[dict[str, Any]]:
    """The rows to show, the most telling first. `alerting` holds pairs of segment and value."""
    rows = _ranked(shortlist)
    groups = pa.chunked_array(_by_priority(rows, list(segments), alerting, newest_hour))
    picked: list[dict[str, Any]] = rows.take(pc.unique(groups)[:MOST_EXAMPLES]).to_pylist()
    return picked


def _by_priority(
    rows: pa.Table, segments: list[str], alerting: Iterable[tuple[str, str]], newest_hour: int
) -> Iterator[pa.Array]:
    day, week, month = (tallies.since(rows, newest_hour - hours + 1) for hours in _PERIODS)
    yield _first(day, [], _PER_PERIOD)
    for segment, value in alerting:
        if segment in segments:
            yield _first(day.filter(pc.equal(day[segment_column(segment)], value)), [], _PER_VALUE)
    for period in (week, month, rows):
        yield _first(period, [], _PER_PERIOD)
    for count in range(1, _PER_VALUE + 1):
        for segment in segments:
            yield _first(week, [segment_column(segment)], count).sort()


def _ranked(rows: pa.Table) -> pa.Table:
    rows = rows.sort_by(_WORST_FIRST)
    rows = rows.append_column("day", pc.divide(rows["hour"], DAY))
    return rows.append_column("rank", pa.arange(0, len(rows)))


def _first(ranked: pa.Table, keys: list[str], count: int) -> pa.Array:
    """The ranks of the first rows of each series and group."""
    groups = ranked.group_by([*SERIES, *keys], use_threads=False).aggregate([("rank", "list")])
    return pc.list_slice(groups["rank_list"], 0, count).combine_chunks().flatten()
