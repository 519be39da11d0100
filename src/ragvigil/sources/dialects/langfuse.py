"""Langfuse: scheduled exports in both layouts, exports from its UI, and its API's replies."""

import re
from collections.abc import Iterator, Set
from datetime import datetime
from functools import lru_cache

from ragvigil.sources.dialects.attributes import kind_of, short
from ragvigil.sources.dialects.ids import required
from ragvigil.sources.paths import Record
from ragvigil.sources.spans.span import Span
from ragvigil.sources.values.plain import count, decoded, folded, label, object_in
from ragvigil.sources.values.times import seconds_in

NAME = "Langfuse"
READS = {
    "user_input": "input of the trace, or of its root observation",
    "retrieved_contexts": "output of RETRIEVER observations",
    "response": "output of the trace, or of its root observation",
}

_TRACE_ROW = "(trace)"
_WINDOW_END = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d)-(\d\d)-(\d\d)[^/]*$")
_TRACE_KEYS = frozenset({"projectid", "bookmarked", "htmlpath", "public", "release"})
_SEGMENTS = ("environment", "release", "version", "tags")


def fits(keys: Set[str]) -> bool:
    names = set(map(folded, keys))
    is_observation = {"id", "traceid", "type", "starttime"} <= names
    is_trace = {"id", "timestamp"} <= names and len(names & _TRACE_KEYS) > 1
    is_download = "observations" in names and not names.isdisjoint(("trace", "id"))
    return is_observation or is_trace or is_download


def spans(record: Record, source: str) -> Iterator[Span]:
    window_end = _window_end(source)
    row = _row(record.get("trace") or record)
    if "starttime" in row and "traceid" in row:
        yield _observation(row, window_end, has_trace_row=_is_legacy(record))
        return
    yield _trace(row, window_end)
    for observation in decoded(record.get("observations") or row.get("observations")) or ():
        if isinstance(observation, dict):  # The API's list of traces holds only their ids.
            yield _observation(
                {"traceid": row.get("id")} | _row(observation), None, has_trace_row=True
            )


def _row(record: Record) -> Record:
    """Scheduled exports are in snake case, and the others in camel case."""
    return dict(zip(_folded_keys(tuple(record)), record.values(), strict=True))


@lru_cache(maxsize=64)
def _folded_keys(keys: tuple[str, ...]) -> list[str]:
    return list(map(folded, keys))


def _is_legacy(observation: Record) -> bool:
    """The legacy layout keeps the trace's own fields in a table of their own."""
    is_v2 = observation.get("parent_observation_id") == "" or "trace_name" in observation
    return "trace_id" in observation and not is_v2 and "session_id" not in observation


@lru_cache(maxsize=16)
def _window_end(source: str) -> float | None:
    found = _WINDOW_END.search(source)
    try:
        return found and datetime.fromisoformat("{}T{}:{}:{}Z".format(*found.groups())).timestamp()
    except ValueError:
        return None


def _trace(row: Record, window_end: float | None) -> Span:
    span = Span(required(row.get("id")), _TRACE_ROW, None, label(row.get("name")) or "", "summary")
    span.start = seconds_in(row.get("timestamp"))
    return _with_content(span, row, window_end)


def _observation(row: Record, window_end: float | None, *, has_trace_row: bool) -> Span:
    span = Span(
        required(row.get("traceid")),
        required(row.get("id")),
        label(row.get("parentobservationid")) or (_TRACE_ROW if has_trace_row else None),
        label(row.get("name")) or "",
        kind_of(row.get("type")),
        seconds_in(row.get("starttime")),
        seconds_in(row.get("endtime")),
        row.get("level") == "ERROR",
    )
    if span.kind == "other":
        span.window_end = window_end
        return span
    if span.kind == "model":
        usage = object_in(row.get("usagedetails")) or object_in(row.get("usage"))
        span.model = label(row.get("providedmodelname") or row.get("model"))
        span.input_tokens, span.output_tokens = (
            count(usage.get("input")),
            count(usage.get("output")),
        )
    return _with_content(span, row, window_end)


def _with_content(span: Span, row: Record, window_end: float | None) -> Span:
    span.input, span.output = row.get("input"), row.get("output")
    span.session_id, span.user_id = label(row.get("sessionid")), label(row.get("userid"))
    span.window_end = window_end
    metadata = object_in(row.get("metadata"))
    span.metadata = {key: decoded(row[key]) for key in _SEGMENTS if row.get(key)}
    if metadata:
        span.metadata |= short(
            {key: decoded(value) for key, value in metadata.items() if key not in _OWN}
        )
    return span


_OWN = ("attributes", "resourceAttributes", "scope")
"""Langfuse's copy of the whole OpenTelemetry span."""
