"""Is the application healthy? Only recent scores and a monitor that runs can say that it is."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis import activity, incidents, tallies, trends
from ragvigil.analysis.rollup import Rollup, main_metrics
from ragvigil.analysis.rows import moment
from ragvigil.analysis.rules import MAJORITY
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.settings import Settings
from ragvigil.statistics import Flagged
from ragvigil.store.rows import Row

HealthStatus = Literal["failing", "attention", "unknown", "watch", "healthy"]

LONGEST_PAUSE = timedelta(days=2)
"""Health is unknown when nothing has been scored for this long, or for `alerts.quiet_after`."""
LONGEST_LAG = timedelta(days=7)
"""An export may run this far behind, and still say something of the present."""
LEAST_SCORES = 10
_ENOUGH_FOR_A_DAY = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    status: HealthStatus
    title: str
    detail: str = ""
    since: datetime | None = None
    """When the gravest incident began."""
    places: list[tuple[str, str] | None] = field(default_factory=list)
    """The segment and value of each firing incident. None is all traffic."""
    starts: datetime | None = None
    """For a later status: when it takes over, unless a run comes first."""


def health_now_and_later(rollup: Rollup, settings: Settings, now: datetime) -> list[Health]:
    """The health now and, if time alone will change it, what it will become."""
    open_now = incidents.open_incidents(rollup.alerts, rollup.runs)
    if firing := [entry for entry in open_now if entry["state"] == "firing"]:
        return [_of_firing(firing)]
    if not rollup.traces:
        detail = "They appear once a run has scored a trace."
        return [Health(status="unknown", title="No scores yet", detail=detail)]

    expiries = list(_expiries(rollup, settings))
    doubts = [*(why for time, why in expiries if time < now), *_reasons_to_doubt(rollup, settings)]
    if doubts:
        return [_unknown(doubts[0])]
    time, why = min(expiries)
    present = _with_nothing_firing(flagged_lately(rollup, settings), open_now)
    return [present, replace(_unknown(why), starts=time)]


def flagged_lately(rollup: Rollup, settings: Settings) -> list[Flagged]:
    """In the 24 hours up to the newest trace, by judge: the usual one first, then the busiest."""
    day = trends.of_all_traffic(rollup.latest(rollup.trends))
    sums = tallies.summed(day.filter(pc.equal(day["metric"], FLAGGED_METRIC)), ["judge"])
    found = [Flagged.of(row["flagged"], row["count"], row["judge"]) for row in sums.to_pylist()]
    usual = None
    if len(found) > 1 and FLAGGED_METRIC in settings.selected_metrics:
        from ragvigil.metrics import judges_of  # Slow, and seldom needed.

        usual = judges_of(FLAGGED_METRIC, settings)[0]
    return sorted(found, key=lambda each: (each.judge != usual, -each.count))


def _of_firing(firing: list[Row]) -> Health:
    of_answers = list(filter(incidents.is_about_answers, firing))
    gravest = (of_answers or firing)[0]
    return Health(
        status="failing" if of_answers else "attention",
        title=_title_of(gravest) if of_answers else "The monitor needs attention",
        since=gravest["since"] or gravest["time"],
        places=list(dict.fromkeys(map(incidents.place_of, of_answers))),
    )


def _title_of(alert: Row) -> str:
    if alert["statistic"] == "flagged":
        return f"{'Too many' if alert['kind'] == 'above' else 'More'} answers are flagged"
    if alert["kind"] == "health":
        return f"{alert['rule'].capitalize()} have risen"
    return f"{alert['metric'].replace('_', ' ').capitalize()} is failing"


def _unknown(why: str) -> Health:
    return Health(
        status="unknown", title="Health unknown", detail=f"No alert is firing, but {why}."
    )


def _with_nothing_firing(lately: list[Flagged], suspect: list[Row]) -> Health:
    if any(flagged.interval[0] > MAJORITY for flagged in lately):
        why = "most of the latest answers are flagged"
    elif suspect:
        why = "some figures are worse, on too little evidence to be sure"
    else:
        return Health(status="healthy", title="Healthy", detail="No alert is firing.")
    return Health(status="watch", title="Worth watching", detail=f"No alert is firing, but {why}.")


def _expiries(rollup: Rollup, settings: Settings) -> Iterator[tuple[datetime, str]]:
    """Each time after which what is known is too old, and why."""
    quiet_after = settings.alerts.quiet_after
    pause = quiet_after if isinstance(quiet_after, timedelta) else LONGEST_PAUSE
    if success := activity.last_success(rollup.runs):
        overdue = activity.overdue_at(success, settings.schedule)
        yield overdue, f"no run has succeeded since {_in_words(success)}"
    if rollup.last_scored is not None and rollup.newest_score is not None:
        scored, newest = moment(rollup.last_scored), moment(rollup.newest_score)
        yield scored + pause, f"nothing has been scored since {_in_words(scored)}"
        yield newest + max(pause, LONGEST_LAG), f"the newest score is of {_in_words(newest)}"


def _reasons_to_doubt(rollup: Rollup, settings: Settings) -> Iterator[str]:
    """Reasons why health is unknown although no alert is firing."""
    run = activity.last_run(rollup.runs)
    if run is None:
        yield "no run has tested the rules yet"
        return
    if run["status"] != "ok":
        yield "the last run failed"
    if run["objects_left"]:
        yield f"the last run left {run['objects_left']:,} of the source's objects unread"

    is_busy = tallies.total(rollup.latest(rollup.traces)) >= _ENOUGH_FOR_A_DAY
    hours = tallies.DAY if is_busy else tallies.WEEK
    scored = _scored(rollup.latest(rollup.trends, hours), settings)
    traces = tallies.total(rollup.latest(rollup.traces, hours)) + (run["pending"] or 0)
    if scored < traces / 2:
        yield f"only {scored:,} of the latest {traces:,} traces got a score"
    if scored < LEAST_SCORES:
        yield f"with {scored} scored in a week, there are too few traces to tell"


def _scored(tally: pa.Table, settings: Settings) -> int:
    by_metric = tallies.summed(trends.of_all_traffic(tally), ["metric"]).to_pylist()
    main = main_metrics(settings)
    return max((row["count"] for row in by_metric if row["metric"] in main), default=0)


def _in_words(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"
