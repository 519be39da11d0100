"""Sums by time, in buckets that widen with age, so that their number stays small.

A tally is a table of an `hour` (since the epoch), text keys and numeric sums.
"""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

DAY = 24
WEEK = 7 * DAY
FIRST_MONDAY = 4 * DAY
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
    """The tally with each row moved to the start of its bucket, not yet summed."""
    hours = starts = tally["hour"]
    for before, width in tiers(newest_hour):
        index = pc.floor(pc.divide(pc.subtract(hours, FIRST_MONDAY), float(width)))
        start = pc.add(pc.multiply(index.cast(pa.int64()), width), FIRST_MONDAY)
        starts = pc.if_else(pc.less(hours, before), start, starts)
    return replaced(tally, "hour", starts)


def summed(tally: pa.Table) -> pa.Table:
    """One row for each hour and combination of keys."""
    keys = [f.name for f in tally.schema if f.name == "hour" or pa.types.is_string(f.type)]
    sums = [name for name in tally.column_names if name not in keys]
    groups = tally.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in sums])
    return groups.rename_columns(keys + sums).select(tally.column_names)


def added(tally: pa.Table, more: pa.Table) -> pa.Table:
    both = pa.concat_tables([tally, more.select(tally.column_names).cast(tally.schema)])
    return summed(widened(both, newest_hour(both)))


def newest_hour(tally: pa.Table) -> int:
    return pc.max(tally["hour"]).as_py() or 0


def since(tally: pa.Table, hour: int) -> pa.Table:
    return tally.filter(pc.greater_equal(tally["hour"], hour))


def replaced(table: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def among(column: pa.ChunkedArray, values: Iterable[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(list(values), pa.string()))
