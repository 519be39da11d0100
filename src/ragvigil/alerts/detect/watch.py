"""A detector, with the name of what it watches. Its readings become alerts."""

from dataclasses import dataclass, replace

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.detector import Detector, Reading
from ragvigil.alerts.detect.scan import FallTest
from ragvigil.alerts.wording import clock_time, describe, figure
from ragvigil.analysis.rules import Rule


@dataclass(slots=True, kw_only=True)
class Watch(Detector):
    subject: Alert
    """The alert without its state. Its id outlasts a change of judge."""
    rule_key: str = ""
    revision: int = 0
    """The last rescoring that the series reflects."""

    def present(self, rule: Rule, test: FallTest, phrase: str, last: Alert | None) -> Alert:
        """The current alert. `last` is reused while an incident has no scores by this judge."""
        if self.incident and self.series.index(self.incident.since) == len(self.series):
            return replace(last or self.subject, state="firing", family=self.subject.family)
        if not len(self.series):
            return self.subject
        if not (self.incident or self.is_suspect or last):
            return self.subject  # A healthy series is shown nowhere, so it needs no figures.
        return self.alert(rule, phrase, self.reading(test))

    def alert(self, rule: Rule, phrase: str, reading: Reading, is_over: bool = False) -> Alert:
        baseline, line = (
            None if q is None else rule.shown(q) for q in (reading.baseline, reading.line)
        )
        alert = replace(
            self.subject,
            state=reading.state,
            time=reading.time,
            since=reading.since,
            worse_since=reading.step[0] if reading.step else None,
            until=reading.time if is_over else None,
            value=rule.shown(reading.value),
            baseline=baseline,
            line=line,
            count=reading.count,
            incident=self.alert(rule, phrase, reading.fall, is_over=True) if reading.fall else None,
        )
        with_line = rule.amount is not None and alert.kind != "health"
        summary = describe(alert, phrase, with_line)
        if reading.step:
            before, after = (figure(alert, rule.shown(level)) for level in reading.step[1:])
            summary += f" It got worse at {clock_time(reading.step[0])}, from {before} to {after}."
        return replace(alert, summary=summary)


def detection_of(rule: Rule, evidence: float, tolerance: float = 1) -> FallTest:
    units, test = rule.units, FallTest(plain=rule.plain, evidence=evidence, tolerance=tolerance)
    if rule.amount is None:
        return test
    if rule.has_fixed_line:
        return replace(test, line=units.quality(rule.amount))
    return replace(test, drop=rule.amount / (units.high - units.low))
