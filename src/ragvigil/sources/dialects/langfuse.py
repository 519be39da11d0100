"""Langfuse: scheduled exports in both layouts, exports from its UI, and its API's replies."""

import re
from collections.abc import Iterator, Set
from datetime import datetime
from functools import lru_cache

from ragvigil.sources.dialects.attributes import is_metadata, kind_of
from ragvigil.sources.paths import Record
from ragvigil.sources.spans.span import Span, required
from ragvigil.sources.values.feedback import feedback_among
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
_COPIES = ("attributes", "resourceAttributes", "scope")
_DAY = 86_400
_SEGMENTS = ("environment", "release", "version", "tags")


def fits(keys: Set[str]) -> bool:
    names = set(map(folded, keys))
    is_observation = {"id", "traceid", "type", "starttime"} <= names
    is_trace = {"id", "timestamp"} <= names and len(names & _TRACE_KEYS) > 1
    is_download = "observations" in names and not names.isdisjoint(("trace", "id"))
    return is_observation or is_trace or is_download


def spans(record: Record, source: str) -> Iterator[Span]:
    row = _row(record.get("trace") or record)
    is_observation = "starttime" in row and "traceid" in row
    span = _observation(row, has_trace_row=_is_legacy(record)) if is_observation else _trace(row)
    if "project_id" in record and span.start:
        # A scheduled export is named for the end of its window. If it was renamed, assume a day.
        named = _time_in_name(source) or 0
        span.window_end = named if named >= span.start else span.start + _DAY
    yield span
    for observation in decoded(record.get("observations") or row.get("observations")) or ():
        if isinstance(observation, dict):  # The API's list of traces holds only their ids.
            yield _observation({"traceid": span.trace_id} | _row(observation), has_trace_row=True)


def _row(record: Record) -> Record:
    """Scheduled exports are in snake case, and the others in camel case."""
    return dict(zip(_folded_keys(tuple(record)), record.values(), strict=True))


@lru_cache(maxsize=64)
def _folded_keys(keys: tuple[str, ...]) -> list[str]:
    return list(map(folded, keys))


def _is_legacy(observation: Record) -> bool:
    """The legacy layout keeps trace-level fields in a separate table."""
    is_v2 = observation.get("parent_observation_id") == "" or "trace_name" in observation
    return "trace_id" in observation and not is_v2 and "session_id" not in observation


@lru_cache(maxsize=16)
def _time_in_name(source: str) -> float | None:
    found = _WINDOW_END.search(source)
    try:
        return (
            datetime.fromisoformat("{}T{}:{}:{}Z".format(*found.groups())).timestamp()
            if found
            else None
        )
    except ValueError:
        return None


def _trace(row: Record) -> Span:
    span = Span(required(row.get("id")), _TRACE_ROW, None, label(row.get("name")) or "", "summary")
    span.start = seconds_in(row.get("timestamp"))
    if isinstance(scores := decoded(row.get("scores")), list):
        given = (score for score in scores if isinstance(score, dict))  # A list has only their ids.
        span.feedback = feedback_among({str(s.get("name")): s.get("value") for s in given})
    return _with_content(span, row)


def _observation(row: Record, *, has_trace_row: bool) -> Span:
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
        return span
    if span.kind == "model":
        usage = object_in(row.get("usagedetails")) or object_in(row.get("usage"))
        span.model = label(row.get("providedmodelname") or row.get("model"))
        span.input_tokens, span.output_tokens = (
            count(usage.get("input")),
            count(usage.get("output")),
        )
    return _with_content(span, row)


def _with_content(span: Span, row: Record) -> Span:
    span.input, span.output = row.get("input"), row.get("output")
    span.session_id, span.user_id = label(row.get("sessionid")), label(row.get("userid"))
    span.metadata = {key: row[key] for key in _SEGMENTS if row.get(key)} | object_in(
        row.get("metadata")
    )
    if "attributes" in span.metadata:
        span.name = (
            label(object_in(span.metadata["attributes"]).get("ai.toolCall.name")) or span.name
        )
    span.metadata = {key: value for key, value in span.metadata.items() if _is_kept(key)}
    return span


@lru_cache(maxsize=1024)
def _is_kept(key: str) -> bool:
    """Metadata has a copy of the OpenTelemetry span, which v2 flattens into `attributes.<name>`."""
    holder, _, attribute = key.partition(".")
    return holder not in _COPIES or (bool(attribute) and is_metadata(attribute))
