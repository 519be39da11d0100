"""What one run hands to the next."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from ragvigil.trace import Trace


class PendingTrace(BaseModel):
    trace: Trace
    tries: int = 0


class State(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    pending: list[PendingTrace] = []
    """Traces that wait for the judge."""
    spans: bytes | None = None
    """Traces that wait for more of their spans, as `SpanBuffer` dumps them."""
    waiting_for_spans: int = 0
    alerts: dict[str, Any] = {}
    """Detectors and unsent messages."""
    judges: dict[str, str] = {}
    """The judge of each metric at the last run, to notice a change."""
    fields: dict[str, Any] | None = None
    """`[fields]` and `golden` at the last run, likewise."""
    format_version: int = 1
    """The format at the last run, to notice an upgrade."""
    newest_arrival: datetime | None = None
    """When the newest object that brought new records was written."""
    bad_input: str | None = None
    """Set when most of what a run read was bad, until one reads mostly good records."""
    text_removed_before: datetime | None = None

    @property
    def waiting(self) -> int:
        return len(self.pending) + self.waiting_for_spans

    def but(self, **changes: Any) -> "State":
        return self.model_copy(update=changes)
