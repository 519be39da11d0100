"""The question in what a step was given, and the answer in what it returned.

Applications choose these shapes, so the usual keys are tried in order, from the outside in.
"""

import re
from typing import Any

from ragvigil.sources.values.messages import (
    as_history,
    last_answer,
    last_question,
    message_in,
    messages_in,
)
from ragvigil.sources.values.plain import decoded, folded, scalar_text
from ragvigil.trace import Message

Asked = tuple[str, list[Message]]
"""A question, and the turns before it."""


def _ranked(*keys: str) -> dict[str, int]:
    return {folded(key): rank for rank, key in enumerate(keys)}


_QUESTION_KEYS = _ranked(
    *("user_input", "question", "user_question", "user_query", "query", "query_str", "input"),
    *("user_message", "message", "messages", "str_or_query_bundle", "query_bundle", "prompt"),
    *("text", "content", "contents", "q", "inputs", "request", "body", "state", "kwargs", "args"),
)
_ANSWER_KEYS = _ranked(
    *("answer", "final_answer", "response", "generation", "output_text", "output", "result"),
    *("reply", "completion", "messages", "choices", "generations", "candidates", "message"),
    *("text", "content", "outputs", "return_values", "body"),
)
_QUESTION_ENDINGS = ("question", "query", "input", "message", "prompt")
_ANSWER_ENDINGS = ("answer", "response", "reply", "output")
_HISTORY_KEYS = ("chat_history", "history")
_NOT_CONTENT = re.compile(r"__REDACTED__$|<[\w. ]+ (object )?(\S+ )?at 0x|<(async_)?generator\b")
_MAX_DEPTH = 8


def question_in(payload: Any, depth: int = 0) -> Asked | None:
    value = decoded(payload) if depth == 0 else payload
    if isinstance(value, str):
        return (value, []) if _is_content(value) else None
    if depth > _MAX_DEPTH:
        return None
    if messages := messages_in(value if isinstance(value, list) else [value]):
        return last_question(messages)
    if isinstance(value, list):
        return next(filter(None, (question_in(item, depth + 1) for item in value[:4])), None)
    if not isinstance(value, dict):
        return None
    for key in _keys_to_try(value, _QUESTION_KEYS, _QUESTION_ENDINGS):
        inner = decoded(value[key]) if key in ("inputs", "input", "body") else value[key]
        if asked := question_in(inner, depth + 1):
            return asked[0], asked[1] or _history_in(value)
    return None


def _history_in(payload: dict[str, Any]) -> list[Message]:
    for key in _HISTORY_KEYS:
        if messages := messages_in(payload.get(key)):
            return as_history(messages)
    return []


def answer_in(payload: Any, depth: int = 0) -> str | None:
    value = decoded(payload) if depth == 0 else payload
    if isinstance(value, str):
        return value if _is_content(value) else None
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, list):
        return _answer_in_list(value, depth)
    if not isinstance(value, dict):
        return scalar_text(value)
    if said := message_in(value):
        return last_answer([said])
    for key in _keys_to_try(value, _ANSWER_KEYS, _ANSWER_ENDINGS):
        inner = decoded(value[key]) if key in ("outputs", "body") else value[key]
        if answer := answer_in(inner, depth + 1):
            return answer
    return None


def _answer_in_list(items: list[Any], depth: int) -> str | None:
    if messages := messages_in(items):
        return last_answer(messages)
    if len(items) == 1:
        return answer_in(items[0], depth + 1)
    if len(items) == 2 and isinstance(items[0], str) and isinstance(items[1], list | dict):
        return items[0]  # `return answer, documents`
    # Several strings may be streamed pieces or documents. The model's own span settles it.
    return None


def _keys_to_try(
    payload: dict[str, Any], ranks: dict[str, int], endings: tuple[str, ...]
) -> list[str]:
    keys = sorted(
        (key for key in payload if folded(key) in ranks), key=lambda key: ranks[folded(key)]
    )
    keys += [
        key
        for key in payload
        if folded(key).endswith(endings) and key not in keys and "system" not in key
    ]
    only = [key for key in payload if len(payload) == 1 and not isinstance(payload[key], list)]
    return keys or [key for key in only if folded(key) not in ("error", "status", "context", "id")]


def _is_content(text: str) -> bool:
    return bool(text.strip()) and not _NOT_CONTENT.match(text)
