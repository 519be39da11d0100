"""Reading the alert state of format 1: open incidents stay open, and closed ones stay closed."""

from typing import Any

Stored = dict[str, Any]

_KEPT = (
    *("output", "reviews", "batch", "clock", "census", "traffic"),
    *("backlog", "channels", "outbox"),
)
_SUBJECT = ("alert_id", "rule", "family", "kind", "severity", "metric", "variant", "judge")
_CLUSTERS, _SINCE = 2, 5
"""Positions in format 1's sums, after the traces and their total."""


def upgraded(old: Stored) -> Stored:
    """Its series are not kept. The next review builds them from the tables."""
    new = {name: old[name] for name in _KEPT if name in old}
    new |= {"active": old.get("active", {}), "announced": old.get("told", {})}
    new["arrivals"] = {"last": old.get("arrival", 0)}
    for part in ("watches", "rates"):
        new[part] = {
            key: _open_watch(watch, new["active"][key])
            for key, watch in old.get(part, {}).items()
            if watch.get("state") == "firing" and key in new["active"]
        }
    closed = [watch for watch in old.get("watches", {}).values() if watch.get("state") != "firing"]
    new["settled"] = max((watch.get("settled", 0) for watch in closed), default=0)
    # Format 1 made a week-long fall the new baseline, so it counts as accepted.
    accepted = [watch["baseline"][_SINCE] for watch in closed if watch.get("rebased")]
    return new | {"floor": max(accepted, default=0)}


def _open_watch(watch: Stored, alert: Stored) -> Stored:
    fall, baseline = watch["dip"], watch.get("baseline")
    incident = {
        "since": alert["since"],
        "line": watch["line"],
        "level": fall[1] / fall[0],
        "baseline": [*baseline[_CLUSTERS:_SINCE], *baseline[:_CLUSTERS]] if baseline else [],
        "is_inherited": True,
    }
    names = (*_SUBJECT, "segment", "segment_value")
    return {"subject": {name: alert[name] for name in names if name in alert}, "incident": incident}
