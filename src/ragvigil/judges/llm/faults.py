"""What can go wrong with a request, and how to tell from the server's answer.

No message quotes a trace or the server. An `error_text` holds the server's own words, in
lower case; it may quote the trace, so it is never shown.
"""

import re
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from time import time
from typing import Any, Literal

_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|maximum model length|(prompt|input) is too long"
    r"|too many tokens|string_above_max_length|input token count.{0,20}exceeds"
    r"|max_(completion_)?tokens.{0,40}(too large|less than|exceed|at most)"
)
_NO_CREDIT = re.compile(
    r"credit balance is too low|key limit exceeded|specified api usage limits"
    r"|insufficient[ _](quota|credits|balance)|billing_hard_limit|budget has been exceeded"
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt")


class Failed(Exception):
    """The judgement fails: asking again later would not help."""


class TooLong(Failed):
    """The prompt or the reply does not fit the model."""


class RetryLater(Exception):
    """The trace stays pending: a later run may succeed."""

    def __init__(self, cause: Literal["fault", "outage", "budget"], reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class BadReply(Exception):
    """A reply did not pass the checks. The message completes "The reply ..."."""


class BadRequest(Exception):
    """The server understood the request and will not serve it as it is."""

    def __init__(self, status: int, error_text: str) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status
        self.error_text = error_text
        self.is_too_long = status == 413
        self.is_filtered = bool(_FILTERED.search(error_text))
        self.lacks_credit = lacks_credit(error_text)
        # OpenAI answers with HTTP 400 when reasoning has used up the room for the reply.
        self.is_cut_reply = "output limit was reached" in error_text


class Unavailable(Exception):
    """A transient fault. The message completes "The judge ..."."""

    def __init__(self, what: str, *, error_text: str = "") -> None:
        super().__init__(what)
        self.error_text = error_text


class Unreachable(Unavailable):
    pass


class BrokenOff(Unavailable):
    """The request was sent, so the server may have served it, and may charge for it."""


class TimedOut(BrokenOff):
    def __init__(self) -> None:
        super().__init__("gave no reply within judge.timeout")


class RateLimited(Unavailable):
    def __init__(self, what: str, retry_after: float | None) -> None:
        super().__init__(what)
        self.retry_after = retry_after


class NoCredit(RateLimited):
    def __init__(self) -> None:
        super().__init__("says that the account has no credit left", float("inf"))


def fault_of(status: int, error_text: str, retry_after: float | None) -> BadRequest | Unavailable:
    if (status == 402 and not retry_after) or (status == 429 and lacks_credit(error_text)):
        return NoCredit()
    is_over_a_minutes_quota = status == 429 and "request too large" in error_text
    if is_over_a_minutes_quota or (status in (400, 422) and _TOO_LONG.search(error_text)):
        return BadRequest(413, error_text)
    if status == 429 or (status in (402, 503) and retry_after):
        return RateLimited(f"is limiting requests (HTTP {status})", retry_after)
    # 424 is a fault of Bedrock's model, 498 Groq's lack of capacity, and 499 a cancelled request.
    if status >= 500 or status in (408, 409, 424, 498, 499):
        return Unavailable(f"answers with HTTP {status}", error_text=error_text)
    return BadRequest(status, error_text)


def lacks_credit(error_text: str) -> bool:
    return bool(_NO_CREDIT.search(error_text))


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def connection_fault(error: BaseException) -> Unavailable:
    kinds = {type(cause).__name__ for cause in causes_of(error)}
    if "SSLCertVerificationError" in kinds:
        return Unreachable("has a TLS certificate that is not trusted (see SSL_CERT_FILE)")
    if kinds & {"ConnectError", "ConnectTimeout", "ConnectionRefusedError", "ProxyError"}:
        return Unreachable("cannot be reached")
    return BrokenOff("broke off the connection")


def retry_after_in(headers: Any) -> float | None:
    """Seconds, from either form of Retry-After, or from Azure's header in milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    try:
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time(), 0)
    except ValueError:
        return None
