"""One HTTP exchange with a server, and what its outcome means."""

import os
import re
import ssl
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from time import time
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi
import orjson

from ragvigil.errors import UsageError
from ragvigil.judges.llm.dialect import says_too_long

_OPENAI = "https://api.openai.com/v1"
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|o\d|chatgpt-|ft:|text-embedding-")
_MOST_BYTES = 32 * 2**20
_CONNECT_SECONDS = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    url: str
    proxy: str | None
    tls: ssl.SSLContext | bool
    host: str
    """For messages: it has no path, query or password."""
    url_setting: str
    model_setting: str


class Rejected(Exception):
    """The server understood the request and will not serve it as it is."""

    def __init__(self, status: int, complaint: str) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status
        self.complaint = complaint
        """In small letters. It may quote the trace, so it is never shown."""


class Unavailable(Exception):
    """A fault that may pass. The message completes "The judge ..."."""

    def __init__(self, what: str, *, complaint: str = "") -> None:
        super().__init__(what)
        self.complaint = complaint


class Unreachable(Unavailable):
    pass


class BrokenOff(Unavailable):
    """The request was sent, so the server may have served it, and may charge for it."""


class TimedOut(BrokenOff):
    pass


class RateLimited(Unavailable):
    def __init__(self, what: str, retry_after: float | None) -> None:
        super().__init__(what)
        self.retry_after = retry_after


def endpoint(
    base_url: str | None, path: str, model: str, *, url_setting: str, model_setting: str
) -> Endpoint:
    base_url = base_url or os.environ.get("OPENAI_BASE_URL")
    # A mistyped or forgotten setting must not send traces to a server that nobody named.
    if not base_url and not (_OPENAI_MODEL.match(model) and os.environ.get("OPENAI_API_KEY")):
        raise UsageError(
            f"No server is named for the model {model!r} ({model_setting}). Set {url_setting}, "
            "or, for one of OpenAI's own models, OPENAI_API_KEY."
        )
    parts = urlsplit(base_url or _OPENAI)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError("OPENAI_BASE_URL is no address. Write it as http(s)://host/path.")
    host = parts.netloc.rpartition("@")[2]
    is_direct = parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host)
    return Endpoint(
        url=parts._replace(netloc=host, path=f"{parts.path.rstrip('/')}/{path}").geturl(),
        proxy=None if is_direct else getproxies().get(parts.scheme),
        tls=_trusted_certificates() if parts.scheme == "https" else True,
        host=host,
        url_setting=url_setting,
        model_setting=model_setting,
    )


@cache
def _trusted_certificates() -> ssl.SSLContext:
    """The system's and SSL_CERT_FILE's, and certifi's, since Python on macOS may have none."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def open_session(timeout: float) -> aiohttp.ClientSession:
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get("OPENAI_API_KEY", "").strip():
        if not (key.isascii() and key.isprintable()):
            raise UsageError("OPENAI_API_KEY holds characters that no key has. Set it again.")
        headers["Authorization"] = f"Bearer {key}"
    return aiohttp.ClientSession(
        headers=headers,
        timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_SECONDS),
        connector=aiohttp.TCPConnector(limit=0),
    )


async def post(session: aiohttp.ClientSession, to: Endpoint, body: bytes) -> dict[str, Any]:
    """Send one request, once. Redirects are not followed: they lead where no setting points."""
    try:
        async with session.post(
            to.url, data=body, proxy=to.proxy, ssl=to.tls, allow_redirects=False
        ) as reply:
            content = await _read(reply)
    except aiohttp.ClientSSLError:
        raise Unreachable("has a TLS certificate that is not trusted (see SSL_CERT_FILE)") from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
        raise Unreachable("cannot be reached") from None
    except aiohttp.InvalidURL:
        raise UsageError(f"{to.url_setting} is no valid address. Mend it.") from None
    except TimeoutError:
        raise TimedOut("gave no reply within judge.timeout") from None
    except (aiohttp.ClientError, OSError):
        raise BrokenOff("broke off the connection") from None

    try:
        payload = orjson.loads(content)
    except orjson.JSONDecodeError:
        payload = None
    if reply.status != 200:
        raise _fault(reply, _complaint(payload, content), to)
    if not isinstance(payload, dict) or not isinstance(
        payload.get("choices", payload.get("data")), list
    ):
        raise Unavailable("does not answer as an OpenAI-compatible server")
    return payload


async def _read(reply: aiohttp.ClientResponse) -> bytes:
    content = bytearray()
    async for chunk in reply.content.iter_any():
        content += chunk
        if len(content) > _MOST_BYTES:
            raise BrokenOff("sent a reply of over 32 MB")
    return bytes(content)


def _complaint(payload: object, content: bytes) -> str:
    error = payload.get("error", payload) if isinstance(payload, dict) else payload
    if isinstance(error, dict):
        error = " ".join(str(value) for value in error.values() if value)
    return str(error or content.decode(errors="replace"))[:2000].lower()


def _fault(reply: aiohttp.ClientResponse, complaint: str, to: Endpoint) -> Exception:
    status = reply.status
    if status == 401:
        return UsageError(f"The judge at {to.host} refused the key (HTTP 401). Set OPENAI_API_KEY.")
    if status in (404, 405) or 300 <= status < 400:
        return UsageError(
            f"The judge at {to.host} has no such model or path (HTTP {status}). "
            f"Check {to.model_setting}, and that {to.url_setting} ends as it should, often in /v1."
        )
    if status == 402 or "insufficient_quota" in complaint:
        return RateLimited("says that the account has no credit left", float("inf"))
    if says_too_long(status, complaint):
        return Rejected(413, complaint)
    retry_after = _retry_after(reply)
    if status == 429 or (status == 503 and retry_after):
        return RateLimited(f"is limiting requests (HTTP {status})", retry_after)
    if status >= 500 or status in (408, 409):
        return Unavailable(f"answers with HTTP {status}", complaint=complaint)
    return Rejected(status, complaint)


def _retry_after(reply: aiohttp.ClientResponse) -> float | None:
    """Seconds, from either form of Retry-After, or from Azure's header in milliseconds."""
    milliseconds = reply.headers.get("retry-after-ms", "")
    value = reply.headers.get("Retry-After", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", milliseconds):
        return float(milliseconds) / 1000
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(parsedate_to_datetime(value).timestamp() - time(), 0)
    except ValueError:
        return None
