"""What a span's attributes say, in OpenInference, OpenTelemetry GenAI, OpenLLMetry or MLflow.

They are read together, because one application often has several of them.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ragvigil.sources.spans.span import Kind, Span
from ragvigil.sources.values.documents import documents_in
from ragvigil.sources.values.plain import count, decoded, label, object_in

Attributes = dict[str, Any]

KINDS: dict[str, Kind] = {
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
    "usage": ("mlflow.chat.tokenUsage",),
    "metadata": ("metadata",),
    "documents": ("reranker.output_documents", "retrieval.documents"),
    "prompt": ("llm.input_messages",),
    "completion": ("llm.output_messages",),
}
_FIELD_AND_RANK = {
    name: (field, rank) for field, names in _NAMES.items() for rank, name in enumerate(names)
}

# Lists are flattened into one attribute for each item and key.
_LIST_ITEM = re.compile(
    r"(?:(?P<documents>reranker\.output_documents|retrieval\.documents)"
    r"|(?P<prompt>llm\.input_messages|gen_ai\.prompt)"
    r"|(?P<completion>llm\.output_messages|gen_ai\.completion))"
    r"\.(?P<index>\d{1,6})\.(?:document\.|message\.)?"
    r"(?P<key>role|content|contents\.0\.message_content\.text)"
)
_METADATA_PREFIX = re.compile(
    r"metadata\.|traceloop\.association\.properties\.|lang\w+\.(trace\.)?metadata\."
)
_NOT_METADATA = re.compile(
    r"(input|output|llm|gen_ai|openinference|retrieval|reranker|embedding|tool|traceloop|mlflow"
    r"|langfuse|langsmith|telemetry|process|exception|db|ai|session|otel|code|thread|net|network)\."
    r"|url\.|http\.(url|target|re\w+\.header)"
)
_MAX_METADATA_LENGTH = 200


class _Plan:
    """Which attribute goes where. Spans repeat their keys, so this is worked out once."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        known = sorted(
            (key for key in keys if key in _FIELD_AND_RANK), key=_FIELD_AND_RANK.__getitem__
        )
        self.fields = {_FIELD_AND_RANK[key][0]: key for key in reversed(known)}
        self.lists: dict[str, list[dict[str, str]]] = {}
        items: dict[tuple[str, int], dict[str, str]] = {}
        self.metadata: dict[str, str] = {}
        for key in keys:
            if found := _LIST_ITEM.fullmatch(key):
                field = next(name for name in ("documents", "prompt", "completion") if found[name])
                part = "role" if found["key"] == "role" else "content"
                items.setdefault((field, int(found["index"])), {})[part] = key
            elif prefix := _METADATA_PREFIX.match(key):
                self.metadata[key[prefix.end() :]] = key
            elif key not in _FIELD_AND_RANK and not _NOT_METADATA.match(key):
                self.metadata[key] = key
        for (field, _), item in sorted(items.items()):
            self.lists.setdefault(field, []).append(item)
        self.is_mlflow = any(key.startswith("mlflow.") for key in keys)


_plan = lru_cache(maxsize=512)(_Plan)


def kind_of(name: Any) -> Kind:
    return KINDS.get(name.strip('"').lower(), "step") if isinstance(name, str) else "step"


def describe(span: Span, attributes: Attributes) -> Span:
    """Fill a span in from its attributes."""
    plan = _plan(tuple(attributes))
    found = {field: attributes[key] for field, key in plan.fields.items()}
    span.kind = kind_of(found["kind"]) if "kind" in found else span.kind or "step"
    if span.name.startswith("vector_db_retrieve"):
        span.kind = "retriever"
    if span.kind == "other":
        return span
    for field, items in plan.lists.items():
        found[field] = [{part: attributes[key] for part, key in item.items()} for item in items]
    if span.kind == "step" and "kind" not in found and "prompt" in found:
        span.kind = "model"

    span.input = decoded(found.get("prompt")) or found.get("input")
    span.output = found.get("output")
    if "completion" in found:
        span.output = _with_roles(decoded(found["completion"])) or span.output
    if "documents" in found:
        span.documents = documents_in(found["documents"])
    for field in found.keys() & _DETAILS:
        value = found[field]
        setattr(span, field, _DETAILS[field](decoded(value) if plan.is_mlflow else value))
    if "usage" in found:
        usage = object_in(found["usage"])
        span.input_tokens = count(usage.get("input_tokens"))
        span.output_tokens = count(usage.get("output_tokens"))
    if plan.metadata or "metadata" in found:
        own = {name: attributes[key] for name, key in plan.metadata.items()}
        if plan.is_mlflow:
            own = {name: decoded(value) for name, value in own.items()}
        span.metadata = (span.metadata or {}) | short(own | object_in(found.get("metadata")))
    return span


def _with_roles(messages: Any) -> Any:
    if not isinstance(messages, list):
        return None
    return [
        {"role": "assistant", **item} if isinstance(item, dict) and "content" in item else item
        for item in messages
    ]


def short(metadata: Attributes) -> Attributes:
    """Without long texts, which are content rather than something to group by."""
    return {
        key: value
        for key, value in metadata.items()
        if value is not None and (type(value) is not str or len(value) <= _MAX_METADATA_LENGTH)
    }


def resource_metadata(attributes: Attributes) -> Attributes:
    return short({name: attributes[key] for name, key in _plan(tuple(attributes)).metadata.items()})


_DETAILS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("model", "session_id", "user_id", "shown_id"), label),
    **dict.fromkeys(("input_tokens", "output_tokens"), count),
}
