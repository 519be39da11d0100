"""One rule on one series, and where it stands."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import orjson

from ragvigil.analysis.diagnosis import Diagnosis
from ragvigil.analysis.rows import moment
from ragvigil.analysis.rules import RuleKind

ACTIVE = ("suspect", "firing")

AlertState = Literal["ok", "suspect", "firing", "resolved"]
Scope = tuple[str | None, str | None]
"""A segment and its value."""
ALL_TRAFFIC: Scope = (None, None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    """Times are Unix seconds, and figures are in the units of `statistic`."""

    alert_id: str
    incident_id: str | None = None
    """The id that its incident was announced under, if that is another."""
    rule: str
    family: str
    kind: RuleKind | Literal["health"]
    severity: Literal["warning", "critical"] = "warning"
    metric: str | None = None
    statistic: str | None = None
    variant: str | None = None
    judge: str | None = None
    segment: str | None = None
    segment_value: str | None = None

    state: AlertState = "ok"
    time: int = 0
    since: int | None = None
    worse_since: int | None = None
    """When a further fall began, within the incident."""
    until: int | None = None
    """Set once the incident is over."""
    value: float | None = None
    baseline: float | None = None
    line: float | None = None
    count: int | None = None
    summary: str = ""
    diagnosis: Diagnosis | None = None
    incident: "Alert | None" = None
    """On a recovery: the incident that it ends, with its final figures."""

    @property
    def scope(self) -> Scope:
        return self.segment, self.segment_value

    @property
    def diagnosed_scope(self) -> Scope:
        found = self.diagnosis
        return (found.segment, found.segment_value) if found else ALL_TRAFFIC

    def as_json(self) -> dict[str, Any]:
        """What messages and `run --json` show."""
        fields = asdict(self)
        del fields["family"], fields["incident"]
        fields["incident_id"] = self.incident_id or self.alert_id
        for holder in (fields, *(fields["diagnosis"] or {}).get("changes", [])):
            for name in holder.keys() & {"time", "since", "worse_since", "until"}:
                holder[name] = holder[name] and iso(holder[name])
        return fields

    def as_row(self) -> dict[str, Any]:
        """The columns of the `alerts` table."""
        row = self.as_json()
        del row["incident_id"], row["worse_since"], row["until"]
        return row | {
            "time": moment(self.time),
            "since": self.since and moment(self.since),
            "diagnosis": row["diagnosis"] and orjson.dumps(row["diagnosis"]).decode(),
        }


def iso(seconds: int) -> str:
    return moment(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")
