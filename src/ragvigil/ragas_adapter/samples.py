"""Traces as Ragas's samples."""

from ragas.dataset_schema import MultiTurnSample, SingleTurnSample
from ragas.messages import AIMessage, HumanMessage, ToolCall, ToolMessage

from ragvigil.trace import Message, Trace

_KINDS = {"user": HumanMessage, "assistant": AIMessage, "tool": ToolMessage}


def single_turn(trace: Trace) -> SingleTurnSample:
    return SingleTurnSample(
        user_input=trace.user_input,
        response=trace.response,
        retrieved_contexts=trace.retrieved_contexts,
        reference=trace.reference,
    )


def multi_turn(trace: Trace) -> MultiTurnSample:
    """The conversation up to the trace's answer, with what was retrieved for that answer."""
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
    return MultiTurnSample(user_input=messages)


def transcript(trace: Trace) -> str:
    """The conversation as Ragas shows it to a judge."""
    return str(multi_turn(trace).pretty_repr())  # type: ignore[no-untyped-call]
