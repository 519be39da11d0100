"""The one span type that every dialect becomes."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["summary", "step", "tool", "retriever", "reranker", "model", "other"]
"""`summary` is a tool's own record of the whole trace. `other` has no content that matters."""


@dataclass(slots=True)
class Span:
    """`input` and `output` stay as they were written: a trace needs those of only a few spans."""

    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str = ""
    kind: Kind | None = None
    start: float | None = None
    """Seconds since 1970, as `end` is."""
    end: float | None = None
    error: bool | None = None

    input: Any = None
    output: Any = None
    documents: list[str] | None = None
    reference: str | None = None

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    session_id: str | None = None
    user_id: str | None = None
    metadata: dict[str, Any] | None = None
    shown_id: str | None = None
    """The id by which the tracing tool shows the trace, where that is not `trace_id`."""

    running: bool = False
    """True for the record of a step's start, which a later one completes."""
    window_end: float | None = None
    """In an export by start time: spans that start after this are in a later file."""
    source: str = ""
    position: int = 0
    arrived: float = 0
    """When its object was written."""

    # Waiting spans are stored by position, so new fields go last.
    feedback: bool | float | None = None
    document_ids: list[str | None] | None = None
    """Those of `documents`, while the span is stored."""
