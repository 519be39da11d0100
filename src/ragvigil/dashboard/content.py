"""All that the page shows, ready for JSON. The scripts in assets/ filter and draw it."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil import __version__
from ragvigil.analysis import activity, incidents, tallies, trends
from ragvigil.analysis.health import flagged_lately, health_now_and_later
from ragvigil.analysis.rules import lines
from ragvigil.analysis.scores import FEEDBACK, Scores
from ragvigil.analysis.segments import FOLLOWED, OTHER, is_listed
from ragvigil.analysis.true_rate import latest_true_rate
from ragvigil.dashboard import shortlist
from ragvigil.dashboard.cache import Cache
from ragvigil.dashboard.cards import cut
from ragvigil.dashboard.causes import causes_of, traces_of
from ragvigil.dashboard.examples import answers, traces_named
from ragvigil.dashboard.past_incidents import past_incidents
from ragvigil.judgement import DECIMALS, FLAGGED_METRIC
from ragvigil.store.rows import Row

_MOST_SEGMENT_BUCKETS = 100_000
_MOST_OPEN = 200
_TRACK = [*trends.SERIES, "segment", "value"]
_SUMS = ["hour", "count", "failing", "flagged", "total", "squares"]


def page_content(cache: Cache, scores: Scores, now: datetime, last_page: Row) -> dict[str, Any]:
    rollup, settings = cache.rollup, scores.settings
    success = activity.last_success(rollup.runs)
    last_run = activity.last_run(rollup.runs) or {}
    followed = rollup.followed_trends()
    shown, segments_since = _within_size(followed)
    return {
        "title": settings.dashboard.title,
        "version": __version__,
        "built": now,
        "health": health_now_and_later(rollup, settings, now),
        "flagged": flagged_lately(rollup, settings),
        "true_rate": latest_true_rate(scores.tables),
        "flagged_metric": FLAGGED_METRIC,
        "last_run": {name: last_run.get(name) for name in ("error", "pending", "objects_left")},
        "last_success": success,
        "overdue": activity.overdue_at(success or now, settings.schedule),
        "newest_trace": rollup.newest_trace,
        "scales": {
            metric: asdict(settings.scale(metric)) | {"threshold": settings.threshold(metric)}
            for metric in (*scores.metrics, FEEDBACK)
        },
        "retention_days": settings.retention_days,
        "lines": lines(settings),
        "segments": rollup.segments,
        "segments_are_listed": is_listed(settings),
        "segments_since": segments_since,
        "followed": FOLLOWED,
        "other": OTHER,
        "rollouts": list(trends.rollouts(followed, rollup.segments)),
        "incidents": _shown(incidents.open_incidents(rollup.alerts, rollup.runs)),
        "past_incidents": _shown(past_incidents(rollup.alerts, settings)),
        "alerts": _shown(incidents.open_alerts(rollup.alerts)),
        **_text(cache, scores, now, last_page),
        "trace_hours": _timeline(rollup.newest_hour),
        "tracks": _tracks(shown),
        "traces": rollup.traces.to_pylist(),
        "unscored": rollup.unscored.to_pylist(),
        "clock_hours": _timeline(rollup.clock_hour),
        "quarantined": rollup.quarantined.to_pylist(),
        "work": rollup.work.to_pylist(),
        "runs": rollup.runs.drop_columns("alerts").to_pylist(),
    }


def _timeline(newest_hour: int) -> Row:
    return {"newest": newest_hour, "tiers": tallies.tiers(newest_hour)}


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
    tracks: list[Row] = groups.rename_columns(_TRACK + _SUMS).to_pylist()
    for track in tracks:
        track["value"] = cut(track["value"])
        if track["metric"] != FLAGGED_METRIC:
            del track["flagged"]
    return tracks


def _shown(alerts: list[Row]) -> list[Row]:
    return [
        row
        | {
            "segment_value": cut(row["segment_value"]),
            "place": (place := incidents.place_of(row)) and (place[0], cut(place[1])),
            "is_about_answers": incidents.is_about_answers(row),
        }
        for row in alerts[:_MOST_OPEN]
    ]


def _text(cache: Cache, scores: Scores, now: datetime, last_page: Row) -> Row:
    """The parts of the page that hold trace text."""
    rollup = cache.rollup
    alerting = incidents.alerting_values(rollup.alerts)
    chosen = shortlist.chosen(cache.shortlist, rollup.segments, alerting, rollup.newest_hour)
    for row in chosen:
        row["score"] = round(scores.settings.scale(row["metric"]).score_at(row["score"]), DECIMALS)
    still_open = incidents.open_incidents(rollup.alerts, rollup.runs)
    causes = causes_of(scores, still_open, now, last_page.get("causes", []))
    naming = traces_named(still_open, incidents.open_alerts(rollup.alerts))
    naming += map(traces_of, causes)
    return answers(scores, chosen, naming, rollup.segments, last_page) | {"causes": causes}
