"""Give a trace to a Ragas metric, in the form that its API takes."""

from typing import Any

from langsmith import tracing_context
from ragas.dataset_schema import MultiTurnSample, SingleTurnSample
from ragas.messages import AIMessage, HumanMessage, ToolCall, ToolMessage
from ragas.metrics.result import MetricResult

from ragvigil.catalogue import CatalogueEntry
from ragvigil.trace import Message, Trace

_KINDS = {"user": HumanMessage, "assistant": AIMessage, "tool": ToolMessage}
_RECENT_MESSAGES = 10


def fields_for(entry: CatalogueEntry, trace: Trace) -> dict[str, Any]:
    values = {name: getattr(trace, name, None) for name in entry.needs + entry.optional}
    fields = {name: value for name, value in values.items() if value is not None}
    if entry.is_for_conversations:
        fields["user_input"] = _conversation(trace)
    return fields


async def call(metric: Any, fields: dict[str, Any]) -> MetricResult:
    if fields.get("retrieved_contexts") == [] and _refuses_empty_retrieval(metric):
        # One blank context gives the same score as none would.
        fields = fields | {"retrieved_contexts": [""]}
    if hasattr(metric, "ascore"):
        result = await metric.ascore(**fields)
        return result if isinstance(result, MetricResult) else MetricResult(result)

    # With LANGSMITH_TRACING set, as in many a RAG team, the older API would send the text there.
    with tracing_context(enabled=False):
        if isinstance(fields.get("user_input"), list):
            return MetricResult(await metric.multi_turn_ascore(MultiTurnSample(**fields)))
        return MetricResult(await metric.single_turn_ascore(SingleTurnSample(**fields)))


def recent_turns(trace: Trace) -> list[dict[str, str]]:
    """Enough of the conversation to tell what a follow-up question means."""
    spoken = [message for message in trace.history if message.role != "tool"]
    return [{message.role: message.content} for message in spoken[-_RECENT_MESSAGES:]]


def _refuses_empty_retrieval(metric: Any) -> bool:
    """Ragas's own RAG metrics raise an error for it."""
    module = type(metric).__module__
    return module.startswith(("ragas.metrics.collections", "ragas.metrics._context"))


def _conversation(trace: Trace) -> list[HumanMessage | AIMessage | ToolMessage]:
    """The messages up to the trace's answer, with what was retrieved for that answer."""
    retrieved = [Message("tool", context) for context in trace.retrieved_contexts or []]
    last_turn = [
        Message("user", trace.user_input),
        *retrieved,
        Message("assistant", trace.response),
    ]
    messages: list[HumanMessage | AIMessage | ToolMessage] = []
    previous = None
    for message in trace.history + last_turn:
        if message.role == "tool" and previous != "tool":
            # Ragas wants a call before a tool's output, and traces keep only the output.
            messages.append(AIMessage(content="", tool_calls=[ToolCall(name="tool", args={})]))
        messages.append(_KINDS[message.role](content=message.content))
        previous = message.role
    return messages
