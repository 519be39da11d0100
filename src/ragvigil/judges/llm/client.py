"""Chat and embedding requests, with the optional fields that each server takes."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn, Self

from pydantic import BaseModel

from ragvigil.judges.llm.faults import BadRequest, Failed, RetryLater, TooLong
from ragvigil.judges.llm.ragas_llm import RagasLlmServer
from ragvigil.judges.llm.server import Json, OpenAiServer, Server
from ragvigil.judges.llm.transport import JudgeRequest, Transport, reported_tokens
from ragvigil.settings.judge import JudgeSettings

_FEWEST_REPLY_TOKENS = 256
_MOST_CHARACTERS_PER_TOKEN = 6
_NAMES_N = re.compile(r"""(^|[\s'"`(])n($|[\s'"`)=>:])|n_cmpl|completion choice|candidate""")
_NAMES_FORMAT = re.compile(r"response.format|json.schema|json.object|structured.output|grammar")


@dataclass(frozen=True, slots=True, kw_only=True)
class Chat:
    model: str
    prompt: str
    schema: Json
    response_model: type[BaseModel] | None = None
    samples: int = 1
    temperature: float = 0.0
    reply_tokens: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str
    is_cut: bool = False
    is_refused: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    """The optional fields that a server takes for a model. All are tried until it rejects one."""

    takes_n: bool = True
    takes_temperature: bool = True
    response_format: Literal["json_schema", "json_object"] | None = "json_schema"
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"

    def body(self, chat: Chat) -> Json:
        body: Json = {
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

    def without_named_field(self, chat: Chat, error_text: str) -> Self | None:
        """The capabilities without the field that the server's error names, if it names one."""
        if self.limit_field == "max_tokens" and "max_tokens" in error_text:
            return replace(self, limit_field="max_completion_tokens")
        if self.takes_n and chat.samples > 1 and _NAMES_N.search(error_text):
            return replace(self, takes_n=False)
        if self.takes_temperature and "temperature" in error_text:
            return replace(self, takes_temperature=False)
        if self.response_format and _NAMES_FORMAT.search(error_text):
            return self._with_plainer_format()
        return None

    def after(self, chat: Chat, rejection: BadRequest) -> Self | None:
        """What to try next. If the error names no field, they are dropped one at a time."""
        if rejection.status not in (400, 422) or rejection.is_filtered or rejection.lacks_credit:
            return None
        if plainer := self.without_named_field(chat, rejection.error_text):
            return plainer
        if self.takes_n and chat.samples > 1:
            return replace(self, takes_n=False)
        if self.response_format:
            return self._with_plainer_format()
        return replace(self, takes_temperature=False) if self.takes_temperature else None

    def _with_plainer_format(self) -> Self:
        has_schema = self.response_format == "json_schema"
        return replace(self, response_format="json_object" if has_schema else None)


_MINIMAL: Json = {"takes_n": False, "takes_temperature": False, "response_format": None}


class Client:
    def __init__(self, settings: JudgeSettings, transport: Transport) -> None:
        self._settings = settings
        self._transport = transport
        self._servers: dict[object, Server] = {}
        self._capabilities: dict[Server, Capabilities] = {}

    async def chat(self, chat: Chat, ragas_llm: Any = None) -> list[Completion]:
        """At least one completion, and as many as were asked for if the server honours `n`."""
        server = self._chat_server(chat.model, ragas_llm)
        known = tried = self._capabilities[server]
        while True:
            request = self._chat_request(server, chat, tried)
            try:
                payload = await self._transport.send(request)
                break
            except BadRequest as rejection:
                if rejection.is_cut_reply:
                    return [Completion(text="", is_cut=True)]
                if rejection.is_too_long and chat.reply_tokens >= 2 * _FEWEST_REPLY_TOKENS:
                    # Some servers count the room for the reply against the model's context.
                    chat = replace(chat, reply_tokens=chat.reply_tokens // 2)
                else:
                    tried = tried.after(chat, rejection) or await self._give_up(request, rejection)
            except RetryLater as fault:
                # Some servers reject a field with HTTP 500.
                error_text = getattr(fault.__cause__, "error_text", "")
                if not (plainer := tried.without_named_field(chat, error_text)):
                    raise
                tried = plainer

        if tried != known:
            self._capabilities[server] = tried
        _check_whole_prompt_was_read(chat, payload)
        return [_completion(choice) for choice in payload.get("choices") or [{}]]

    async def embed(self, texts: list[str]) -> list[Any]:
        """The server's vectors, unchecked, in the order of the texts."""
        model = self._settings.embedding_model
        if (key := ("embeddings", model)) not in self._servers:
            self._servers[key] = OpenAiServer(self._settings, model, embeds=True)
        body = {"model": model, "input": texts}
        request = JudgeRequest(server=self._servers[key], body=body, probe=body | {"input": ["OK"]})
        try:
            payload = await self._transport.send(request)
        except BadRequest as rejection:
            await self._give_up(request, rejection)
        try:
            rows = sorted(payload["data"], key=lambda row: row.get("index") or 0)
            return [row["embedding"] for row in rows]
        except (AttributeError, KeyError, TypeError):
            raise Failed("The embedding server's reply held no vectors.") from None

    async def close(self) -> None:
        for server in self._servers.values():
            await server.close()

    def _chat_server(self, model: str, ragas_llm: Any) -> Server:
        if (key := (model, id(ragas_llm))) not in self._servers:
            is_ours = ragas_llm is None
            server = OpenAiServer(self._settings, model) if is_ours else RagasLlmServer(ragas_llm)
            self._servers[key] = server
            self._capabilities[server] = Capabilities() if is_ours else Capabilities(**_MINIMAL)
        return self._servers[key]

    def _chat_request(self, server: Server, chat: Chat, capabilities: Capabilities) -> JudgeRequest:
        body: Json = capabilities.body(chat) | self._settings.parameters
        probe = replace(chat, prompt="Reply with OK.", reply_tokens=16)
        return JudgeRequest(
            server=server,
            body=body,
            response_model=chat.response_model,
            reply_tokens=chat.reply_tokens * body.get("n", 1),
            probe=replace(capabilities, **_MINIMAL).body(probe) | self._settings.parameters,
        )

    async def _give_up(self, request: JudgeRequest, rejection: BadRequest) -> NoReturn:
        if rejection.is_too_long:
            raise TooLong(
                "The trace is too long for the judge's model. Use one with a larger context."
            ) from None
        if rejection.is_filtered:
            raise Failed("The judge's content filter blocked this trace.") from None
        await self._transport.check_account(request)
        if rejection.lacks_credit:
            raise RetryLater("fault", "The account has too little credit for this trace.") from None
        raise Failed(f"The judge rejected the request for this trace ({rejection}).") from None


def _completion(choice: object) -> Completion:
    choice = choice if isinstance(choice, dict) else {}
    message = choice.get("message")
    message = message if isinstance(message, dict) else {}
    content = message.get("content")
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict) and part.get("type") == "text"]
        content = "".join(str(part.get("text", "")) for part in parts)
    return Completion(
        text=content if isinstance(content, str) else "",
        is_cut=choice.get("finish_reason") == "length",
        is_refused=bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter",
    )


def _check_whole_prompt_was_read(chat: Chat, payload: Json) -> None:
    """Ollama silently cuts a prompt to its context, or to half. The token count shows it."""
    tokens = reported_tokens(payload, "prompt_tokens")
    fills_a_context = any(abs(tokens - 2**power) <= 4 for power in range(10, 19))
    if fills_a_context and len(chat.prompt) > _MOST_CHARACTERS_PER_TOKEN * tokens:
        raise TooLong(
            f"The server cut the prompt to {tokens:,} tokens. Give the model a larger context "
            "(in Ollama, OLLAMA_CONTEXT_LENGTH)."
        )
