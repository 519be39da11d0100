"""Giving firing alerts their diagnoses, and keeping those of the leading ones current."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.arrivals import daily_traces
from ragvigil.alerts.detect.rates import EMPTY, REFUSALS
from ragvigil.alerts.incidents import group
from ragvigil.alerts.memory import Memory
from ragvigil.alerts.notify.notices import as_announced
from ragvigil.alerts.wording import with_diagnosis
from ragvigil.analysis.diagnosis import Diagnoser, Diagnosis, Fall
from ragvigil.analysis.rules import Rule, rules_of
from ragvigil.analysis.scores import Scores

MOST_CAUSES = 5


class Explainer:
    """`begun` has the ids of the alerts that fired in this review."""

    def __init__(
        self, memory: Memory, scores: Scores, begun: Collection[str], has_new_rows: bool
    ) -> None:
        self._memory, self._scores, self._begun = memory, scores, begun
        self._is_stale = bool(begun) or has_new_rows
        rules = (*rules_of(scores.settings), EMPTY.rule, REFUSALS.rule)
        self._rules = {rule.name: rule for rule in rules}

    def explain(self, alerts: Sequence[Alert]) -> list[Alert]:
        alerts = [replace(alert, diagnosis=self._last_diagnosis(alert)) for alert in alerts]
        falls = [_fall(alert, self._rules.get(alert.rule)) for alert in alerts]
        if self._is_stale and any(falls):
            memory, known = self._memory, list(filter(None, falls))
            diagnoser = Diagnoser(
                known, self._scores, memory.traffic, daily_traces(memory.arrivals)
            )

            def diagnose(position: int, with_cause: bool) -> None:
                if (fall := falls[position]) and (found := diagnoser.diagnose(fall, with_cause)):
                    alerts[position] = replace(alerts[position], diagnosis=found)

            # Locate new alerts first: their segments decide which lead, and only those get a cause.
            for position, alert in enumerate(alerts):
                if alert.alert_id in self._begun:
                    diagnose(position, with_cause=False)
            for position in self._leading(alerts)[:MOST_CAUSES]:
                diagnose(position, with_cause=True)
        return [with_diagnosis(alert, alert.diagnosis) for alert in alerts]

    def _last_diagnosis(self, alert: Alert) -> Diagnosis | None:
        last = self._memory.active.get(alert.alert_id)
        return last.diagnosis if last and alert.alert_id not in self._begun else None

    def _leading(self, alerts: list[Alert]) -> list[int]:
        """An alert that has got worse is among them, whichever leads its incident."""
        entries = (*as_announced(alerts, self._memory.announced), *group(alerts))
        leaders = [*(entry.leader for entry in entries), *(a for a in alerts if a.worse_since)]
        return list(dict.fromkeys(map(alerts.index, leaders)))


def _fall(alert: Alert, rule: Rule | None) -> Fall | None:
    if rule is None or alert.since is None:
        return None
    usual = alert.baseline if alert.baseline is not None else alert.line
    where = alert.variant, alert.judge, alert.segment, alert.segment_value
    return Fall(rule, *where, alert.worse_since or alert.since, alert.time, usual or 0)
