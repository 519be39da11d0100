"""The quality rules in force."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from ragvigil.errors import UsageError
from ragvigil.settings import Settings
from ragvigil.settings.alerts import RuleSettings
from ragvigil.trace import digest

DEFAULT_DROP = 0.1


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    """What a "below" rule asks of the scores."""

    rule: str
    metric: str
    statistic: Literal["mean", "pass_rate"]
    line: float
    segment: str | None
    """None for all traffic; else the line holds for each value of this segment."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    key: str
    """Changes with the rule's settings, which makes it a new rule."""
    name: str
    family: str
    """Rules of one family report the same trouble, and share their messages."""
    given: RuleSettings
    all_traffic: bool
    segments: tuple[str, ...]
    pass_mark: float | None
    """For a pass rate, the score that passes."""

    @property
    def metric(self) -> str:
        return self.given.metric


def rules_of(settings: Settings) -> list[Rule]:
    if settings.alerts.rules is not None:
        return [_rule(given, settings) for given in settings.alerts.rules]
    rules = []
    for metric in settings.selected_metrics:
        if settings.score_threshold > 0:
            below = RuleSettings(metric=metric, below=settings.score_threshold)
            rules.append(_rule(below, settings, family=metric))
        rules.append(_rule(RuleSettings(metric=metric, drop=DEFAULT_DROP), settings, family=metric))
    return rules


def lines(settings: Settings) -> list[Line]:
    """The line of each "below" rule in force, the default ones included."""
    return [
        Line(
            rule=rule.name,
            metric=rule.metric,
            statistic=rule.given.statistic,
            line=rule.given.below,
            segment=rule.given.segment or None,
        )
        for rule in rules_of(settings)
        if rule.given.below is not None
    ]


def check_rules(settings: Settings) -> None:
    """Refuse a rule that could never fire, and two that could not be told apart."""
    metrics = settings.selected_metrics
    for given in settings.alerts.rules or []:
        if given.metric not in metrics:
            raise UsageError(
                f"An alert rule names the metric {given.metric!r}, which is not scored. "
                f"Name one of {', '.join(metrics)}, or add it to `metrics`."
            )
        if isinstance(given.segment, str) and given.segment not in settings.segments:
            raise UsageError(
                f"An alert rule names the segment {given.segment!r}, which is not recorded. "
                f"Add it to `segments`, which now holds {', '.join(settings.segments) or 'none'}."
            )
    for name, count in Counter(rule.name for rule in rules_of(settings)).items():
        if count > 1:
            raise UsageError(f"Two alert rules are called {name!r}. Give one a `name` of its own.")


def _rule(given: RuleSettings, settings: Settings, family: str | None = None) -> Rule:
    name = given.name or _describe(given)
    pass_mark = settings.score_threshold if given.statistic == "pass_rate" else None
    if given.segment is None:
        segments = tuple(settings.segments)
    else:
        segments = (given.segment,) if given.segment else ()
    return Rule(
        key=digest(name, given.model_dump(), pass_mark)[:16],
        name=name,
        family=family or name,
        given=given,
        all_traffic=not given.segment,
        segments=segments,
        pass_mark=pass_mark,
    )


def _describe(given: RuleSettings) -> str:
    words = [given.metric]
    if given.statistic == "pass_rate":
        words.append("pass rate")
    words.append(f"below {given.below:g}" if given.below else f"drop of {given.drop:g}")
    if given.segment:
        words.append(f"by {given.segment}")
    return " ".join(words)
