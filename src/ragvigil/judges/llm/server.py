"""Send one request, once, to a server by the `openai` client."""

import os
import re
import ssl
from abc import ABC, abstractmethod
from contextlib import aclosing
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

import certifi
import httpx2
import openai
import orjson
from pydantic import BaseModel, SecretStr

from ragvigil.errors import UsageError
from ragvigil.judges.llm import faults
from ragvigil.settings.judge import JudgeSettings

Json = dict[str, Any]

_OPENAI = "https://api.openai.com/v1"
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|o\d|chatgpt-|ft:|text-embedding-")
_MOST_BYTES = 32 * 2**20
_CONNECT_SECONDS = 10
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")
"""What servers give as `finish_reason` when they stop a reply for a fault of their own."""


class Server(ABC):
    """One model on one server. The text attributes are for messages."""

    name: str
    model_setting: str
    url_setting: str
    key_setting: str
    retries_by_itself = False

    @abstractmethod
    async def send(self, body: Json, response_model: type[BaseModel] | None) -> Json:
        """The reply, in OpenAI's form. Raises BadRequest, Unavailable or UsageError."""

    async def close(self) -> None:  # noqa: B027
        pass

    def _fault(self, status: int, error_text: str, response: Any = None) -> Exception:
        if status == 401:
            return UsageError(f"{self.name} refused the key (HTTP 401). Set {self.key_setting}.")
        if status in (404, 405) or 300 <= status < 400:
            return UsageError(
                f"{self.name} has no such model or path (HTTP {status}). "
                f"Check {self.model_setting}, "
                f"and that {self.url_setting} is right: it often ends in /v1."
            )
        retry_after = faults.retry_after_in(getattr(response, "headers", None) or {})
        return faults.fault_of(status, error_text[:2000].lower(), retry_after)


class OpenAiServer(Server):
    def __init__(self, settings: JudgeSettings, model: str, *, embeds: bool = False) -> None:
        self._path = "embeddings" if embeds else "chat/completions"
        self.model_setting = "judge.embedding_model" if embeds else _setting_of(model, settings)
        self.url_setting = "judge.base_url"
        self.key_setting = "judge.api_key" if settings.api_key else "OPENAI_API_KEY"
        url = settings.base_url or os.environ.get("OPENAI_BASE_URL")
        key = settings.api_key or SecretStr(os.environ.get("OPENAI_API_KEY", ""))
        if embeds:
            own_url = settings.embedding_base_url
            is_elsewhere = own_url and urlsplit(own_url)[:2] != urlsplit(url or _OPENAI)[:2]
            if is_elsewhere or settings.embedding_api_key:
                key = settings.embedding_api_key or SecretStr("")
                self.key_setting = "RAGVIGIL_JUDGE__EMBEDDING_API_KEY"
            if own_url:
                url, self.url_setting = own_url, "judge.embedding_base_url"
        # A mistyped or forgotten setting must not send traces to a server that nobody named.
        if not url and not (_OPENAI_MODEL.match(model) and key):
            raise UsageError(
                f"No server is named for the model {model!r} ({self.model_setting}). "
                f"Set {self.url_setting}, or, for one of OpenAI's own models, OPENAI_API_KEY."
            )
        self._connect(urlsplit(url or _OPENAI), key.get_secret_value().strip())

    def _connect(self, url: SplitResult, key: str) -> None:
        if url.scheme not in ("http", "https") or not url.hostname:
            raise UsageError("OPENAI_BASE_URL is no address. Write it as http(s)://host/path.")
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self.key_setting} holds characters that no key has. Set it again.")
        host = url.netloc.rpartition("@")[2]
        self.name = f"The judge at {host}"
        # The system's certificates and SSL_CERT_FILE's, and certifi's: macOS may have none.
        certificates = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if url.scheme == "https":
            certificates = ssl.create_default_context()
            certificates.load_verify_locations(certifi.where())
        try:
            self._client = openai.AsyncOpenAI(
                base_url=url._replace(netloc=host, query="").geturl(),
                default_query=dict(parse_qsl(url.query)),
                api_key=key or "none",
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                http_client=httpx2.AsyncClient(
                    verify=certificates,
                    limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                    follow_redirects=False,  # A redirect could send traces to an unnamed host.
                    trust_env=url.hostname not in ("localhost", "127.0.0.1", "::1"),  # Proxies.
                ),
            )
        except httpx2.InvalidURL:
            raise UsageError(f"{self.url_setting} is no valid address. Correct it.") from None
        self._url = str(self._client.base_url.join(self._path))  # Joined once, not per request.
        # The client adds headers from OPENAI_* variables, which other servers must not get.
        self._headers: Json = {"Authorization": f"Bearer {key}" if key else openai.omit}
        if url.hostname != urlsplit(_OPENAI).hostname:
            usual = ("Accept", "Content-Type", "User-Agent")
            others = [name for name in self._client.default_headers if name not in usual]
            self._headers = dict.fromkeys(others, openai.omit) | self._headers

    async def send(self, body: Json, response_model: type[BaseModel] | None) -> Json:
        try:
            return self._payload_of(await self._post(body))
        except openai.APIStatusError as error:
            fault = self._fault(error.status_code, _error_text(error.body), error.response)
        except (openai.APIConnectionError, httpx2.HTTPError, OSError) as error:
            fault = faults.connection_fault(error)
        raise fault  # Outside the handlers, so that the server's text is not chained to it.

    def _payload_of(self, content: bytearray) -> Json:
        try:
            payload = orjson.loads(content)
        except orjson.JSONDecodeError:
            payload = None
        match payload:
            # OpenRouter reports a provider's errors inside HTTP 200, in two forms.
            case {"choices": list(choices)} if any(map(_is_error, choices)):
                raise faults.BrokenOff("reports an error in place of a reply")
            case {"error": {"code": int(status)} as error} if 400 <= status < 600:
                raise self._fault(status, _error_text(error))
            case {"choices": list()} | {"data": list()}:
                return dict(payload)
        raise faults.Unavailable("does not answer as an OpenAI-compatible server")

    async def _post(self, body: Json) -> bytearray:
        # Servers stray from OpenAI's types, so the reply is read as bytes, and checked here.
        response: Any = await self._client.post(
            self._url,
            content=orjson.dumps(body),
            cast_to=httpx2.Response,
            options={"headers": self._headers},
            stream=True,
        )
        content = bytearray()
        async with aclosing(response):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > _MOST_BYTES:
                    raise faults.BrokenOff("sent a reply of over 32 MB")
        return content

    async def close(self) -> None:
        await self._client.close()


def _setting_of(model: str, settings: JudgeSettings) -> str:
    names = {settings.fallback_model: "judge.fallback_model", settings.model: "judge.model"}
    return names.get(model, "judge.models")


def _is_error(choice: object) -> bool:
    return isinstance(choice, dict) and choice.get("finish_reason") in _BROKEN_OFF


def _error_text(error: object) -> str:
    return " ".join(map(str, error.values())) if isinstance(error, dict) else str(error)
