"""All that the page shows, ready for JSON. The scripts in assets/ filter and draw it."""

from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil import __version__
from ragvigil.alerts import lines
from ragvigil.alerts.alert import ACTIVE
from ragvigil.analysis.rules import rules_of
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.segments import OTHER
from ragvigil.dashboard import activity, shortlist, tallies, trends
from ragvigil.dashboard.examples import Row, cut, examples
from ragvigil.dashboard.rollup import Rollup
from ragvigil.settings.root import Settings

_MOST_SEGMENT_BUCKETS = 100_000
_TRACK = [*trends.SERIES, "segment", "value"]
_SUMS = ["hour", "count", "low", "total", "squares"]
_OF_CHANGE = ["time", "rule", "state", *trends.SERIES, "segment", "segment_value"]
_MOST_OPEN_ALERTS = 200


def page_content(
    rollup: Rollup, scores: Scores, settings: Settings, now: datetime, shown_before: list[Row]
) -> dict[str, Any]:
    segments = settings.segments
    newest_hour = tallies.newest_hour(rollup.trends)
    alerting = activity.alerting_values(rollup.alerts)
    chosen = shortlist.chosen(rollup.shortlist, segments, alerting, newest_hour)
    success = activity.last_success(rollup.runs)
    shown, segments_since = _within_size(rollup.followed_trends(segments))
    return {
        "title": settings.dashboard.title,
        "version": __version__,
        "built": now,
        "last_success": success,
        "overdue": activity.overdue_at(success or now, settings.schedule),
        "newest_trace": rollup.newest_trace,
        "newest_hour": newest_hour,
        "tiers": tallies.tiers(newest_hour),
        "threshold": settings.score_threshold,
        "retention_days": settings.retention_days,
        "lines": lines(settings),
        "rules_of_mean": [rule.name for rule in rules_of(settings) if rule.pass_mark is None],
        "segments": segments,
        "segments_since": segments_since,
        "other": OTHER,
        "tracks": _tracks(shown),
        "alerts": _open_alerts(rollup.alerts),
        "changes": _changes(rollup.alerts),
        "examples": examples(scores, chosen, segments, shown_before),
        "unscored": rollup.unscored.to_pylist(),
        "quarantined": rollup.quarantined.to_pylist(),
        "work": rollup.work.to_pylist(),
        "runs": rollup.runs.to_pylist(),
    }


def _within_size(tally: pa.Table) -> tuple[pa.Table, int | None]:
    """The tally without the oldest buckets of segments, if too many, and the first hour left."""
    of_segments = pc.not_equal(tally["segment"], trends.ALL_TRAFFIC)
    hours = tally["hour"].filter(of_segments)
    if len(hours) <= _MOST_SEGMENT_BUCKETS:
        return tally, None
    first = hours.sort("descending")[_MOST_SEGMENT_BUCKETS].as_py() + 1
    return tally.filter(pc.invert(pc.and_(of_segments, pc.less(tally["hour"], first)))), first


def _tracks(tally: pa.Table) -> list[Row]:
    """For each series and segment value, its buckets as parallel lists."""
    for name in ("total", "squares"):
        tally = tallies.replaced(tally, name, pc.round(tally[name], 4))
    groups = tally.group_by(_TRACK, use_threads=False).aggregate([(s, "list") for s in _SUMS])
    tracks = groups.rename_columns(_TRACK + _SUMS).to_pylist()
    return [track | {"value": cut(track["value"])} for track in tracks]


def _open_alerts(alerts: pa.Table) -> list[Row]:
    """Firing before suspect, critical before warning, and all traffic before segments."""
    rows = [row for row in activity.present_alerts(alerts) if row["state"] in ACTIVE]
    rows.sort(key=lambda row: (row["state"], row["severity"] or "", row["segment"] or ""))
    return [row | {"segment_value": cut(row["segment_value"])} for row in rows[:_MOST_OPEN_ALERTS]]


def _changes(alerts: pa.Table) -> list[Row]:
    rows = alerts.filter(tallies.among(alerts["state"], ["firing", "resolved"])).select(_OF_CHANGE)
    return [row | {"segment_value": cut(row["segment_value"])} for row in rows.to_pylist()]
