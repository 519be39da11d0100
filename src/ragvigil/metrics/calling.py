"""One call of a Ragas metric: the trace in the form that it takes, and its result, checked."""

import math
from functools import cache
from typing import Any

from langsmith import tracing_context
from pydantic import BaseModel
from ragas.dataset_schema import MultiTurnSample, SingleTurnSample
from ragas.messages import AIMessage, HumanMessage, ToolCall, ToolMessage
from ragas.metrics.result import MetricResult
from ragas.prompt.metrics.base_prompt import BasePrompt

from ragvigil.catalogue import CatalogueEntry
from ragvigil.errors import RagvigilError, print_if_debugging
from ragvigil.judgement import LABEL_SCORES
from ragvigil.judges.llm.faults import Failed
from ragvigil.metrics import evidence
from ragvigil.metrics.models import JudgeLLM
from ragvigil.trace import Message, Trace

_KINDS = {"user": HumanMessage, "assistant": AIMessage, "tool": ToolMessage}
_RECENT_MESSAGES = 10


def fields_for(entry: CatalogueEntry, trace: Trace) -> dict[str, Any]:
    values = {name: getattr(trace, name, None) for name in entry.needs + entry.optional}
    fields = {name: value for name, value in values.items() if value is not None}
    if entry.is_for_conversations:
        fields["user_input"] = _conversation(trace)
    return fields


def recent_turns(trace: Trace) -> list[dict[str, str]]:
    """Enough of the conversation to tell what a follow-up question means."""
    spoken = [message for message in trace.history if message.role != "tool"]
    return [{message.role: message.content} for message in spoken[-_RECENT_MESSAGES:]]


async def call(entry: CatalogueEntry, fields: dict[str, Any], llm: JudgeLLM) -> MetricResult:
    result = MetricResult(None)
    try:
        metric = entry.build(llm, llm.embeddings)
        llm.strictness = getattr(metric, "strictness", llm.strictness)
        if isinstance(entry.source, str):
            reuse_schemas(*vars(metric).values())
        result = await _ascore(metric, fields | ({"llm": llm} if "llm" in entry.needs else {}))
    except RagvigilError:
        raise
    except (Exception, SystemExit) as error:
        if not (llm.fault or evidence.found_no_claims(llm.replies)):
            print_if_debugging(error)
            # The error's own message may quote the trace.
            raise Failed(f"The metric raised {type(error).__name__}.") from None
    if llm.fault:
        raise llm.fault
    if result.value is None and result.reason:
        # Ragas's decorators catch a function's exception, and give its message as the reason.
        print_if_debugging(RuntimeError(result.reason))
    return result


def checked_score(result: MetricResult, entry: CatalogueEntry) -> float:
    try:
        score = float(LABEL_SCORES.get(str(result.value).lower(), result.value))
    except (TypeError, ValueError):
        return math.nan
    low, high = entry.scale.low, entry.scale.high
    slack = 1 if entry.uses_embeddings and score < low else 1e-6  # A cosine may be negative.
    if score < low - slack or score > high + slack:
        raise Failed(
            f"The metric gave a score outside {low:g} to {high:g}. Check its allowed_values."
        )
    return score if math.isnan(score) else float(min(max(score, low), high))


def reuse_schemas(*attributes: object) -> None:
    """Ragas builds a prompt's JSON schema anew each time, which takes most of its CPU time."""
    for prompt in attributes:
        if isinstance(prompt, BasePrompt):
            model: Any = prompt.output_model
            prompt.output_model = _with_cached_schema(model)


@cache
def _with_cached_schema(model: type[BaseModel]) -> type[BaseModel]:
    schema = model.model_json_schema()
    return type(model.__name__, (model,), {"model_json_schema": staticmethod(lambda: schema)})


async def _ascore(metric: Any, fields: dict[str, Any]) -> MetricResult:
    if fields.get("retrieved_contexts") == [] and _refuses_empty_retrieval(metric):
        # One blank context gives the same score as none would.
        fields = fields | {"retrieved_contexts": [""]}
    if hasattr(metric, "ascore"):
        result = await metric.ascore(**fields)
        return result if isinstance(result, MetricResult) else MetricResult(result)

    # With LANGSMITH_TRACING set, the older API would send the text there.
    with tracing_context(enabled=False):
        if isinstance(fields.get("user_input"), list):
            return MetricResult(await metric.multi_turn_ascore(MultiTurnSample(**fields)))
        return MetricResult(await metric.single_turn_ascore(SingleTurnSample(**fields)))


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
