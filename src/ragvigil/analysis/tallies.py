"""Sums by time, in buckets that widen with age, so that their number stays small.

A tally is a table of an `hour` (since the epoch), text keys and numeric sums. Tallies that are
compared must be widened up to the same hour, so that their buckets match.
"""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

DAY = 24
WEEK = 7 * DAY
FIRST_MONDAY = 4 * DAY
EARLIEST = "earliest"
"""A column of this name keeps its least value, where the others are summed."""

_WIDTH_AFTER_AGE = {3 * DAY: 6, 8 * DAY: DAY, 92 * DAY: WEEK}
_MICROSECONDS_IN_HOUR = 3_600_000_000.0


def hours_of(times: pa.ChunkedArray) -> pa.ChunkedArray:
    microseconds = times.cast(pa.int64()).cast(pa.float64(), safe=False)
    return pc.floor(pc.divide(microseconds, _MICROSECONDS_IN_HOUR)).cast(pa.int64())


def tiers(newest_hour: int) -> list[tuple[int, int]]:
    """Pairs of (hour, width), newest first: buckets before that hour are at least that wide."""
    return [
        (newest_hour - age - (newest_hour - age - FIRST_MONDAY) % width, width)
        for age, width in _WIDTH_AFTER_AGE.items()
    ]


def widened(tally: pa.Table, newest_hour: int) -> pa.Table:
    """The tally in the buckets that its rows have at this age."""
    hours = starts = tally["hour"]
    for before, width in tiers(newest_hour):
        index = pc.floor(pc.divide(pc.subtract(hours, FIRST_MONDAY), float(width)))
        start = pc.add(pc.multiply(index.cast(pa.int64()), width), FIRST_MONDAY)
        starts = pc.if_else(pc.less(hours, before), start, starts)
    return summed(replaced(tally, "hour", starts)).sort_by("hour")


def summed(tally: pa.Table, keys: Iterable[str] | None = None) -> pa.Table:
    """One row for each combination of `keys`, which are by default the hour and all text."""
    every_key = [f.name for f in tally.schema if f.name == "hour" or pa.types.is_string(f.type)]
    keys = every_key if keys is None else list(keys)
    sums = [name for name in tally.column_names if name not in every_key]
    operations = [(name, "min" if name == EARLIEST else "sum") for name in sums]
    groups = tally.group_by(keys, use_threads=False).aggregate(operations)
    kept = [name for name in tally.column_names if name in keys or name in sums]
    return groups.rename_columns(keys + sums).select(kept)


def added(tally: pa.Table, newest_hour: int, *more: pa.Table) -> pa.Table:
    """The tally with further rows. A column that they lack is null in them."""
    parts = [tally]
    for rows in more:
        known = [column for column in tally.schema if column.name in rows.column_names]
        parts.append(rows.select([column.name for column in known]).cast(pa.schema(known)))
    return widened(pa.concat_tables(parts, promote_options="default"), newest_hour)


def counted(rows: pa.Table, time_column: str, name: str = "count") -> pa.Table:
    """The rows, each with its hour and a count of one."""
    rows = rows.append_column("hour", hours_of(rows[time_column]))
    return rows.append_column(name, pa.repeat(1, len(rows)))


def total(tally: pa.Table, name: str = "count") -> int:
    return pc.sum(tally[name]).as_py() or 0


def newest_hour(tally: pa.Table) -> int:
    return pc.max(tally["hour"]).as_py() or 0


def since(tally: pa.Table, hour: int) -> pa.Table:
    return tally.filter(pc.greater_equal(tally["hour"], hour))


def replaced(table: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def among(column: pa.ChunkedArray, values: Iterable[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(list(values), pa.string()))
