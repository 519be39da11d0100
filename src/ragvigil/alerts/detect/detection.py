"""Testing every rule, in one review, on the rows that are new since the last."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.arrivals import arrival_alerts, count_traces
from ragvigil.alerts.detect.conditions import RunFacts, run_alerts
from ragvigil.alerts.detect.quality import Quality
from ragvigil.alerts.detect.rates import Rates
from ragvigil.alerts.detect.series import HISTORY
from ragvigil.alerts.detect.traffic import find_clusters
from ragvigil.alerts.memory import Memory
from ragvigil.alerts.wording import with_diagnosis
from ragvigil.analysis.rows import DAY, Columns, Rows, between, read_rows
from ragvigil.analysis.rules import rules_of
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.segments import is_listed
from ragvigil.metrics import judges_of
from ragvigil.settings import Settings
from ragvigil.trace import digest

STRAY_ROWS = 5
LONGEST_LAG = 14 * DAY


class Detection:
    def __init__(self, memory: Memory, scores: Scores, settings: Settings, now: int) -> None:
        self.memory, self.scores, self.settings, self.now = memory, scores, settings, now
        metrics, rules = settings.selected_metrics, rules_of(settings)
        found = [] if is_listed(settings) else memory.census.chosen
        judges = {metric: judges_of(metric, settings) for metric in metrics}
        self.quality = Quality(memory, rules, settings.segments, found, judges)
        self.rates = Rates(memory, metrics)
        watched = dict.fromkeys([*metrics, *(rule.metric for rule in rules)])
        self._columns = Columns(list(watched), self.quality.segments)

    def test(self, facts: RunFacts) -> tuple[list[Alert], dict[str, Alert]]:
        """The incidents that began or ended in the new rows, and where every alert stands now."""
        memory, settings = self.memory, self.settings
        self._catch_up()
        history: list[Alert] = []
        if rows := self._read(pc.field("batch") > memory.batch):
            rows = self._without_stray_times(rows)
            memory.batch = int(np.nanmax(rows.values["batch"]))
            clusters, memory.sessions = find_clusters(rows, memory.sessions)
            history += self.quality.test(rows, clusters)
            count_traces(memory.arrivals, rows, settings.sample)
            if settings.alerts.health:
                history += self.rates.test_rows(rows, clusters)

        present = self.quality.present()
        if settings.alerts.health:
            history += self.rates.test_quarantine(facts.read, facts.quarantined, self.now)
            conditions = run_alerts(memory, facts, self.now)
            conditions += arrival_alerts(memory, facts, self.scores.tables, settings, self.now)
            present |= self.rates.present() | {alert.alert_id: alert for alert in conditions}
        return [alert for alert in history if alert.state in ("firing", "resolved")], present

    def redated(self, alert: Alert) -> Alert:
        """An incident that a release explains begins with it, rather than at the change point."""
        watch = next(
            (w for w in self.memory.watches.values() if w.subject.alert_id == alert.alert_id), None
        )
        if not (watch and watch.incident and alert.diagnosis and alert.diagnosis.changes):
            return alert
        watch.redate(alert.diagnosis.changes[0].time)
        return with_diagnosis(self.quality.alert_of(watch), alert.diagnosis)

    def _catch_up(self) -> None:
        """After a change of rules, judge or segments, or a rescoring, start from stored scores."""
        memory, quality, revision = self.memory, self.quality, self.scores.revision
        judges = digest(quality.judges)[:16]
        rules = [(rule.key, rule.severity) for rule in quality.rules.values()]
        setup = digest(rules, judges, quality.listed, revision)[:16]
        if setup == memory.setup:
            return
        if judges != memory.judges:
            self.rates.forget_judge()
        memory.setup, memory.judges, memory.revision = setup, judges, revision
        quality.restart(revision)
        if memory.batch and (rows := self._read(pc.field("batch") <= memory.batch)):
            quality.catch_up(rows, find_clusters(rows, {})[0])
            if not memory.arrivals.hours:
                count_traces(memory.arrivals, rows, self.settings.sample)

    def _read(self, where: pc.Expression) -> Rows | None:
        where &= between(self.memory.clock - HISTORY)
        return read_rows(self.scores, self._columns, where, self.now)

    def _without_stray_times(self, rows: Rows) -> Rows:
        """A few undated rows have their file's time, which must not outrun a lagging export."""
        memory, is_dated = self.memory, bool((rows.values["dated"] != 0).mean() >= 0.5)
        is_stray = not is_dated and len(rows) < STRAY_ROWS
        if is_stray and memory.is_dated and self.now - memory.clock < LONGEST_LAG:
            return replace(rows, time=np.minimum(rows.time, memory.clock))
        memory.is_dated = is_dated
        return rows
