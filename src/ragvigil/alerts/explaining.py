"""Giving firing alerts their diagnoses, and keeping those of the leading ones current."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.arrivals import daily_traces
from ragvigil.alerts.detect.rates import EMPTY, REFUSALS
from ragvigil.alerts.incidents import group
from ragvigil.alerts.memory import Memory
from ragvigil.alerts.notify.notices import as_announced
from ragvigil.alerts.wording import with_diagnosis
from ragvigil.analysis.diagnosis import Diagnoser, Fall
from ragvigil.analysis.rules import Rule
from ragvigil.analysis.scores import Scores

MOST_CAUSES = 5


def explain(
    alerts: Sequence[Alert],
    new: Collection[str],
    has_new_rows: bool,
    rules: Mapping[str, Rule],
    memory: Memory,
    scores: Scores,
    metrics: Sequence[str],
) -> list[Alert]:
    """The firing alerts, in order, with diagnoses. `new` has the ids of those that just began."""
    rules = {**rules, **{rate.rule.name: rate.rule for rate in (EMPTY, REFUSALS)}}
    falls = [_fall(alert, rules.get(alert.rule)) for alert in alerts]
    found = [
        last.diagnosis
        if (last := memory.active.get(a.alert_id)) and a.alert_id not in new
        else None
        for a in alerts
    ]
    if (new or has_new_rows) and any(falls):
        volume = daily_traces(memory.arrivals)
        diagnoser = Diagnoser([f for f in falls if f], scores, metrics, memory.traffic, volume)
        for position, (alert, fall) in enumerate(zip(alerts, falls, strict=True)):
            if fall and alert.alert_id in new:
                found[position] = diagnoser.diagnose(fall, with_cause=False)
        located = [replace(alert, diagnosis=d) for alert, d in zip(alerts, found, strict=True)]
        entries = (*as_announced(located, memory.announced), *group(located))
        # An alert that has got worse is diagnosed again too, whoever leads its incident.
        leaders = [*(entry.leader for entry in entries), *(a for a in located if a.worse_since)]
        for position in list(dict.fromkeys(map(located.index, leaders)))[:MOST_CAUSES]:
            if fall := falls[position]:
                found[position] = diagnoser.diagnose(fall, with_cause=True) or found[position]
    return [
        with_diagnosis(alert, diagnosis) for alert, diagnosis in zip(alerts, found, strict=True)
    ]


def _fall(alert: Alert, rule: Rule | None) -> Fall | None:
    if rule is None or alert.since is None:
        return None
    usual = alert.baseline if alert.baseline is not None else alert.line
    where = alert.variant, alert.judge, alert.segment, alert.segment_value
    return Fall(rule, *where, alert.worse_since or alert.since, alert.time, usual or 0)
