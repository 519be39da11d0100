"""The question in what a step was given, and the answer in what it returned.

Applications choose these shapes, so the usual keys are tried in order, from the outside in.
"""

import re
from functools import lru_cache
from typing import Any

from ragvigil.sources.values.messages import (
    as_history,
    last_answer,
    last_question,
    message_in,
    messages_in,
    text_in,
)
from ragvigil.sources.values.plain import decoded, folded, is_missing, scalar_text
from ragvigil.sources.values.reprs import structure_in
from ragvigil.trace import Message

Asked = tuple[str, list[Message]]
"""A question, and the turns before it."""


class _Names:
    """The names that a value goes by, best first, and the endings that mark others."""

    def __init__(self, *names: str, endings: tuple[str, ...]) -> None:
        self._ranks = {folded(name): rank for rank, name in enumerate(names)}
        self._endings = endings
        self.among = lru_cache(maxsize=256)(self._among)

    def _among(self, keys: tuple[str, ...]) -> list[str]:
        ranks = {key: self._ranks[folded(key)] for key in keys if folded(key) in self._ranks}
        by_ending = [
            key
            for key in keys
            if key not in ranks and folded(key).endswith(self._endings) and "system" not in key
        ]
        return sorted(ranks, key=ranks.__getitem__) + by_ending

    def keys_in(self, payload: dict[str, Any]) -> list[str]:
        keys = self.among(tuple(payload))
        if keys or len(payload) != 1:
            return keys
        [(key, value)] = payload.items()
        return [] if isinstance(value, list) or key in _NEVER_CONTENT else [key]


_QUESTION_KEYS = _Names(
    *("user_input", "question", "user_question", "user_query", "query", "query_str", "input"),
    *("user_message", "message", "messages", "str_or_query_bundle", "query_bundle", "prompt"),
    *("text", "content", "contents", "q", "inputs", "request", "body", "state", "kwargs", "args"),
    endings=("question", "query", "input", "message", "prompt"),
)
_ANSWER_KEYS = _Names(
    *("answer", "final_answer", "response", "generation", "output_text", "output", "result"),
    *("reply", "completion", "messages", "choices", "generations", "candidates", "message"),
    *("text", "content", "outputs", "return_values", "body"),
    endings=("answer", "response", "reply", "output"),
)
_NEVER_CONTENT = ("error", "status", "context", "id")
_HISTORY_KEYS = ("chat_history", "history")
_NOT_CONTENT = re.compile(r"__REDACTED__$|<[\w. ]+ (object )?(\S+ )?at 0x|<(async_)?generator\b")
_MAX_DEPTH = 8


def question_in(payload: Any, depth: int = 0) -> Asked | None:
    value = decoded(payload) if depth == 0 else payload
    if isinstance(value, str):
        return (value, []) if _is_content(value) else None
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, list):
        if messages := messages_in(value):
            return last_question(messages)
        return next(filter(None, (question_in(item, depth + 1) for item in value[:4])), None)
    if not isinstance(value, dict):
        return None
    if said := message_in(value):
        return last_question([said])
    for key in _QUESTION_KEYS.keys_in(value):
        inner = decoded(value[key]) if key in ("inputs", "input", "body") else value[key]
        if asked := question_in(inner, depth + 1):
            return asked[0], asked[1] or _history_in(value)
    return None


def _history_in(payload: dict[str, Any]) -> list[Message]:
    for key in _HISTORY_KEYS:
        if key in payload and (messages := messages_in(payload[key])):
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
    for key in _ANSWER_KEYS.keys_in(value):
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
    # Several strings may be streamed pieces or documents. The model's span has the answer.
    return None


def reference_in(value: Any) -> str | None:
    """Old Ragas keeps a list of ground truths, which together are the reference."""
    if isinstance(value, str) and value.startswith(("['", '["', "[]")):
        value = structure_in(value)
    if is_missing(value):
        return None
    text = answer_in(value) if isinstance(value, dict) else text_in(value)
    return text if text and text.strip() else None


def _is_content(text: str) -> bool:
    return bool(text.strip()) and not _NOT_CONTENT.match(text)
