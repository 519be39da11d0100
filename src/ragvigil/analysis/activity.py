"""What the monitor itself did: its runs, what became of the records, and what it did not score."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from cronsim import CronSim

from ragvigil.analysis import tallies
from ragvigil.store.schemas import FLOAT, INT, SCHEMAS, TEXT

LEFT_OUT = ["sampled_out", "duplicates", "ignored"]
OUTCOMES = ["scored", *LEFT_OUT, "quarantined"]
"""Counted in `scores`, `left_out` and `quarantine`. Sums of `runs` would miss a run that was
killed, and count a grown file again."""
SPENDING = ["requests", "prompt_tokens", "completion_tokens", "cached_replies", "cost"]

WORK = pa.schema(
    dict.fromkeys(["hour", "runs", "failed_runs", *OUTCOMES, *SPENDING], INT) | {"cost": FLOAT}
)
TRACES = pa.schema({"hour": INT, "count": INT})
UNSCORED = pa.schema({"hour": INT, "metric": TEXT, "status": TEXT, "reason": TEXT, "count": INT})
QUARANTINED = pa.schema({"hour": INT, "reason": TEXT, "count": INT})
RUNS = pa.schema([column for column in SCHEMAS["runs"] if column.name != "settings"])

_MONITOR_MODES = ("manual", "scheduled")
"""A backfill or a rescoring tests no rule, so it says nothing of health."""
_MOST_REASONS = 20
_LATEST_RUNS = 48
_RUNS_UNTIL_OVERDUE = 3
_SHORTEST_WAIT = timedelta(minutes=30)


def work_of(runs: pa.Table) -> pa.Table:
    """Rows of `runs`, for a tally of WORK. Runs older than `left_out` supply their own counts."""
    stands_in = pc.and_(runs["left_out"].is_null(), pc.not_equal(runs["mode"], "rescore"))
    columns = {name: pc.if_else(stands_in, runs[name], 0) for name in LEFT_OUT}
    columns |= {name: runs[name] for name in ("finished_at", *SPENDING)}
    columns["failed_runs"] = pc.not_equal(runs["status"], "ok")
    return tallies.counted(pa.table(columns), "finished_at", "runs")


def work_of_left_out(rows: pa.Table) -> pa.Table:
    counts = {
        name: pc.if_else(pc.equal(rows["reason"], name), rows["records"], 0) for name in LEFT_OUT
    }
    return pa.table({"hour": tallies.hours_of(rows["written_at"]), **counts})


def with_reasons(tally: pa.Table, newest_hour: int, rows: pa.Table) -> pa.Table:
    """Count rows by reason. Rare reasons are pooled, since some hold a position or a size."""
    tally = tallies.added(tally, newest_hour, rows)
    latest = tallies.since(tally, tallies.newest_hour(tally) - tallies.DAY)
    is_common = tallies.among(tally["reason"], [*_commonest(tally), *_commonest(latest)])
    reasons = pc.if_else(is_common, tally["reason"], "Other reasons")
    return tallies.summed(tallies.replaced(tally, "reason", reasons))


def with_runs(kept: pa.Table, runs: pa.Table) -> pa.Table:
    """The latest runs, newest first. The monitor's last run and last good run are always kept."""
    rows = pa.concat_tables([kept, runs.cast(kept.schema)]).sort_by([("batch", "descending")])
    last, last_good = _position_of_last(rows), _position_of_last(rows, "ok")
    positions = sorted({*range(min(len(rows), _LATEST_RUNS)), last, last_good} - {-1})
    rows = rows.take(pa.array(positions, INT))
    is_last = pa.array([position == last for position in positions], pa.bool_())
    return tallies.replaced(rows, "alerts", pc.if_else(is_last, rows["alerts"], None))


def last_run(runs: pa.Table, status: str | None = None) -> dict[str, Any] | None:
    """The monitor's last run in the result of `with_runs`, or its last with this status."""
    position = _position_of_last(runs, status)
    return runs.slice(position, 1).to_pylist()[0] if position >= 0 else None


def last_success(runs: pa.Table) -> datetime | None:
    run = last_run(runs, "ok")
    return run["finished_at"] if run else None


def overdue_at(success: datetime, schedule: str) -> datetime:
    """When two runs of the schedule have been missed, and the third is due."""
    due = islice(CronSim(schedule, success.astimezone(UTC)), _RUNS_UNTIL_OVERDUE)
    return max([success + _SHORTEST_WAIT, *due])


def _position_of_last(runs: pa.Table, status: str | None = None) -> int:
    matches = tallies.among(runs["mode"], _MONITOR_MODES)
    if status:
        matches = pc.and_(matches, pc.equal(runs["status"], status))
    return int(pc.index(matches, True).as_py())


def _commonest(tally: pa.Table) -> list[str]:
    totals = tallies.summed(tally, ["reason"])
    ranked = totals.sort_by([("count", "descending"), ("reason", "ascending")])
    reasons: list[str] = ranked["reason"][:_MOST_REASONS].to_pylist()
    return reasons
