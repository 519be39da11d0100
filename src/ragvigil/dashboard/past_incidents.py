"""The incidents that are over, grouped as the messages grouped them."""

from dataclasses import replace
from datetime import datetime

import pyarrow as pa

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.incidents import group
from ragvigil.analysis import incidents
from ragvigil.analysis.diagnosis import Diagnosis
from ragvigil.analysis.releases import Change
from ragvigil.analysis.rules import DEFAULT_FAMILY, rules_of
from ragvigil.settings import Settings
from ragvigil.store.rows import Row

_MOST = 100
_AS_THEY_ARE = (
    *("rule", "kind", "severity", "metric", "statistic", "segment", "segment_value"),
    *("state", "value", "baseline", "line"),
)


def past_incidents(alerts: pa.Table, settings: Settings) -> list[Row]:
    """Each past incident's leading alert, latest first. Alerts of open incidents are left out."""
    families = {rule.name: rule.family for rule in rules_of(settings)}
    ended = incidents.ended_alerts(alerts)
    firing = [row for row in incidents.open_alerts(alerts) if row["state"] == "firing"]
    # One alert may have fired several times, so its position stands in for its id.
    past = [replace(_alert(row, families), alert_id=str(n)) for n, row in enumerate(ended)]
    entries = group(past, [_alert(row, families) for row in firing])[len(firing) :]
    rows = [ended[int(entry.leader.alert_id)] for entry in entries]
    return sorted(rows, key=lambda row: row["until"], reverse=True)[:_MOST]


def _alert(row: Row, families: dict[str, str]) -> Alert:
    # Each time that a health rule fired is an incident of its own.
    family = DEFAULT_FAMILY if incidents.is_about_answers(row) else f"{row['rule']} {row['time']}"
    return Alert(
        alert_id=row["alert_id"],
        family=families.get(row["rule"], family),
        time=_seconds(row["time"]),
        since=row["since"] and _seconds(row["since"]),
        until=_seconds(row["until"]) if "until" in row else None,
        diagnosis=row["diagnosis"] and _diagnosis(row["diagnosis"]),
        **{name: row[name] for name in _AS_THEY_ARE},
    )


def _diagnosis(stored: Row) -> Diagnosis:
    changes = [
        Change(**change | {"time": _seconds(datetime.fromisoformat(change["time"]))})
        for change in stored.get("changes", [])
    ]
    segment, value = stored.get("segment"), stored.get("segment_value")
    return Diagnosis(changes=changes, segment=segment, segment_value=value)


def _seconds(time: datetime) -> int:
    return int(time.timestamp())
