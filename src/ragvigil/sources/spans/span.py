"""The one span type that every dialect becomes, and its ids, however a file spells them."""

import base64
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from ragvigil.sources.limits import BadContent
from ragvigil.sources.values.plain import label

SpanKind = Literal["summary", "step", "tool", "retriever", "reranker", "model", "other"]
"""`summary` is a tool's own record of the whole trace. `other` has no content that matters."""
_HEX = re.compile(r"(?:0x)?([0-9a-fA-F]{32}|[0-9a-fA-F]{16})")
_BASE64 = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)


@dataclass(slots=True)
class Span:
    """`input` and `output` are left unparsed, since a trace needs those of only a few spans."""

    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str = ""
    kind: SpanKind | None = None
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
    """The ids of `documents`, copied here for storage, which keeps only their texts."""
    has_text: bool = True
    """False for a stub: only the ids and the place of a span whose text must not be stored."""


def required(value: Any) -> str:
    found = value if type(value) is str else label(value)
    if not found:
        raise BadContent("The span has no id, or no trace id. Export those fields too.")
    return found


@lru_cache(maxsize=1024)
def hex_id(value: Any) -> str | None:
    """An OpenTelemetry id in lower-case hex. All zeros is no id, and any other kind is kept."""
    if type(value) is str and (found := _HEX.fullmatch(value)):
        return found[1].lower() if found[1].strip("0") else None
    text = label(value)
    if text and _BASE64.fullmatch(text):
        return hex_id(base64.urlsafe_b64decode(text).hex())
    return text
