"""Chat and embedding requests, in the form that the server takes."""

from dataclasses import dataclass, replace
from functools import cache
from time import monotonic
from typing import Any, NoReturn

from ragvigil.judges.llm import wire
from ragvigil.judges.llm.dialect import Chat, Dialect, says_filtered, says_reply_was_cut
from ragvigil.judges.llm.faults import Failed, Postponed, TooLong
from ragvigil.judges.llm.transport import Request, Transport, reported_tokens
from ragvigil.settings.judge import JudgeSettings

_FEWEST_REPLY_TOKENS = 256
_MOST_CHARACTERS_PER_TOKEN = 6
_PROBE = Chat(model="", prompt="Reply with OK.", schema={}, reply_tokens=16)
_TOO_LONG = "The trace is too long for the judge's model. Use one with a larger context."


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str
    is_cut: bool
    is_refused: bool


class Client:
    def __init__(self, settings: JudgeSettings, transport: Transport) -> None:
        self._settings = settings
        self._transport = transport
        self._dialects: dict[str, Dialect] = {}
        self._endpoint = cache(wire.endpoint)

    async def chat(self, chat: Chat) -> list[Completion]:
        """At least one completion, and as many as were asked for if the server honours `n`."""
        started_at = monotonic()
        known = dialect = self._dialects.get(chat.model, Dialect())
        while True:
            request = self._chat_request(chat, dialect)
            try:
                payload = await self._transport.send(request)
                break
            except wire.Rejected as rejection:
                if says_reply_was_cut(rejection.complaint):
                    return [Completion(text="", is_cut=True, is_refused=False)]
                if rejection.status == 413 and chat.reply_tokens >= 2 * _FEWEST_REPLY_TOKENS:
                    # Some servers count the room for the reply against the model's context.
                    chat = replace(chat, reply_tokens=chat.reply_tokens // 2)
                elif plainer := _plainer(dialect, chat, rejection):
                    dialect = plainer
                else:
                    await self._give_up(request, rejection, started_at)
            except Postponed as postponed:
                # Some servers reject a field with HTTP 500.
                complaint = getattr(postponed.__cause__, "complaint", "")
                if not (plainer := dialect.without_named_field(chat, complaint)):
                    raise
                dialect = plainer

        if dialect != known:
            self._dialects[chat.model] = dialect
        _check_whole_prompt_was_read(chat, payload)
        return [_completion(choice) for choice in payload.get("choices") or [{}]]

    async def embed(self, texts: list[str]) -> list[Any]:
        """The server's vectors, unchecked, in the order of the texts."""
        settings = self._settings
        own_url = settings.embedding_base_url
        to = self._endpoint(
            own_url or settings.base_url,
            "embeddings",
            settings.embedding_model,
            url_setting="judge.embedding_base_url" if own_url else "judge.base_url",
            model_setting="judge.embedding_model",
        )
        body = {"model": settings.embedding_model, "input": texts}
        request = Request(to=to, body=body, probe=body | {"input": ["OK"]})
        started_at = monotonic()
        try:
            payload = await self._transport.send(request)
        except wire.Rejected as rejection:
            await self._give_up(request, rejection, started_at)
        try:
            rows = sorted(payload["data"], key=lambda row: row.get("index") or 0)
            return [row["embedding"] for row in rows]
        except (AttributeError, KeyError, TypeError):
            raise Failed("The embedding server's reply held no vectors.") from None

    def _chat_request(self, chat: Chat, dialect: Dialect) -> Request:
        settings = self._settings
        setting = "judge.model" if chat.model == settings.model else "judge.models"
        to = self._endpoint(
            settings.base_url,
            "chat/completions",
            chat.model,
            url_setting="judge.base_url",
            model_setting=setting,
        )
        body: dict[str, Any] = dialect.body(chat) | settings.parameters
        plainest = replace(dialect, response_format=None, takes_temperature=False)
        probe = plainest.body(replace(_PROBE, model=chat.model)) | settings.parameters
        reply_tokens = chat.reply_tokens * body.get("n", 1)
        return Request(to=to, body=body, reply_tokens=reply_tokens, probe=probe)

    async def _give_up(self, request: Request, rejection: wire.Rejected, since: float) -> NoReturn:
        if rejection.status == 413:
            raise TooLong(_TOO_LONG) from None
        if says_filtered(rejection.complaint):
            raise Failed("The judge's content filter blocked this trace.") from None
        await self._transport.check_settings(request, since)
        raise Failed(f"The judge rejected the request for this trace ({rejection}).") from None


def _plainer(dialect: Dialect, chat: Chat, rejection: wire.Rejected) -> Dialect | None:
    if rejection.status not in (400, 422) or says_filtered(rejection.complaint):
        return None
    return dialect.without_named_field(chat, rejection.complaint) or dialect.without_some_field(
        chat
    )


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


def _check_whole_prompt_was_read(chat: Chat, payload: dict[str, Any]) -> None:
    """Ollama silently cuts a prompt to its context, or to half. The token count gives it away."""
    tokens = reported_tokens(payload, "prompt_tokens")
    fills_a_context = any(abs(tokens - 2**power) <= 4 for power in range(10, 19))
    if fills_a_context and len(chat.prompt) > _MOST_CHARACTERS_PER_TOKEN * tokens:
        raise TooLong(
            f"The server cut the prompt to {tokens:,} tokens. Give the model a larger context "
            "(in Ollama, OLLAMA_CONTEXT_LENGTH)."
        )
