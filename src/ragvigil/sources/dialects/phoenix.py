"""Phoenix: one row for each span. The OpenTelemetry SDK's console exporter writes the same."""

from collections.abc import Iterator, Set
from typing import Any

from ragvigil.sources.dialects.attributes import Attributes, describe, kind_of, resource_metadata
from ragvigil.sources.dialects.ids import hex_id, required
from ragvigil.sources.paths import Record
from ragvigil.sources.spans.span import Span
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
_LISTS = ("llm.input_messages", "llm.output_messages")


def fits(keys: Set[str]) -> bool:
    if "context.trace_id" in keys:
        return True
    has_ids = "context" in keys or {"trace_id", "span_id"} <= keys
    return has_ids and "start_time" in keys and not keys.isdisjoint(("attributes", "span_kind"))


def spans(record: Record, source: str) -> Iterator[Span]:
    ids = object_in(structure_in(record.get("context"))) or record
    status = record.get("status_code") or object_in(record.get("status")).get("status_code")
    resource = object_in(record.get("resource")).get("attributes")
    span = Span(
        required(hex_id(label(record.get("context.trace_id") or ids.get("trace_id")))),
        required(hex_id(label(record.get("context.span_id") or ids.get("span_id")))),
        hex_id(label(record.get("parent_id") or record.get("parent_span_id"))),
        label(record.get("name")) or "",
        kind_of(record.get("span_kind")),
        seconds_in(record.get("start_time")),
        seconds_in(record.get("end_time")),
        status == "ERROR",
        metadata=resource_metadata(resource) if resource else None,
    )
    yield span if span.kind == "other" else describe(span, _attributes(record))


def _attributes(record: Record) -> Attributes:
    attributes: Attributes = {}
    if "attributes" in record:
        _flatten(object_in(structure_in(record["attributes"])), "", attributes)
    else:
        columns = {
            key[len(_PREFIX) :]: value
            for key, value in record.items()
            if value is not None and key.startswith(_PREFIX)
        }
        _flatten(columns, "", attributes)
    # In CSV, lists and objects are printed.
    for key in (*_LISTS, "metadata"):
        if isinstance(attributes.get(key), str):
            attributes[key] = structure_in(attributes[key])
    return attributes


def _flatten(nested: dict[str, Any], prefix: str, flat: Attributes) -> None:
    for key, value in nested.items():
        if type(value) is dict and prefix + key not in _WHOLE:
            _flatten(value, f"{prefix}{key}.", flat)
        elif value is not None:
            flat[prefix + key] = value
