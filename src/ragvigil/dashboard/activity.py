"""What the monitor itself did: its runs, its alerts, and what it could not score."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
from cronsim import CronSim

from ragvigil.alerts.alert import ACTIVE
from ragvigil.dashboard import tallies
from ragvigil.store.schemas import SCHEMAS

OUTCOMES = ["scored", "sampled_out", "duplicates", "ignored", "quarantined"]
SPENDING = ["requests", "prompt_tokens", "completion_tokens", "cached_replies", "cost"]
UNSCORED_COLUMNS = ["timestamp", "metric", "status", "reason", "batch"]
QUARANTINE_COLUMNS = ["written_at", "reason", "batch"]

_TEXT, _INT = pa.string(), pa.int64()
WORK = pa.schema(
    dict.fromkeys(["hour", "runs", "failed_runs", *OUTCOMES, *SPENDING], _INT)
    | {"cost": pa.float64()}
)
UNSCORED = pa.schema(
    {"hour": _INT, "metric": _TEXT, "status": _TEXT, "reason": _TEXT, "count": _INT}
)
QUARANTINED = pa.schema({"hour": _INT, "reason": _TEXT, "count": _INT})
RUNS = pa.schema([column for column in SCHEMAS["runs"] if column.name != "settings"])
ALERTS = SCHEMAS["alerts"]

_MOST_REASONS = 20
_LATEST_RUNS = 48
_LATEST_CHANGES = 300
_RUNS_UNTIL_OVERDUE = 3
_LEAST_PATIENCE = timedelta(minutes=30)


def with_work(work: pa.Table, runs: pa.Table) -> pa.Table:
    columns = {name: runs[name] for name in (*OUTCOMES, *SPENDING)} | {
        "hour": tallies.hours_of(runs["finished_at"]),
        "runs": pa.repeat(1, len(runs)),
        "failed_runs": pc.not_equal(runs["status"], "ok"),
    }
    return tallies.added(work, pa.table(columns))


def with_reasons(tally: pa.Table, rows: pa.Table, time_column: str) -> pa.Table:
    """Count rows by reason. Rare reasons are pooled, since some hold a position or a size."""
    rows = rows.append_column("hour", tallies.hours_of(rows[time_column]))
    tally = tallies.added(tally, rows.append_column("count", pa.repeat(1, len(rows))))
    latest = tallies.since(tally, tallies.newest_hour(tally) - tallies.DAY)
    is_common = tallies.among(tally["reason"], [*_commonest(tally), *_commonest(latest)])
    reasons = pc.if_else(is_common, tally["reason"], "Other reasons")
    return tallies.summed(tallies.replaced(tally, "reason", reasons))


def with_runs(kept: pa.Table, runs: pa.Table) -> pa.Table:
    """The latest runs, newest first, and the last good one however long ago it was."""
    rows = pa.concat_tables([kept, runs.cast(kept.schema)]).sort_by([("batch", "descending")])
    last_good = pc.index(rows["status"], "ok").as_py()
    if last_good < _LATEST_RUNS:
        return rows[:_LATEST_RUNS]
    return pa.concat_tables([rows[:_LATEST_RUNS], rows.slice(last_good, 1)])


def last_success(runs: pa.Table) -> datetime | None:
    times: list[datetime] = runs.filter(pc.equal(runs["status"], "ok"))["finished_at"].to_pylist()
    return max(times, default=None)


def overdue_at(success: datetime, schedule: str) -> datetime:
    """When two runs of the schedule have been missed, and the third is due."""
    due = islice(CronSim(schedule, success.astimezone(UTC)), _RUNS_UNTIL_OVERDUE)
    return max([success + _LEAST_PATIENCE, *due])


def with_alerts(kept: pa.Table, changes: pa.Table) -> pa.Table:
    """The last row of each alert, and the latest firings and recoveries, oldest first."""
    rows = pa.concat_tables([kept, changes.cast(kept.schema)])
    rows = rows.sort_by([("batch", "ascending"), ("time", "ascending")])
    is_event = tallies.among(rows["state"], ["firing", "resolved"]).combine_chunks()
    events = pc.indices_nonzero(is_event).to_pylist()[-_LATEST_CHANGES:]
    last_rows = {alert_id: index for index, alert_id in enumerate(rows["alert_id"].to_pylist())}
    return rows.take(sorted({*events, *last_rows.values()}))


def present_alerts(alerts: pa.Table) -> list[dict[str, Any]]:
    """The last row of each alert in the result of `with_alerts`."""
    rows = {row["alert_id"]: row for row in alerts.to_pylist()}.values()
    return [row | {"diagnosis": orjson.loads(row["diagnosis"] or "null")} for row in rows]


def alerting_values(alerts: pa.Table) -> list[tuple[str, str]]:
    """The segment and value of each firing or suspect alert, and those that it blames."""
    present = [row for row in present_alerts(alerts) if row["state"] in ACTIVE]
    places = [*(row["diagnosis"] or row for row in present), *present]
    pairs = [(place.get("segment"), place.get("segment_value")) for place in places]
    return [(segment, value) for segment, value in dict.fromkeys(pairs) if segment and value]


def _commonest(tally: pa.Table) -> list[str]:
    totals = tally.group_by("reason").aggregate([("count", "sum")])
    ranked = totals.sort_by([("count_sum", "descending"), ("reason", "ascending")])
    reasons: list[str] = ranked["reason"][:_MOST_REASONS].to_pylist()
    return reasons
