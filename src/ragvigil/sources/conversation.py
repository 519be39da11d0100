"""A list of messages, as its answered turns."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ragvigil.sources.limits import MAX_MESSAGES, BadContent
from ragvigil.sources.names import usual_fields
from ragvigil.sources.values.document_ids import with_ids
from ragvigil.sources.values.documents import contexts_in_cell, documents_in
from ragvigil.sources.values.messages import ChatMessage, as_history
from ragvigil.sources.values.plain import object_in
from ragvigil.trace import Message

RECENT_MESSAGES = 20
"""How many messages a turn keeps as history. The last keeps all, for the conversation metrics."""


@dataclass(slots=True, kw_only=True)
class Turn:
    question: str
    answer: str
    contexts: list[str] | None
    history: list[Message]
    own: dict[str, Any]
    """The fields of the answer's message, such as its time, under a trace's field names."""


def answered_turns(messages: list[ChatMessage]) -> list[Turn]:
    if len(messages) > MAX_MESSAGES:
        raise BadContent(f"The conversation has more than {MAX_MESSAGES:,} messages. Split it.")
    messages = [said for said in messages if said.role != "system"]
    # A turn starts where the user starts to speak, and may hold several of their messages.
    starts = [
        index
        for index, said in enumerate(messages)
        if said.role == "user" and (index == 0 or messages[index - 1].role != "user")
    ]
    history = as_history(messages[: starts[0]]) if starts else []
    turns, before_last = [], 0
    for start, end in pairwise([*starts, len(messages)]):
        exchange = messages[start:end]
        if turn := _turn(exchange, history[-RECENT_MESSAGES:]):
            turns.append(turn)
            before_last = len(history)
        history += as_history(exchange)
    if turns:
        turns[-1].history = history[:before_last]
    return turns


def _turn(exchange: list[ChatMessage], history: list[Message]) -> Turn | None:
    answers = [said for said in exchange if said.role == "assistant" and said.text.strip()]
    # Words that come with a tool call, such as "Let me look", are not yet the answer.
    if not answers or answers[-1].fields.get("tool_calls"):
        return None
    fields = object_in(answers[-1].fields.get("metadata")) | answers[-1].fields
    own = {field: fields[keys[0]] for field, keys in usual_fields(fields).items()}
    contexts = contexts_in_cell(own.get("retrieved_contexts"))
    if contexts:
        contexts = with_ids(contexts, own.get("context_ids"))
    return Turn(
        question="\n".join(said.text for said in exchange if said.role == "user" and said.text),
        answer=answers[-1].text,
        contexts=_tool_results(exchange) if contexts is None else contexts,
        history=history,
        own=own,
    )


def _tool_results(exchange: list[ChatMessage]) -> list[str] | None:
    results = [said.text for said in exchange if said.role == "tool"]
    if not results:
        return None
    contexts = []
    for result in results:
        texts = documents_in(result)
        contexts += [result] if texts is None else texts
    return contexts
