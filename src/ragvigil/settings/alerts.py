"""Settings for alert rules and channels."""

from ragvigil.settings.section import Section


class RuleSettings(Section):
    metric: str
    below: float | None = None


class AlertSettings(Section):
    rules: list[RuleSettings] = []
    dashboard_url: str | None = None
