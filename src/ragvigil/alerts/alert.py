"""One rule on one series, and where it stands."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import orjson

from ragvigil.alerts.detect.detector import State

ACTIVE = ("suspect", "firing")


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    trace_id: str
    score: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    segment: str | None = None
    """With `segment_value`, the part of the alert's traffic that explains most of the fall."""
    segment_value: str | None = None
    segment_mean: float | None = None
    segment_before: float | None = None
    segment_count: int | None = None
    cause: Literal["retrieval", "generation"] | None = None
    worst: list[Example] = field(default_factory=list)
    text: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    """Times are Unix seconds."""

    alert_id: str
    rule: str
    family: str
    kind: Literal["below", "drop", "health"]
    severity: Literal["warning", "critical"] = "warning"
    metric: str | None = None
    variant: str | None = None
    judge: str | None = None
    segment: str | None = None
    segment_value: str | None = None
    pass_mark: float | None = None
    """For a pass rate, the score that passes."""

    state: State = "ok"
    time: int = 0
    since: int | None = None
    value: float | None = None
    baseline: float | None = None
    line: float | None = None
    count: int | None = None
    mending: bool = False
    """Firing, though the latest scores are back at the line."""
    summary: str = ""
    diagnosis: Diagnosis | None = None

    def as_json(self) -> dict[str, Any]:
        """What messages and `run --json` show."""
        fields = asdict(self)
        for private in ("family", "pass_mark", "mending"):
            del fields[private]
        return fields | {"time": iso(self.time), "since": self.since and iso(self.since)}

    def as_row(self) -> dict[str, Any]:
        """The columns of the `alerts` table."""
        row = self.as_json()
        del row["baseline"]
        return row | {
            "time": moment(self.time),
            "since": self.since and moment(self.since),
            "diagnosis": self.diagnosis and orjson.dumps(self.diagnosis).decode(),
        }


def moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def iso(seconds: int) -> str:
    return moment(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")
