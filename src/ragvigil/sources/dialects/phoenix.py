"""Phoenix: one row for each span. The OpenTelemetry SDK's console exporter writes the same."""

from collections.abc import Iterator, Set
from functools import lru_cache
from typing import Any

from ragvigil.sources.dialects.attributes import (
    Attributes,
    add_event_data,
    fill_in,
    kind_of,
    resource_metadata,
)
from ragvigil.sources.paths import Record
from ragvigil.sources.spans.span import Span, hex_id, required
from ragvigil.sources.values.plain import label, object_in
from ragvigil.sources.values.reprs import structure_in
from ragvigil.sources.values.times import seconds_in

NAME = "Phoenix"
READS = {
    "user_input": "attributes.input.value",
    "retrieved_contexts": "attributes.reranker.output_documents or attributes.retrieval.documents",
    "response": "attributes.output.value",
}

_PREFIX = "attributes."
_WHOLE = ("input.value", "output.value", "metadata")
_PRINTED_IN_CSV = ("llm.input_messages", "llm.output_messages", "metadata")


def fits(keys: Set[str]) -> bool:
    if "context.trace_id" in keys:
        return True
    has_ids = "context" in keys or {"trace_id", "span_id"} <= keys
    return has_ids and "start_time" in keys and not keys.isdisjoint(("attributes", "span_kind"))


def spans(record: Record, source: str) -> Iterator[Span]:
    ids = object_in(structure_in(record["context"])) if "context" in record else record
    status = record.get("status_code") or object_in(record.get("status")).get("status_code")
    resource = object_in(record["resource"]).get("attributes") if "resource" in record else None
    span = Span(
        required(hex_id(record.get("context.trace_id") or ids.get("trace_id"))),
        required(hex_id(record.get("context.span_id") or ids.get("span_id"))),
        hex_id(record.get("parent_id") or record.get("parent_span_id")),
        label(record.get("name")) or "",
        kind_of(record["span_kind"]) if record.get("span_kind") else None,
        seconds_in(record.get("start_time")),
        seconds_in(record.get("end_time")),
        status == "ERROR",
        metadata=resource_metadata(resource) if resource else None,
    )
    if span.kind != "other":
        attributes = _attributes(record)
        fill_in(span, attributes)
        if type(events := record.get("events")) is list and events:
            named = (event for event in events if isinstance(event, dict))
            pairs = ((str(e.get("name")), object_in(e.get("attributes"))) for e in named)
            add_event_data(span, attributes, pairs)
    yield span


def _attributes(record: Record) -> Attributes:
    if "attributes" in record:
        nested = object_in(structure_in(record["attributes"]))
    else:
        nested = {name: record[key] for name, key in _columns(tuple(record))}
    attributes: Attributes = {}
    _flatten(nested, "", attributes)
    for key in _PRINTED_IN_CSV:
        if key in attributes:
            attributes[key] = structure_in(attributes[key])
    return attributes


@lru_cache(maxsize=256)
def _columns(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(key.removeprefix(_PREFIX), key) for key in keys if key.startswith(_PREFIX)]


def _flatten(nested: dict[str, Any], prefix: str, flat: Attributes) -> None:
    for key, value in nested.items():
        if type(value) is dict and prefix + key not in _WHOLE:
            _flatten(value, f"{prefix}{key}.", flat)
        elif value is not None:
            flat[prefix + key] = value
