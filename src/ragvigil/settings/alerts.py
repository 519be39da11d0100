"""Settings for alert rules and channels."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, TypeAdapter, model_validator

from ragvigil.settings.sections import Section

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _read_duration(value: object) -> object:
    if value is False or value in (None, "off", "false"):
        return None
    if isinstance(value, timedelta) or str(value).startswith("P"):
        return value
    pattern = r"(\d{1,6}(?:\.\d+)?) ?(s|seconds?|m|min|minutes?|h|hours?|d|days?)"
    if match := re.fullmatch(pattern, str(value).strip().lower()):
        return timedelta(**{_UNITS[match[2][0]]: float(match[1])})
    raise ValueError('give a number with its unit, such as "90m", "24h" or "7d", or "off"')


def _check_http(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("give a URL that starts with http:// or https://")
    return url


def _check_secret_http(url: SecretStr) -> SecretStr:
    return SecretStr(_check_http(url.get_secret_value().strip()))


Duration = Annotated[
    Annotated[timedelta, Field(gt=timedelta(0))] | None, BeforeValidator(_read_duration)
]
SecretUrl = Annotated[SecretStr, AfterValidator(_check_secret_http)]


def _or_auto(value: object) -> object:
    return value if value == "auto" else TypeAdapter(Duration).validate_python(value)


AutoDuration = Annotated[timedelta | Literal["auto"] | None, BeforeValidator(_or_auto)]


class RuleSettings(Section):
    metric: str
    """A metric that is scored, or `feedback`."""
    below: float | None = Field(default=None, allow_inf_nan=False)
    """Alert when the statistic is below this line."""
    above: float | None = Field(default=None, allow_inf_nan=False)
    """The same, for a statistic of which less is better."""
    drop: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Alert when the statistic is this far below its own trailing baseline."""
    rise: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """The same, for a statistic of which less is better."""
    statistic: Literal["mean", "pass_rate", "flagged"] = "mean"
    """Or the share of scores that meet the metric's threshold, or the share of flagged answers."""
    segment: str | Literal[False] | None = None
    """Unset: all traffic and every segment. A name: only that segment. False: no segments."""
    severity: Literal["warning", "critical"] = "warning"
    test: Literal["sequential", "plain"] = "sequential"
    """A plain test fires as soon as the statistic crosses the line, whatever the evidence."""
    name: str | None = Field(default=None, min_length=1, max_length=100)
    """What messages and tables call the rule."""

    @model_validator(mode="after")
    def _has_one_line(self) -> Self:
        if sum(x is not None for x in (self.below, self.above, self.drop, self.rise)) != 1:
            raise ValueError(
                "give each rule one of `below`, `above`, `drop` and `rise`; for two, list two rules"
            )
        if self.statistic == "flagged" and self.metric != "faithfulness":
            raise ValueError('answers are flagged by one metric: write metric = "faithfulness"')
        return self


class AlertSettings(Section):
    rules: list[RuleSettings] | None = None
    """Unset, rules watch flagged answers, each metric and feedback. A list replaces those."""

    health: bool = True
    """Alert on failed runs, silence, a failing judge, a backlog, and rising shares of bad rows."""
    quiet_after: AutoDuration = "auto"
    """Alert when no object has arrived for this long. "auto" follows the source's usual gaps."""
    remind_after: AutoDuration = "auto"
    """Repeat a firing alert this long after its last message. "auto" is a day, then less often."""

    webhook: SecretUrl | None = None
    """A URL to which each message is posted as JSON."""
    notify: list[SecretStr] = Field(default_factory=list)
    """Apprise URLs: Slack, Teams, e-mail, PagerDuty and others."""
    alertmanager: SecretUrl | None = None
    """The base URL of a Prometheus Alertmanager."""
    prefect_events: bool = True
    """Emit each message as a Prefect event, for automations."""
    timeout: float = Field(default=10, gt=0, le=300)
    """The seconds that a channel has to take one message."""

    dashboard_url: Annotated[str, AfterValidator(_check_http)] | None = None
    """Where people reach the dashboard. Unset, messages give the page's place under `output`."""
    include_text: bool = False
    """Quote the worst questions and answers in messages to `webhook` and `notify`."""
