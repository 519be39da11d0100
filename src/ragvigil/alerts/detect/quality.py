"""The quality rules, on all traffic and on each segment."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ragvigil.alerts.alert import ALL_TRAFFIC, Alert, Scope
from ragvigil.alerts.detect import parts, traffic
from ragvigil.alerts.detect.scan import EVIDENCE, FallTest
from ragvigil.alerts.detect.series import HISTORY, Series
from ragvigil.alerts.detect.watch import Watch, detection_of
from ragvigil.alerts.memory import Memory
from ragvigil.alerts.wording import scope
from ragvigil.analysis.evidence import mean
from ragvigil.analysis.rows import DAY, Ints, Rows
from ragvigil.analysis.rules import Rule
from ragvigil.analysis.segments import FOLLOWED, OTHER, busiest
from ragvigil.trace import digest

RETIRE_AFTER = 7 * DAY
"""An alert whose series has been silent this long, while others were not, is retired."""
SEGMENT_TOLERANCE = 2
"""One segment's mean drifts more than that of all traffic."""

Judges = Mapping[str, Sequence[str | None]]


class Quality:
    """Advances the watches in `memory`. `judges` has those of each metric, the usual one first."""

    def __init__(
        self,
        memory: Memory,
        rules: Sequence[Rule],
        listed: Sequence[str],
        found: Sequence[str],
        judges: Judges,
    ) -> None:
        self.memory = memory
        self.rules = {rule.name: rule for rule in rules}
        self.listed = listed
        self.segments = [*listed, *found]
        self.judges = judges

    def restart(self, revision: int) -> None:
        """Drop the watches whose rule has changed, and empty those whose scores have."""
        watches, self.memory.watches = self.memory.watches, {}
        for watch in watches.values():
            subject, rule = watch.subject, self.rules.get(watch.subject.rule)
            if rule is None or watch.rule_key not in ("", rule.key):
                continue
            judges = self.judges.get(rule.metric, [None])
            judge = subject.judge if subject.judge in judges else judges[0]
            if (judge, revision) != (subject.judge, watch.revision):
                watch.start_again(Series())
            watch.rule_key, watch.revision = rule.key, revision
            watch.subject = replace(subject, judge=judge, **_described(rule))
            self.memory.watches[_key(watch.subject)] = watch

    def catch_up(self, rows: Rows, clusters: Ints | None) -> None:
        """Fill each empty watch with the scores already reviewed. Nothing is announced."""
        self._count(rows, [name for name in self.segments if name not in self.memory.traffic])
        for rule, watch, history in self._divide(rows, clusters):
            if len(watch.series):
                continue
            watch.start_again(history)
            if incident := watch.incident:
                if not incident.is_inherited:
                    incident.line = float(
                        self._test(rule, watch).line_under(mean(np.array(incident.baseline)))
                    )
            else:
                settled, watch.settled = max(watch.settled, self.memory.settled), 0
                list(watch.follow(0, self._test(rule, watch)))
                watch.forget_incident_before(settled)

    def test(self, rows: Rows, clusters: Ints | None) -> Iterator[Alert]:
        """Add new rows, and give each change of state."""
        self._count(rows, self.segments)
        self.memory.clock = max(self.memory.clock, int(rows.time[-1]))
        due = []
        for rule, watch, new in self._divide(rows, clusters):
            is_new = not (len(watch.series) or watch.incident or rule.has_fixed_line)
            if is_new and (whole := self._whole(watch)):
                parts.start_from_all_traffic(watch, whole, int(new.first[0]))
            if (time := watch.add(new)) is not None:
                due.append((rule, watch, time))
        falls = []
        for rule, watch, time in due:
            leads, test = (
                not (watch.subject.segment or rule.has_fixed_line),
                self._test(rule, watch),
            )
            mix = parts.mix_shift_of(self._parts(watch)) if leads else None
            for reading in watch.follow(time, test, mix):
                falls += [(rule, watch, reading.fall)] if leads and reading.fall else []
                yield watch.alert(rule, _phrase(rule), reading)
            if leads:
                watch.look_for_worse(test)
            watch.compact(self.memory.clock)
        for rule, watch, fall in falls:
            for part in self._parts(watch):
                if recovery := parts.recover_with(part, fall):
                    yield part.alert(rule, _phrase(rule), recovery)
        yield from self._stopped_releases()

    def present(self) -> dict[str, Alert]:
        """Where each series stands. Those that are no longer watched are forgotten."""
        memory = self.memory
        memory.traffic = {
            name: memory.traffic[name] for name in self.segments if name in memory.traffic
        }
        scopes = {
            (name, value) for name in self.segments for value in [*self._followed(name), OTHER]
        }
        alerts = {}
        for key, watch in list(memory.watches.items()):
            subject, last = watch.subject, memory.active.get(watch.subject.alert_id)
            newest = int(watch.series.last.max(initial=last.time if last else watch.settled))
            is_silent = memory.clock - newest > (RETIRE_AFTER if watch.incident else HISTORY)
            if is_silent or (subject.segment and subject.scope not in scopes):
                del memory.watches[key]
            else:
                watch.is_suspect &= memory.clock - newest <= DAY
                alerts[subject.alert_id] = self.alert_of(watch)
        return alerts

    def alert_of(self, watch: Watch) -> Alert:
        rule, last = self.rules[watch.subject.rule], self.memory.active.get(watch.subject.alert_id)
        return watch.present(rule, self._test(rule, watch), _phrase(rule), last)

    def _test(self, rule: Rule, watch: Watch) -> FallTest:
        """All the segments together get as many false alarms as all traffic does."""
        if not watch.subject.segment:
            return detection_of(rule, EVIDENCE)
        series = sum(min(len(counts), FOLLOWED + 1) for counts in self.memory.traffic.values())
        return detection_of(rule, EVIDENCE + math.log(max(series, 1)), SEGMENT_TOLERANCE)

    def _divide(self, rows: Rows, clusters: Ints | None) -> Iterator[tuple[Rule, Watch, Series]]:
        """Each watch that the rows belong to, all traffic first, with its blocks of them."""
        followed = {name: self._followed(name) for name in self.segments}
        for metric in dict.fromkeys(rule.metric for rule in self.rules.values()):
            for variant, judge, scored in rows.streams(metric):
                if judge not in self.judges.get(metric, [None]):
                    continue
                slices = [(ALL_TRAFFIC, scored)] + [
                    ((name, value), of_value)
                    for name in self.segments
                    for value, of_value in traffic.partition(rows, scored, name, followed[name])
                ]
                for rule in (rule for rule in self.rules.values() if rule.metric == metric):
                    values = rule.quality(rows.values[metric])
                    for where, part in slices:
                        is_all = where != ALL_TRAFFIC and len(part) == len(scored)
                        if watch := self._watch(rule, variant, judge, where, is_all):
                            cluster = None if clusters is None or rule.plain else clusters[part]
                            yield rule, watch, Series.of(rows.time[part], values[part], cluster)

    def _watch(
        self, rule: Rule, variant: str | None, judge: str | None, where: Scope, is_all: bool
    ) -> Watch | None:
        segment, value = where
        key = digest(rule.name, variant, judge, where)[:16]
        if watch := self.memory.watches.get(key):
            return watch
        if rule.segment is not None:
            applies = segment == (rule.segment or None)
        elif segment is None:
            applies = True
        else:
            # A segment that was always poor is no incident, unless somebody asked for it by name.
            applies = segment in self.listed or not rule.has_fixed_line
            # A key with one value would only repeat all traffic.
            applies &= not (is_all and len(self.memory.traffic.get(segment, {})) <= 1)
        if not applies:
            return None
        subject = Alert(
            alert_id=digest(rule.key, key)[:16],
            variant=variant,
            judge=judge,
            segment=segment,
            segment_value=value,
            **_described(rule),
        )
        watch = self._inherit(subject) or Watch(subject=subject, floor=self.memory.floor)
        watch.rule_key, watch.revision = rule.key, self.memory.revision
        self.memory.watches[key] = watch
        return watch

    def _inherit(self, subject: Alert) -> Watch | None:
        """A new judge may name its variant differently, and takes over the open incident."""
        for key, watch in self.memory.watches.items():
            is_without_scores = watch.incident and not len(watch.series)
            if is_without_scores and key == _key(replace(subject, variant=watch.subject.variant)):
                watch.subject = replace(subject, alert_id=watch.subject.alert_id)
                return self.memory.watches.pop(key)
        return None

    def _whole(self, part: Watch) -> Watch | None:
        subject = part.subject
        key = digest(*_stream(subject), ALL_TRAFFIC)[:16]
        return self.memory.watches.get(key) if subject.segment else None

    def _parts(self, whole: Watch) -> list[Watch]:
        watches, stream = self.memory.watches.values(), _stream(whole.subject)
        return [w for w in watches if w.subject.segment and _stream(w.subject) == stream]

    def _stopped_releases(self) -> Iterator[Alert]:
        for key, watch in list(self.memory.watches.items()):
            if watch.incident and (whole := self._whole(watch)) and parts.has_stopped(watch, whole):
                rule = self.rules[watch.subject.rule]
                fall = watch.alert(rule, _phrase(rule), watch.reading(FallTest()), is_over=True)
                summary = f"{scope(*fall.scope)} has stopped, and its alert with it."
                del self.memory.watches[key]
                ended = replace(watch.subject, state="resolved", time=self.memory.clock)
                yield replace(ended, summary=summary, incident=fall)

    def _count(self, rows: Rows, segments: Sequence[str]) -> None:
        memory = self.memory
        for name in segments:
            counts, keep = memory.traffic.get(name, {}), self._firing_values(name)
            memory.traffic[name] = traffic.count_values(counts, rows, name, memory.clock, keep)

    def _firing_values(self, segment: str) -> set[str]:
        firing = (alert for alert in self.memory.active.values() if alert.state == "firing")
        return {alert.segment_value or "" for alert in firing if alert.segment == segment}

    def _followed(self, segment: str) -> list[str]:
        return busiest(self.memory.traffic.get(segment, {}), keep=self._firing_values(segment))


def _stream(subject: Alert) -> tuple[str, str | None, str | None]:
    return subject.rule, subject.variant, subject.judge


def _key(subject: Alert) -> str:
    return digest(*_stream(subject), subject.scope)[:16]


def _described(rule: Rule) -> dict[str, Any]:
    fields = ("family", "kind", "severity", "metric", "statistic")
    return {"rule": rule.name} | {name: getattr(rule, name) for name in fields}


def _phrase(rule: Rule) -> str:
    phrases = {"flagged": "flagged answers", "pass_rate": f"the pass rate of {rule.metric}"}
    return phrases.get(rule.statistic, rule.metric)
