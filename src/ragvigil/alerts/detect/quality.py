"""The quality rules, on all traffic and on each segment of every stream of scores."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.detector import DAY, Test, Watch
from ragvigil.alerts.detect.scores import Ints, Scores, split
from ragvigil.alerts.detect.series import follow, reading
from ragvigil.alerts.detect.witnesses import hourly_steps
from ragvigil.alerts.memory import Memory, Stream
from ragvigil.alerts.wording import describe_quality
from ragvigil.analysis.rules import Rule
from ragvigil.analysis.segments import FOLLOWED, OTHER, busiest
from ragvigil.metrics.naming import MATCHING_JUDGE
from ragvigil.trace import digest

FORGET_AFTER = 7 * DAY
"""A series that has been silent this long, while others were not, is no longer watched."""
COUNTED_VALUES = 4 * FOLLOWED

Scope = tuple[str, str] | tuple[None, None]
ALL_TRAFFIC: Scope = (None, None)


class Quality:
    """Advances the watches in `memory`."""

    def __init__(self, memory: Memory, rules: Sequence[Rule], segments: Sequence[str]) -> None:
        self.memory = memory
        self.rules = rules
        self.segments = segments
        self.has_new_judge = False

    def take_stock(self, scores: Scores) -> None:
        """Note the streams and the segment values of new rows, before they are tested."""
        newest = max(self.memory.clock, int(scores.time[-1]))
        for metric in scores.values:
            self._note_streams(metric, scores)
        self.memory.traffic = {
            segment: self._count_traffic(segment, scores, newest) for segment in self.segments
        }
        self.memory.clock = newest

    def test(
        self, scores: Scores, witness: Ints, rules: Sequence[Rule], states: Collection[str]
    ) -> Iterator[Alert]:
        """Weigh new rows under `rules`, and give each change to one of `states`."""
        for metric in dict.fromkeys(rule.metric for rule in rules):
            for variant, judge, rows in scores.streams(metric):
                stream = Stream(metric=metric, variant=variant, judge=judge)
                for scope, of_scope in self._partition(scores, rows):
                    for rule in rules:
                        if rule.metric == metric and _applies(rule, scope):
                            subject = _subject(rule, stream, scope)
                            for watch in self._follow(rule, subject, scores, witness, of_scope):
                                if watch.state in states:
                                    yield _alert(subject, watch)

    def present(self) -> dict[str, Alert]:
        """Where each series stands. Those that are no longer watched are forgotten."""
        memory = self.memory
        oldest = memory.clock - FORGET_AFTER
        memory.streams = [stream for stream in memory.streams if stream.clock >= oldest]
        scopes = [ALL_TRAFFIC]
        scopes += [(name, value) for name in self.segments for value in self._series_of(name)]
        alerts = {}
        for rule in self.rules:
            for stream in self._streams_of(rule.metric):
                for subject in (_subject(rule, stream, s) for s in scopes if _applies(rule, s)):
                    watch = memory.watches.get(subject.alert_id)
                    if watch and watch.clock >= oldest:
                        alerts[subject.alert_id] = _alert(subject, watch)
        memory.watches = {alert_id: memory.watches[alert_id] for alert_id in alerts}
        return alerts

    def _follow(
        self, rule: Rule, subject: Alert, scores: Scores, witness: Ints, rows: Ints
    ) -> Iterator[Watch]:
        values = scores.values[rule.metric][rows]
        if rule.pass_mark is not None:
            values = (values >= rule.pass_mark).astype(float)
        plain = rule.given.test == "plain"
        steps = hourly_steps(scores.time[rows], values, None if plain else witness[rows])
        test = Test(rule.given.below, rule.given.drop, plain, self._budget(rule, subject.segment))
        return follow(self.memory.watches.setdefault(subject.alert_id, Watch()), steps, test)

    def _budget(self, rule: Rule, segment: str | None) -> float:
        """A rule's one false alarm: half for all traffic, half for its segments, by stream."""
        share = 0.5 if rule.all_traffic else 1.0
        if segment:
            series = min(len(self.memory.traffic.get(segment, {})), FOLLOWED + 1)
            share /= len(rule.segments) * max(series, 1)
        return share / max(len(self._streams_of(rule.metric)), 1)

    def _streams_of(self, metric: str) -> list[Stream]:
        return [stream for stream in self.memory.streams if stream.metric == metric]

    def _note_streams(self, metric: str, scores: Scores) -> None:
        known = {(stream.variant, stream.judge): stream for stream in self._streams_of(metric)}
        arrivals = []
        for variant, judge, rows in scores.streams(metric):
            stream = known.get((variant, judge))
            if stream is None:
                stream = Stream(metric=metric, variant=variant, judge=judge)
                self.memory.streams.append(stream)
                arrivals.append((judge, int(scores.batch[rows].min())))
            stream.clock = max(stream.clock, int(scores.time[rows[-1]]))
            stream.batch = max(stream.batch, int(scores.batch[rows].max()))

        for stream in self._streams_of(metric):
            if any(_is_replaced(stream, judge, batch) for judge, batch in arrivals):
                self.memory.streams.remove(stream)
                self.has_new_judge = True

    def _count_traffic(self, segment: str, scores: Scores, newest: int) -> dict[str, float]:
        """Counts fade over about a week, so that the busiest values are those of late."""
        kept = math.exp((self.memory.clock - newest) / FORGET_AFTER)
        counts = {value: n * kept for value, n in self.memory.traffic.get(segment, {}).items()}
        codes, names = scores.labels[segment]
        weights = np.exp((scores.time - newest) / FORGET_AFTER)
        for name, n in zip(names, np.bincount(codes + 1, weights)[1:].tolist(), strict=False):
            counts[name] = counts.get(name, 0) + n
        counted = busiest(counts, COUNTED_VALUES, keep=self._firing_values(segment))
        return {value: counts[value] for value in counted if counts[value] > 1e-3}

    def _firing_values(self, segment: str) -> set[str]:
        return {
            alert.segment_value or ""
            for alert in self.memory.active.values()
            if alert.segment == segment and alert.state == "firing"
        }

    def _series_of(self, segment: str) -> list[str]:
        counts = self.memory.traffic.get(segment, {})
        return [*busiest(counts, keep=self._firing_values(segment)), OTHER]

    def _partition(self, scores: Scores, rows: Ints) -> Iterator[tuple[Scope, Ints]]:
        yield ALL_TRAFFIC, rows
        for segment in self.segments:
            series = self._series_of(segment)
            place = {value: position for position, value in enumerate(series)}
            codes, names = scores.labels[segment]
            places = np.array([place.get(name, place[OTHER]) for name in names], np.int32)
            valued = rows[codes[rows] >= 0]
            for position, of_value in split(valued, places[codes[valued]]):
                yield (segment, series[position]), of_value


def _is_replaced(stream: Stream, new_judge: str | None, first_batch: int) -> bool:
    """Whether a new judge has taken over: this one has scored nothing since the other began."""
    are_rivals = new_judge != stream.judge and MATCHING_JUDGE not in (new_judge, stream.judge)
    return are_rivals and stream.batch < first_batch


def _applies(rule: Rule, scope: Scope) -> bool:
    return rule.all_traffic if scope == ALL_TRAFFIC else scope[0] in rule.segments


def _subject(rule: Rule, stream: Stream, scope: Scope) -> Alert:
    return Alert(
        alert_id=digest(rule.key, stream.variant, stream.judge, scope)[:16],
        rule=rule.name,
        family=rule.family,
        kind="below" if rule.given.below else "drop",
        severity=rule.given.severity,
        metric=rule.metric,
        variant=stream.variant,
        judge=stream.judge,
        segment=scope[0],
        segment_value=scope[1],
        pass_mark=rule.pass_mark,
    )


def _alert(subject: Alert, watch: Watch) -> Alert:
    alert = reading(subject, watch)
    if alert.line is None:
        return replace(alert, summary=f"{alert.rule} is waiting for a baseline.")
    return replace(alert, summary=describe_quality(alert, watch.rebased))
