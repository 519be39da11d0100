"""The quality rules in force: those that are listed, or else the default ones."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ragvigil.analysis.evidence import Floats
from ragvigil.analysis.scores import FEEDBACK
from ragvigil.catalogue import Scale
from ragvigil.errors import UsageError
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.settings import Settings
from ragvigil.settings.alerts import RuleSettings
from ragvigil.trace import digest

DEFAULT_DROP = 0.1
"""As a share of the metric's scale."""
MAJORITY = 0.5
DEFAULT_FAMILY = "answers"

RuleKind = Literal["below", "above", "drop", "rise"]
Statistic = Literal["mean", "pass_rate", "flagged"]
KINDS: tuple[RuleKind, ...] = ("below", "above", "drop", "rise")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    name: str
    metric: str
    kind: RuleKind
    amount: float | None = None
    """The line, or the distance from the baseline. None asks only for a clear change."""
    statistic: Statistic = "mean"
    scale: Scale = Scale()  # noqa: RUF009
    """The metric's scale."""
    pass_mark: float | None = None
    """For a share, the score that passes."""
    segment: str | Literal[False] | None = None
    severity: Literal["warning", "critical"] = "warning"
    plain: bool = False
    family: str = DEFAULT_FAMILY
    """Rules of one family can report the same incident, and then share its messages."""

    @property
    def key(self) -> str:
        """Changes with what the rule tests, which makes it a new rule."""
        tested = self.metric, self.kind, self.amount, self.statistic, self.pass_mark
        return digest(self.name, *tested, self.segment, self.plain)[:16]

    @property
    def has_fixed_line(self) -> bool:
        return self.kind in ("below", "above")

    @property
    def units(self) -> Scale:
        """The scale of the statistic, on which worse is the direction that the rule fires in."""
        scale = self.scale if self.statistic == "mean" else Scale()
        return replace(scale, lower_is_better=self.kind in ("above", "rise"))

    def quality(self, scores: Floats) -> Floats:
        """What each score adds to the statistic, in [0, 1], where higher is better."""
        counted: Any = scores
        if self.pass_mark is not None:
            passes = self.scale.quality(scores) >= self.scale.quality(self.pass_mark)
            counted = (~passes if self.statistic == "flagged" else passes).astype(float)
        quality: Floats = np.clip(self.units.quality(counted), 0, 1)
        return quality

    def shown(self, quality: float) -> float:
        return round(float(self.units.score_at(quality)), 6)


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    """What a rule with a fixed line asks of the scores, for a chart or a gauge."""

    rule: str
    metric: str
    statistic: Statistic
    kind: RuleKind
    line: float
    segment: str | None
    """None for all traffic; else the line holds for each value of this segment."""


def rules_of(settings: Settings) -> list[Rule]:
    if settings.alerts.rules is not None:
        listed = (_rule(given, settings) for given in settings.alerts.rules)
        return [replace(rule, family=rule.name) for rule in listed]
    rules = []
    if FLAGGED_METRIC in settings.selected_metrics:
        ceiling = flagged_above(MAJORITY, settings)
        rules += [replace(ceiling, name="flagged answers rise", kind="rise", amount=None), ceiling]
    for metric in settings.selected_metrics:
        rules += [_rule(given, settings) for given in _defaults_of(metric, settings)]
    if FEEDBACK not in settings.selected_metrics:
        rules.append(Rule(name="feedback drop", metric=FEEDBACK, kind="drop"))
    return rules


def flagged_above(share: float, settings: Settings) -> Rule:
    return _rule(RuleSettings(metric=FLAGGED_METRIC, statistic="flagged", above=share), settings)


def lines(settings: Settings) -> list[Line]:
    return [
        Line(
            rule=rule.name,
            metric=rule.metric,
            statistic=rule.statistic,
            kind=rule.kind,
            line=rule.amount,
            segment=rule.segment or None,
        )
        for rule in rules_of(settings)
        if rule.has_fixed_line and rule.amount is not None
    ]


def check_rules(settings: Settings) -> None:
    """Refuse a rule that could never fire, and two that could not be told apart."""
    metrics = settings.selected_metrics
    for given in settings.alerts.rules or []:
        if given.metric not in (*metrics, FEEDBACK):
            raise UsageError(
                f"An alert rule names the metric {given.metric!r}, which is not scored. "
                f"Name one of {', '.join(metrics)}, or add it to `metrics`."
            )
        if isinstance(given.segment, str) and given.segment not in settings.segments:
            raise UsageError(
                f"An alert rule names the segment {given.segment!r}, which is not listed. "
                f"Add it to `segments`, which now holds {', '.join(settings.segments) or 'none'}."
            )
        _check_amount(_rule(given, settings))
    for name, count in Counter(rule.name for rule in rules_of(settings)).items():
        if count > 1:
            raise UsageError(f"Two alert rules are called {name!r}. Give one a `name` of its own.")


def _check_amount(rule: Rule) -> None:
    units, amount = rule.units, rule.amount or 0
    if rule.has_fixed_line:
        is_possible = 0 < units.quality(amount) <= 1
    else:
        is_possible = amount < units.high - units.low
    if not is_possible:
        raise UsageError(
            f"The alert rule {rule.name!r} does not fit its scale, which runs from {units.low:g} "
            f"to {units.high:g}. Change its `{rule.kind}`."
        )


def _defaults_of(metric: str, settings: Settings) -> list[RuleSettings]:
    scale, threshold = settings.scale(metric), settings.threshold(metric)
    line, change = ("above", "rise") if scale.lower_is_better else ("below", "drop")
    rules: list[dict[str, Any]] = []
    if scale.quality(threshold) == 1 and metric in settings.thresholds:
        # No mean is perfect. For faithfulness, the rules on flagged answers say this already.
        rules += [{"statistic": "pass_rate", "below": MAJORITY}] if metric != FLAGGED_METRIC else []
    elif scale.quality(threshold) > 0:
        rules.append({line: threshold})
    rules.append({change: round(DEFAULT_DROP * (scale.high - scale.low), 6)})
    return [RuleSettings(metric=metric, **rule) for rule in rules]


def _rule(given: RuleSettings, settings: Settings) -> Rule:
    kind = next(kind for kind in KINDS if getattr(given, kind) is not None)
    is_scored = given.metric in settings.selected_metrics
    threshold = settings.threshold(given.metric) if is_scored else settings.score_threshold
    return Rule(
        name=given.name or _describe(given, kind),
        metric=given.metric,
        kind=kind,
        amount=getattr(given, kind),
        statistic=given.statistic,
        scale=settings.scale(given.metric) if is_scored else Scale(),
        pass_mark={"mean": None, "pass_rate": threshold, "flagged": 1.0}[given.statistic],
        segment=given.segment,
        severity=given.severity,
        plain=given.test == "plain",
    )


def _describe(given: RuleSettings, kind: RuleKind) -> str:
    amount, test = getattr(given, kind), kind if kind in ("below", "above") else f"{kind} of"
    name = {
        "mean": f"{given.metric} {test} {amount:g}",
        "pass_rate": f"{given.metric} pass rate {test} {amount:g}",
        "flagged": f"flagged answers {test} {100 * amount:g}%",
    }[given.statistic]
    return f"{name} by {given.segment}" if given.segment else name
