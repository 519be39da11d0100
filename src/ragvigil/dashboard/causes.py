"""`why` for the gravest incidents, on a small enough sample to be part of a run."""

import logging
from dataclasses import asdict
from datetime import datetime, timedelta

from ragvigil.analysis.incidents import is_about_answers
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.selection import Selection
from ragvigil.analysis.why import Limits, find_why
from ragvigil.errors import RagvigilError, guarded
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.store.rows import Row

log = logging.getLogger(__name__)


IN_A_RUN = Limits(traces=20_000, questions=500, ratings=0, compared=30, listed=10, trace_ids=3)
ON_REQUEST = Limits(listed=30, trace_ids=3)
_MOST_INCIDENTS = 3
_GROWTH = 1.5
_LIFE = timedelta(days=1)


def causes_of(scores: Scores, incidents: list[Row], now: datetime, last: list[Row]) -> list[Row]:
    """A result in `last` is reused for up to a day, unless its incident has grown by half."""
    firing = [each for each in incidents if each["state"] == "firing" and is_about_answers(each)]
    try:
        return [guarded(_of_incident)(scores, each, now, last) for each in firing[:_MOST_INCIDENTS]]
    except RagvigilError as error:
        # Such as when the embedding model cannot be fetched. The rest of the page matters more.
        log.warning("The page has no causes: %s", error)
        return []


def _of_incident(scores: Scores, incident: Row, now: datetime, last: list[Row]) -> Row:
    began, count = incident["since"] or incident["time"], incident.get("count") or 0
    subject = {"alert_id": incident["alert_id"], "began": began.isoformat()}
    for known in last:
        is_recent = now - datetime.fromisoformat(known["found_at"]) < _LIFE
        if subject.items() <= known.items() and is_recent and count <= _GROWTH * known["count"]:
            return known
    selection = Selection(since=began).within_incident(scores.tables, incident["alert_id"])
    found = asdict(find_why(scores, selection, IN_A_RUN))
    return found | subject | {"count": count, "found_at": now.isoformat()}


def traces_of(causes: Row) -> Row:
    """The first trace of each leading entry, in the form that `examples.answers` takes."""
    lists = ("documents", "suspects", "gaps", "topics")
    return {
        "alert_id": f"causes of {causes['alert_id']}",
        "metric": FLAGGED_METRIC,
        "since": datetime.fromisoformat(causes["began"]),
        "trace_ids": list({e["trace_ids"][0]: None for name in lists for e in causes[name][:4]}),
    }
