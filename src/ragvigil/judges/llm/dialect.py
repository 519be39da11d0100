"""Servers differ in the request fields that they take, and in how they say no."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|maximum model length|(prompt|input) is too long"
    r"|too many tokens|string_above_max_length"
)
_REPLY_TOO_LONG = re.compile(r"max_(completion_)?tokens.{0,40}(too large|less than|exceed|at most)")
_NAMES_N = re.compile(r"""(^|[\s'"`(])n($|[\s'"`)=>:])|n_cmpl|completion choice|candidate""")
_NAMES_FORMAT = re.compile(r"response.format|json.schema|json.object|structured.output|grammar")


@dataclass(frozen=True, slots=True, kw_only=True)
class Chat:
    """One chat request, whatever the dialect."""

    model: str
    prompt: str
    schema: dict[str, Any]
    samples: int = 1
    temperature: float = 0.0
    reply_tokens: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """The optional fields that a server takes for a model. All are tried until it rejects one."""

    takes_n: bool = True
    takes_temperature: bool = True
    response_format: Literal["json_schema", "json_object"] | None = "json_schema"
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"

    def body(self, chat: Chat) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": chat.model,
            "messages": [{"role": "user", "content": chat.prompt}],
            self.limit_field: chat.reply_tokens,
        }
        if self.takes_n and chat.samples > 1:
            body["n"] = chat.samples
        if self.takes_temperature:
            body["temperature"] = chat.temperature
        if self.response_format == "json_schema":
            schema = {"name": "reply", "strict": True, "schema": chat.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif self.response_format:
            body["response_format"] = {"type": self.response_format}
        return body

    def without_named_field(self, chat: Chat, complaint: str) -> Self | None:
        """This dialect without the field that the server complains of, if it names one."""
        if self.limit_field == "max_tokens" and "max_tokens" in complaint:
            return replace(self, limit_field="max_completion_tokens")
        if self.takes_n and chat.samples > 1 and _NAMES_N.search(complaint):
            return replace(self, takes_n=False)
        if self.takes_temperature and "temperature" in complaint:
            return replace(self, takes_temperature=False)
        if self.response_format and _NAMES_FORMAT.search(complaint):
            return self._with_plainer_format()
        return None

    def without_some_field(self, chat: Chat) -> Self | None:
        """The next plainer dialect, for a server that does not say what it dislikes."""
        if self.takes_n and chat.samples > 1:
            return replace(self, takes_n=False)
        if self.response_format:
            return self._with_plainer_format()
        if self.takes_temperature:
            return replace(self, takes_temperature=False)
        return None

    def _with_plainer_format(self) -> Self:
        has_schema = self.response_format == "json_schema"
        return replace(self, response_format="json_object" if has_schema else None)


def says_too_long(status: int, complaint: str) -> bool:
    if status == 429:
        return "request too large" in complaint  # It is larger than a minute's quota.
    if status in (400, 422):
        return bool(_TOO_LONG.search(complaint) or _REPLY_TOO_LONG.search(complaint))
    return status == 413


def says_reply_was_cut(complaint: str) -> bool:
    """OpenAI answers with HTTP 400 when reasoning has used up the room for the reply."""
    return "output limit was reached" in complaint


def says_filtered(complaint: str) -> bool:
    return any(code in complaint for code in ("content_filter", "content_policy", "invalid_prompt"))
