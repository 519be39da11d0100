"""Chat messages, in the shapes of OpenAI, Anthropic, Gemini, LangChain, Ragas and OpenTelemetry."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from ragvigil.sources.values.plain import decoded, scalar_text
from ragvigil.trace import Message

Role = Literal["user", "assistant", "tool", "system"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "agent", "gpt", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_TOOL_PARTS = ("tool_result", "tool_call_response")
_PARTS_WITH_TEXT = ("text", None, "input_text", "output_text", *_TOOL_PARTS)


@dataclass(slots=True)
class ChatMessage:
    role: Role
    text: str
    fields: dict[str, Any]
    """The whole message, which may carry contexts or a time."""


def messages_in(value: Any) -> list[ChatMessage] | None:
    """The messages of a list, or None if it is not a list of messages."""
    if not isinstance(value, list) or not value:
        return None
    if len(value) == 1 and isinstance(value[0], list) and not message_in(value[0]):
        value = value[0]  # LangChain hands a chat model a batch of one conversation.
    return [said for item in value if (said := message_in(item))] or None


def message_in(value: Any) -> ChatMessage | None:
    if isinstance(value, list) and len(value) == 2 and isinstance(value[0], str):
        value = {"role": value[0], "content": value[1]}
    if not isinstance(value, dict):
        return None
    fields = _opened(value)
    name = fields.get("role") or fields.get("type") or fields.get("from") or fields.get("speaker")
    role = _role(name) if type(name) is str else None
    if role is None:
        return None
    for key in ("content", "parts", "contents", "blocks", "text", "value", "message"):
        if content := fields.get(key):
            return ChatMessage(
                "tool" if _holds_tool_result(content) else role, text_in(content), fields
            )
    return ChatMessage(role, "", fields)


@lru_cache(maxsize=64)
def _role(name: str) -> Role | None:
    return _ROLES.get(name.lower().removesuffix("chunk").removesuffix("message"))


def _opened(message: dict[str, Any]) -> dict[str, Any]:
    """The fields of a message, without the wrapper that its library adds."""
    if "role" in message:
        return message
    if isinstance(kwargs := message.get("kwargs"), dict) and isinstance(message.get("id"), list):
        return {"role": "".join(map(str, message["id"][-1:])), **kwargs}
    if isinstance(data := message.get("data"), dict):
        return {"role": message.get("type"), **data}
    if isinstance(inner := message.get("message"), dict):
        return inner
    if "message.role" in message:
        return {key.removeprefix("message."): item for key, item in message.items()}
    return message


def _holds_tool_result(content: Any) -> bool:
    last = content[-1] if isinstance(content, list) else None
    return isinstance(last, dict) and last.get("type") in _TOOL_PARTS


def text_in(content: Any) -> str:
    """The text of a message's content, without its images, reasoning and tool calls."""
    if isinstance(content, str):
        if not content.startswith('[{"type"'):
            return content
        content = decoded(content)
    if isinstance(content, dict):
        content = [content]
    if not isinstance(content, list):
        return scalar_text(content) or ""
    return "\n".join(filter(None, map(_text_of_part, content)))


def _text_of_part(part: Any) -> str:
    if not isinstance(part, dict):
        return scalar_text(part) or ""
    if "message_content" in part:
        return _text_of_part(part["message_content"])
    if part.get("type") not in _PARTS_WITH_TEXT:
        return ""
    for key in ("text", "content", "message_content.text", "response", "result"):
        if text := part.get(key):
            return text if isinstance(text, str) else text_in(text)
    return ""


def as_history(messages: list[ChatMessage]) -> list[Message]:
    return [
        Message(said.role, said.text) for said in messages if said.role != "system" and said.text
    ]


def last_question(messages: list[ChatMessage]) -> tuple[str, list[Message]] | None:
    """What the user said last, and the turns before it."""
    for index in reversed(range(len(messages))):
        if messages[index].role == "user" and messages[index].text:
            return messages[index].text, as_history(messages[:index])
    return None


def last_answer(messages: list[ChatMessage]) -> str | None:
    """What the assistant said last, unless the user has spoken since."""
    for said in reversed(messages):
        if said.role == "user":
            break
        if said.role == "assistant" and said.text.strip():
            return said.text
    return None
