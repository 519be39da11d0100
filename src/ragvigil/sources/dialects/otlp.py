"""OTLP, as JSON and as protobuf."""

from collections.abc import Iterator, Set
from typing import Any

from ragvigil.sources.dialects.attributes import (
    DATA_EVENTS,
    Attributes,
    Event,
    add_event_data,
    fill_in,
    resource_metadata,
)
from ragvigil.sources.paths import Record
from ragvigil.sources.spans.span import Span, hex_id, required
from ragvigil.sources.values.documents import documents_in
from ragvigil.sources.values.plain import object_in
from ragvigil.sources.values.reprs import structure_in

NAME = "OTLP"
READS = {
    "user_input": "input.value, gen_ai.input.messages or traceloop.entity.input",
    "retrieved_contexts": "the documents of reranker or retriever spans",
    "response": "output.value, gen_ai.output.messages or traceloop.entity.output",
}

_ERROR = 2
_ERRORS = (_ERROR, "STATUS_CODE_ERROR", "2")
_LATEST_NANOSECOND = 2**63
_QUERY_RESULTS = ("db.query.result", "db.search.result")
_WITH_CONTENT = (*_QUERY_RESULTS, *DATA_EVENTS, "gen_ai.client.inference.operation.details")


def fits(keys: Set[str]) -> bool:
    return not keys.isdisjoint(("resourceSpans", "resource_spans", "scopeSpans"))


def spans(record: Record, source: str) -> Iterator[Span]:
    if "resource_spans" in record:
        record = _camel_case(record)
    groups = [record] if "scopeSpans" in record else record.get("resourceSpans")
    for group in groups or ():
        resource = resource_metadata(_attributes(group.get("resource") or {}))
        for scope in group.get("scopeSpans") or group.get("instrumentationLibrarySpans") or ():
            for item in scope.get("spans") or ():
                span = Span(
                    required(hex_id(item.get("traceId"))),
                    required(hex_id(item.get("spanId"))),
                    hex_id(item.get("parentSpanId")),
                    str(item.get("name", "")),
                    None,
                    _seconds(int(item.get("startTimeUnixNano") or 0)),
                    _seconds(int(item.get("endTimeUnixNano") or 0)),
                    (item.get("status") or {}).get("code") in _ERRORS,
                    metadata=resource,
                )
                events = [
                    (event["name"], _attributes(event))
                    for event in item.get("events") or ()
                    if event.get("name") in _WITH_CONTENT
                ]
                yield _described(span, _attributes(item), events)


def protobuf_spans(message: Any) -> Iterator[Span]:
    for group in message.resource_spans:
        resource = resource_metadata(_protobuf_attributes(group.resource.attributes))
        for scope in group.scope_spans:
            for item in scope.spans:
                parent = item.parent_span_id
                span = Span(
                    required(item.trace_id.hex()),
                    required(item.span_id.hex()),
                    parent.hex() if any(parent) else None,
                    item.name,
                    None,
                    _seconds(item.start_time_unix_nano),
                    _seconds(item.end_time_unix_nano),
                    item.status.code == _ERROR,
                    metadata=resource,
                )
                events = [
                    (event.name, _protobuf_attributes(event.attributes))
                    for event in item.events
                    if event.name in _WITH_CONTENT
                ]
                yield _described(span, _protobuf_attributes(item.attributes), events)


def _described(span: Span, attributes: Attributes, events: list[Event]) -> Span:
    """Some instrumentation keeps messages, or the results of a vector search, in events."""
    results = []
    for name, fields in events:
        if name in _QUERY_RESULTS:
            document = fields.get("db.query.result.document")
            metadata = fields.get(f"{name}.metadata") or fields.get(f"{name}.entity")
            result = {"text": document} if document else object_in(structure_in(metadata))
            results.append({"id": fields.get(f"{name}.id")} | result)
        elif name not in DATA_EVENTS:
            attributes = fields | attributes
    fill_in(span, attributes)
    if events:
        add_event_data(span, attributes, events)
    if results:
        span.kind, span.documents = "retriever", documents_in(results)
    return span


def _seconds(nanoseconds: int) -> float | None:
    return nanoseconds // 1000 / 1e6 if 0 < nanoseconds < _LATEST_NANOSECOND else None


def _attributes(holder: Record, key: str = "attributes") -> Attributes:
    attributes = {}
    for pair in holder.get(key) or ():
        value = pair.get("value")
        if value:
            attributes[pair["key"]] = (
                value["stringValue"] if "stringValue" in value else _value(value)
            )
    return attributes


def _value(value: Record) -> Any:
    for kind, content in value.items():
        if kind == "arrayValue":
            return [_value(item) for item in content.get("values") or ()]
        if kind == "kvlistValue":
            return _attributes(content, "values")
        if kind == "intValue":
            return int(content) if len(str(content)) < 19 else str(content)
        return content
    return None


def _protobuf_attributes(pairs: Any) -> Attributes:
    return {pair.key: pair.value.string_value or _protobuf_value(pair.value) for pair in pairs}


def _protobuf_value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_protobuf_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _protobuf_attributes(value.kvlist_value.values)
    return None if kind in (None, "bytes_value") else getattr(value, kind)


def _camel_case(value: Any) -> Any:
    """Generic protobuf converters can keep the fields' own names."""
    if isinstance(value, list):
        return [_camel_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key[:1] + key.title().replace("_", "")[1:] if "_" in key else key: _camel_case(item)
        for key, item in value.items()
    }
