"""`why` for the gravest incident, on a small enough sample to be part of a run."""

import logging
from dataclasses import asdict
from datetime import datetime, timedelta

from ragvigil.analysis.incidents import is_about_answers
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.selection import Selection
from ragvigil.analysis.why import Limits, find_why
from ragvigil.errors import RagvigilError, guarded
from ragvigil.store.rows import Row

log = logging.getLogger(__name__)


IN_A_RUN = Limits(traces=20_000, questions=500, ratings=0, listed=10, trace_ids=3)
ON_REQUEST = Limits(listed=30, trace_ids=3)
_GROWTH = 1.5
_LIFE = timedelta(days=1)


def causes_of(scores: Scores, incidents: list[Row], now: datetime, last: Row | None) -> Row | None:
    """`last` serves until the incident has grown by half, or for a day."""
    firing = (each for each in incidents if each["state"] == "firing" and is_about_answers(each))
    if (incident := next(firing, None)) is None:
        return None
    began = incident["since"] or incident["time"]
    subject = {"alert_id": incident["alert_id"], "began": began.isoformat()}
    count = incident.get("count") or 0
    if (
        last
        and subject.items() <= last.items()
        and count <= _GROWTH * last["count"]
        and now - datetime.fromisoformat(last["found_at"]) < _LIFE
    ):
        return last
    selection = Selection(since=began)
    try:
        found = guarded(find_why)(
            scores, selection.within_incident(scores.tables, subject["alert_id"]), IN_A_RUN
        )
    except RagvigilError as error:
        # Such as when the embedding model cannot be fetched. The rest of the page matters more.
        log.warning("The page has no causes: %s", error)
        return None
    return asdict(found) | subject | {"count": count, "found_at": now.isoformat()}


def traces_of(causes: Row | None) -> list[Row]:
    """The first trace of each leading entry, in the form that `examples.answers` takes."""
    if causes is None:
        return []
    entries = [entry for kind in ("documents", "gaps", "topics") for entry in causes[kind][:5]]
    since = datetime.fromisoformat(causes["began"])
    ids = list(dict.fromkeys(entry["trace_ids"][0] for entry in entries))
    return [{"alert_id": "causes", "metric": "faithfulness", "since": since, "trace_ids": ids}]
