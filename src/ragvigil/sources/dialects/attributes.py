"""What a span's attributes say, in OpenInference, OpenTelemetry GenAI, OpenLLMetry or MLflow.

They are read together, because one application often has several of them.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from ragvigil.sources.spans.span import Span, SpanKind
from ragvigil.sources.values.document_ids import id_of, with_ids
from ragvigil.sources.values.documents import documents_in
from ragvigil.sources.values.messages import message_in
from ragvigil.sources.values.plain import count, decoded, label, object_in
from ragvigil.sources.values.reprs import structure_in

Attributes = dict[str, Any]
Event = tuple[str, Attributes]
"""A span event's name and attributes."""
DATA_EVENTS = ("data.input", "data.output")

_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("llm", "chat", "chat_model", "generation", "completion"), "model"),
    **dict.fromkeys(("text_completion", "generate_content"), "model"),
    **dict.fromkeys(("retriever", "retrieval", "retrieve"), "retriever"),
    **dict.fromkeys(("reranker", "rerank"), "reranker"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("embedding", "embeddings", "evaluator", "guardrail", "prompt"), "other"),
}

# For each field of a span, the attributes that may hold it, best first.
_NAMES = {
    "kind": (
        *("openinference.span.kind", "mlflow.spanType", "langfuse.observation.type"),
        *(
            "langsmith.span.kind",
            "gen_ai.operation.name",
            "llm.request.type",
            "traceloop.span.kind",
        ),
    ),
    "input": (
        *("gen_ai.retrieval.query.text", "traceloop.entity.input", "mlflow.spanInputs"),
        *("gen_ai.input.messages", "input.value", "langfuse.observation.input"),
        *("langfuse.trace.input", "gen_ai.prompt", "reranker.query"),
    ),
    "output": (
        *("gen_ai.retrieval.documents", "traceloop.entity.output", "mlflow.spanOutputs"),
        *("gen_ai.output.messages", "output.value", "langfuse.observation.output"),
        *("langfuse.trace.output", "gen_ai.completion", "gen_ai.tool.call.result"),
    ),
    "model": (
        *("llm.model_name", "gen_ai.response.model", "gen_ai.request.model", "mlflow.llm.model"),
        "langfuse.observation.model.name",
    ),
    "input_tokens": (
        "llm.token_count.prompt",
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
    ),
    "output_tokens": (
        *("llm.token_count.completion", "gen_ai.usage.output_tokens"),
        "gen_ai.usage.completion_tokens",
    ),
    "session_id": (
        *("session.id", "gen_ai.conversation.id", "traceloop.association.properties.session_id"),
        *("traceloop.association.properties.chat_id", "traceloop.association.properties.thread_id"),
    ),
    "user_id": ("user.id", "enduser.id", "traceloop.association.properties.user_id"),
    "shown_id": ("mlflow.traceRequestId",),
    "name": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name"),
    "usage": ("mlflow.chat.tokenUsage",),
    "metadata": ("metadata",),
    "documents": ("reranker.output_documents", "retrieval.documents"),
    "prompt": ("llm.input_messages",),
    "completion": ("llm.output_messages",),
}
_FIELD_AND_RANK = {
    name: (field, rank) for field, names in _NAMES.items() for rank, name in enumerate(names)
}
_DETAILS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("model", "session_id", "user_id", "shown_id"), label),
    **dict.fromkeys(("input_tokens", "output_tokens"), count),
}

# Lists are flattened into one attribute for each item and key.
_LIST_ITEM = re.compile(
    r"(?:(?P<documents>reranker\.output_documents|retrieval\.documents)"
    r"|(?P<prompt>llm\.input_messages|gen_ai\.prompt)"
    r"|(?P<completion>llm\.output_messages|gen_ai\.completion))"
    r"\.(?P<index>\d{1,6})\.(?:document\.|message\.)?"
    r"(?P<key>role|id|metadata|content|contents\.0\.message_content\.text)"
)
_METADATA_PREFIX = re.compile(
    r"metadata\.|traceloop\.association\.properties\.|lang\w+\.(trace\.)?metadata\."
)
_NOT_METADATA = re.compile(
    r"(input|output|llm|gen_ai|openinference|retrieval|reranker|embedding|tool|traceloop|mlflow"
    r"|langfuse|langsmith|telemetry|process|exception|db|ai|session|otel|code|thread|net|network)\."
    r"|url\.|http\.(url|target|re\w+\.header)"
)


class _Places:
    """Which attribute goes where. Spans repeat their keys, so this is worked out once."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        known = sorted(filter(_FIELD_AND_RANK.__contains__, keys), key=_FIELD_AND_RANK.__getitem__)
        self.key_of = {_FIELD_AND_RANK[key][0]: key for key in reversed(known)}
        self.details = [(name, key) for name, key in self.key_of.items() if name in _DETAILS]
        self.is_mlflow = any(key.startswith("mlflow.") for key in keys)
        self.metadata: dict[str, str] = {}
        items: dict[tuple[str, int], dict[str, str]] = {}
        for key in keys:
            if found := _LIST_ITEM.fullmatch(key):
                field = next(name for name in ("documents", "prompt", "completion") if found[name])
                part = "content" if found["key"].startswith("content") else found["key"]
                if field == "documents" or part in ("role", "content"):
                    items.setdefault((field, int(found["index"])), {})[part] = key
            elif prefix := _METADATA_PREFIX.match(key):
                self.metadata[key[prefix.end() :]] = key
            elif key not in _FIELD_AND_RANK and not _NOT_METADATA.match(key):
                self.metadata[key] = key
        self.lists: dict[str, list[dict[str, str]]] = {}
        for (field, _), item in sorted(items.items()):
            self.lists.setdefault(field, []).append(item)
        self.has_messages = not {"prompt", "completion"}.isdisjoint([*self.key_of, *self.lists])

    def messages(self, field: str, attributes: Attributes, role: str) -> list[Any] | None:
        if field in self.lists:
            return [
                {"role": role} | {part: attributes[key] for part, key in item.items()}
                for item in self.lists[field]
            ]
        messages = decoded(attributes.get(self.key_of.get(field, "")))
        return messages if isinstance(messages, list) else None

    def documents(self, attributes: Attributes) -> list[str] | None:
        if "documents" in self.lists:
            items = [item for item in self.lists["documents"] if "content" in item]
            texts = documents_in([attributes[item["content"]] for item in items])
            ids = [id_of({part: attributes[key] for part, key in item.items()}) for item in items]
            return texts and with_ids(texts, ids)
        return documents_in(attributes[self.key_of["documents"]])


_places_of = lru_cache(maxsize=512)(_Places)


def kind_of(name: Any) -> SpanKind:
    return _KINDS.get(name.strip('"').lower(), "step") if type(name) is str else "step"


def fill_in(span: Span, attributes: Attributes) -> Span:
    """Fill a span in from its attributes."""
    places = _places_of(tuple(attributes))
    key_of = places.key_of
    if span.name.startswith("vector_db_retrieve"):
        span.kind = "retriever"
    elif "kind" in key_of:
        span.kind = kind_of(attributes[key_of["kind"]])
    elif span.kind is None:
        span.kind = "model" if places.has_messages else "step"
    if span.kind != "other":
        _add_content(span, places, attributes)
        _add_details(span, places, attributes)
    return span


def _add_content(span: Span, places: _Places, attributes: Attributes) -> None:
    key_of = places.key_of
    span.input = attributes.get(key_of.get("input", ""))
    span.output = attributes.get(key_of.get("output", ""))
    if places.has_messages:
        span.input = places.messages("prompt", attributes, "user") or span.input
        span.output = places.messages("completion", attributes, "assistant") or span.output
    if "documents" in key_of or "documents" in places.lists:
        span.documents = places.documents(attributes)
        if span.documents is not None:
            span.output = None


def _add_details(span: Span, places: _Places, attributes: Attributes) -> None:
    key_of = places.key_of
    for name, key in places.details:
        value = decoded(attributes[key]) if places.is_mlflow else attributes[key]
        setattr(span, name, _DETAILS[name](value))
    if "name" in key_of and span.kind == "tool":
        span.name = label(attributes[key_of["name"]]) or span.name
    if "usage" in key_of:
        usage = object_in(attributes[key_of["usage"]])
        span.input_tokens = count(usage.get("input_tokens"))
        span.output_tokens = count(usage.get("output_tokens"))
    if places.metadata:
        own = {name: attributes[key] for name, key in places.metadata.items()}
        span.metadata = (span.metadata or {}) | own
    if "metadata" in key_of:
        span.metadata = (span.metadata or {}) | object_in(attributes[key_of["metadata"]])


def add_event_data(span: Span, attributes: Attributes, events: Iterable[Event]) -> Span:
    """Monocle keeps a span's texts in events, and its kind in `span.type`."""
    data = {name: fields for name, fields in events if name in DATA_EVENTS}
    if not data or span.input is not None or span.output is not None:
        return span
    kind = str(attributes.get("span.type")).partition(".")[0]
    span.kind = "model" if kind == "inference" else kind_of(kind)
    given, returned = (data.get(name, {}) for name in DATA_EVENTS)
    asked = given.get("input", given.get("question"))
    items = [_as_message(item) for item in (asked if isinstance(asked, list) else [asked])]
    span.input, span.output = items, _as_message(returned.get("response"))
    if span.kind == "retriever" and isinstance(span.output, dict):
        lists = [value for value in span.output.values() if isinstance(value, list)]
        span.output = lists[0] if len(lists) == 1 else span.output
    return span


def _as_message(text: Any) -> Any:
    """Turn `{"user": "..."}` into a chat message. Any other value is only decoded."""
    value = structure_in(text)
    if isinstance(value, dict) and len(value) == 1:
        [(role, content)] = value.items()
        if message_in(message := {"role": role, "content": content}):
            return message
    return value


def is_metadata(attribute: str) -> bool:
    """False for content, and for URLs, headers and the like, which may hold secrets."""
    return bool(_places_of((attribute,)).metadata)


def resource_metadata(attributes: Attributes) -> Attributes:
    return {name: attributes[key] for name, key in _places_of(tuple(attributes)).metadata.items()}
