"""The open and the past incidents, as the tables record them.

`alerts` has a row for each change of an alert's state: it says what is open, with the summary of
that moment. The last row of `runs` has the same alerts with current summaries, as incidents.
"""

from collections.abc import Iterator
from datetime import datetime

import orjson
import pyarrow as pa

from ragvigil.analysis import activity
from ragvigil.store.rows import Row
from ragvigil.store.schemas import INT, SCHEMAS

ALERTS = SCHEMAS["alerts"]
OPEN = ("firing", "suspect")

_ANSWER_RATES = ("refusals", "empty retrievals")
_MOST_FIRINGS = 1000


def with_alerts(kept: pa.Table, changes: pa.Table) -> pa.Table:
    """The last row of each alert, and the latest firings with their ends, oldest first."""
    rows = pa.concat_tables([kept, changes.cast(kept.schema)])
    rows = rows.sort_by([("batch", "ascending"), ("time", "ascending")])
    last_rows = {alert_id: index for index, alert_id in enumerate(rows["alert_id"].to_pylist())}
    ended = [index for pair in list(_firings(rows))[-_MOST_FIRINGS:] for index in pair]
    return rows.take(pa.array(sorted({*ended, *last_rows.values()}), INT))


def present_alerts(alerts: pa.Table) -> list[Row]:
    """The last row of each alert in the result of `with_alerts`."""
    return list(map(_parsed, {row["alert_id"]: row for row in alerts.to_pylist()}.values()))


def open_alerts(alerts: pa.Table) -> list[Row]:
    """Firing before suspect, critical before warning, and all traffic before segments."""
    rows = [row for row in present_alerts(alerts) if row["state"] in OPEN]
    return sorted(rows, key=lambda row: (row["state"], row["severity"] or "", row["segment"] or ""))


def ended_alerts(alerts: pa.Table) -> list[Row]:
    """The row with which each alert fired, with the time (`until`) and words of its `ending`."""
    rows = alerts.to_pylist()
    return [
        _parsed(rows[start]) | {"until": rows[end]["time"], "ending": rows[end]["summary"]}
        for start, end in _firings(alerts)
    ]


def open_incidents(alerts: pa.Table, runs: pa.Table) -> list[Row]:
    """One entry for each incident, the gravest first, as `run --json` gives them."""
    still_open = {row["alert_id"]: row for row in open_alerts(alerts)}
    run = activity.last_run(runs) or {}
    entries = []
    for entry in orjson.loads(run.get("alerts") or "[]"):
        # `ragvigil accept` may have closed it since.
        if still_open.get(entry["alert_id"], {}).get("state") == entry["state"]:
            for alert_id in (entry["alert_id"], *entry["related_ids"]):
                still_open.pop(alert_id, None)
            times = {name: entry[name] for name in ("time", "since") if entry[name]}
            entries.append(entry | {k: datetime.fromisoformat(v) for k, v in times.items()})
    entries += [row | {"related": [], "related_ids": []} for row in still_open.values()]
    return sorted(entries, key=lambda entry: entry["state"] != "firing")


def is_about_answers(alert: Row) -> bool:
    """False for an alert on the monitor or its input."""
    return alert["kind"] != "health" or alert["rule"] in _ANSWER_RATES


def place_of(alert: Row) -> tuple[str, str] | None:
    """The alert's own segment and value, or else those that its diagnosis names."""
    holder = alert if alert["segment"] else alert["diagnosis"] or {}
    return (holder["segment"], holder["segment_value"]) if holder.get("segment") else None


def alerting_values(alerts: pa.Table) -> list[tuple[str, str]]:
    """The segment and value of each open alert, and those that it blames."""
    present = open_alerts(alerts)
    places = [*(row["diagnosis"] or row for row in present), *present]
    pairs = [(place.get("segment"), place.get("segment_value")) for place in places]
    return [(segment, value) for segment, value in dict.fromkeys(pairs) if segment and value]


def _firings(alerts: pa.Table) -> Iterator[tuple[int, int]]:
    """The positions of each row with which an alert began to fire, and of the one that ended it."""
    began: dict[str, int] = {}
    states = zip(alerts["alert_id"].to_pylist(), alerts["state"].to_pylist(), strict=True)
    for index, (alert_id, state) in enumerate(states):
        if state == "firing":
            began[alert_id] = index
        elif alert_id in began:
            yield began.pop(alert_id), index


def _parsed(row: Row) -> Row:
    return row | {"diagnosis": orjson.loads(row["diagnosis"] or "null")}
