"""Retries and rate limits for each request, and telling a bad trace from a judge's outage."""

import asyncio
import random
from dataclasses import dataclass
from time import monotonic

import orjson
from pydantic import BaseModel

from ragvigil.errors import UsageError
from ragvigil.judgement import Usage
from ragvigil.judges.llm import faults
from ragvigil.judges.llm.budget import Budget
from ragvigil.judges.llm.faults import BadRequest, RateLimited, RetryLater, TimedOut, Unavailable
from ragvigil.judges.llm.limiter import Limiter
from ragvigil.judges.llm.server import Json, Server
from ragvigil.settings.judge import JudgeSettings

CHARACTERS_PER_TOKEN = 4
FIRST_DELAY = 0.25
_LONGEST_PAUSE = 120
_RETRIES_IF_NEVER_REACHED = 2
_LARGE_REQUEST_TOKENS = 100_000


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeRequest:
    server: Server
    body: Json
    response_model: type[BaseModel] | None = None
    reply_tokens: int = 0
    """The most that the reply can take, over all its samples."""
    probe: Json
    """A minimal body for the same model. If that fails too, the trace is not at fault."""


class Transport:
    def __init__(self, settings: JudgeSettings, budget: Budget, usage: Usage) -> None:
        self._settings = settings
        self._budget = budget
        self._usage = usage
        self._limiter = Limiter(settings.max_workers)
        self._probing = asyncio.Lock()
        self._first_request = asyncio.Lock()
        self._replied_at: dict[Server, float] = {}
        self._accepted_at: dict[Server, float] = {}
        """When the latest request that got a reply was sent."""
        self._overrun = 0
        """The longest reply that has passed its limit, as one with hidden reasoning may."""
        self._halt: RetryLater | UsageError | None = None

    async def send(self, request: JudgeRequest) -> Json:
        """The server's reply. Once an outage is declared, nothing more is sent."""
        # Near the cap, each model's first request goes alone, in case replies pass their limit.
        if self._budget.left < self._settings.max_workers * self._settings.max_reply_tokens:
            async with self._first_request:
                if request.server not in self._replied_at:
                    return await self._send_with_retries(request)
        return await self._send_with_retries(request)

    async def check_account(self, request: JudgeRequest) -> None:
        """After a rejection: halt if the server also rejects a request with no trace in it."""
        rejected_at = monotonic()
        async with self._limiter.slot(is_urgent=True):
            fault = await self._probe(request, rejected_at)
        server = request.server
        if isinstance(fault, BadRequest) and fault.lacks_credit:
            self._declare_outage(server, faults.NoCredit())
        elif isinstance(fault, BadRequest) and server in self._replied_at:
            self._declare_outage(server, RateLimited(f"now rejects every request ({fault})", None))
        elif isinstance(fault, BadRequest):
            self._halt = UsageError(
                f"{server.name} rejects even the plainest request ({fault}). "
                f"Check {server.model_setting}, judge.parameters and {server.key_setting}."
            )
        elif fault:
            raise RetryLater("fault", f"The judge {fault}.")
        self._stop_if_halted()

    async def _send_with_retries(self, request: JudgeRequest) -> Json:
        failures = 0
        # The slot is kept between tries, so that no new requests pile onto a server in trouble.
        async with self._limiter.slot():
            failed_at = monotonic()
            while True:
                try:
                    return await self._attempt(request)
                except Unavailable as fault:
                    # While other requests succeed, a rate limit uses up no retry.
                    others_pass = self._replied_at.get(request.server, -1) > failed_at
                    failures += not (isinstance(fault, RateLimited) and others_pass)
                    await self._raise_unless_worth_retrying(request, fault, failures, failed_at)
                    failed_at = monotonic()
                    await asyncio.sleep(retry_delay(fault, failures))

    async def _raise_unless_worth_retrying(
        self, request: JudgeRequest, fault: Unavailable, failures: int, since: float
    ) -> None:
        retries = 0 if request.server.retries_by_itself else self._settings.max_retries
        if isinstance(fault, faults.Unreachable) and request.server not in self._replied_at:
            retries = min(retries, _RETRIES_IF_NEVER_REACHED)
        is_last = failures > retries

        if isinstance(fault, RateLimited) and (fault.retry_after or 0) > _LONGEST_PAUSE:
            self._declare_outage(request.server, fault)
        elif is_last or isinstance(fault, TimedOut):
            probe_fault = await self._probe(request, since)
            if isinstance(probe_fault, Unavailable):
                self._declare_outage(request.server, probe_fault)
        self._stop_if_halted()
        if is_last:
            reason = f"The judge {fault} for this trace, though it serves others."
            raise RetryLater("fault", reason) from fault

    async def _probe(self, request: JudgeRequest, since: float) -> BadRequest | Unavailable | None:
        """A minimal request's fault. None if it, or any request sent after `since`, succeeds."""
        server = request.server
        async with self._probing:
            if self._accepted_at.get(server, -1) > since:
                return None
            try:
                await self._attempt(
                    JudgeRequest(server=server, body=request.probe, reply_tokens=16, probe={})
                )
            except (Unavailable, BadRequest) as fault:
                is_serving = _is_cut_reply(fault) or self._accepted_at.get(server, -1) > since
                return None if is_serving else fault
        return None

    async def _attempt(self, request: JudgeRequest) -> Json:
        self._stop_if_halted()
        server, size = request.server, len(orjson.dumps(request.body))
        # An upper bound: a byte is at most one token.
        most = size + request.reply_tokens + self._overrun
        if most > max(self._settings.daily_tokens or most, _LARGE_REQUEST_TOKENS):
            raise RetryLater("fault", "This trace alone could pass judge.daily_tokens. Raise that.")

        async with self._budget.reserve(most) as charge:
            await self._limiter.wait_out_pause()
            self._stop_if_halted()
            sent_at = monotonic()
            charge.tokens = most
            try:
                payload = await self._send_in_time(request)
            except (Unavailable, BadRequest, UsageError) as fault:
                may_be_charged = isinstance(fault, faults.BrokenOff) or _is_cut_reply(fault)
                charge.tokens = most if may_be_charged else 0
                self._react_to(fault, sent_at)
                raise
            charge.tokens = self._count(payload, size, request.reply_tokens)
        self._limiter.widen()
        self._replied_at[server] = monotonic()
        self._accepted_at[server] = max(sent_at, self._accepted_at.get(server, -1))
        return payload

    async def _send_in_time(self, request: JudgeRequest) -> Json:
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await request.server.send(request.body, request.response_model)
        except TimeoutError:
            raise TimedOut from None

    def _react_to(self, fault: Exception, sent_at: float) -> None:
        if isinstance(fault, RateLimited):
            pause = 0 if (fault.retry_after or 0) > _LONGEST_PAUSE else fault.retry_after or 0
            self._limiter.narrow(sent_at, pause)
        elif isinstance(fault, TimedOut):
            self._limiter.narrow(sent_at)
        elif isinstance(fault, UsageError):
            self._halt = fault

    def _count(self, payload: Json, size: int, reply_limit: int) -> int:
        """Add a reply to the usage. Where the server gives no counts, they are estimated."""
        prompt = reported_tokens(payload, "prompt_tokens") or size // CHARACTERS_PER_TOKEN
        completion = reported_tokens(payload, "completion_tokens")
        if not completion and "choices" in payload:
            completion = len(orjson.dumps(payload["choices"])) // CHARACTERS_PER_TOKEN
        # Gemini bills for thinking, and reports it only in the total.
        completion = max(completion, reported_tokens(payload, "total_tokens") - prompt)
        if completion > reply_limit:
            self._overrun = max(self._overrun, completion)
        self._usage.requests += 1
        self._usage.prompt_tokens += prompt
        self._usage.completion_tokens += completion
        return prompt + completion

    def _declare_outage(self, server: Server, fault: Unavailable) -> None:
        if isinstance(fault, faults.NoCredit):
            remedy = "Add credit, or raise the key's spending limit"
        elif isinstance(fault, RateLimited):
            remedy = "Check the account's limits, or lower judge.max_workers or `sample`"
        elif isinstance(fault, TimedOut):
            remedy = "Check the server, raise judge.timeout, or lower judge.max_workers"
        else:
            remedy = f"Check {server.url_setting} and that the server is up"
        reason = f"{server.name} {fault}. {remedy}, then run again."
        self._halt = self._halt or RetryLater("outage", reason)

    def _stop_if_halted(self) -> None:
        if isinstance(self._halt, RetryLater):
            raise RetryLater(self._halt.cause, str(self._halt))
        if self._halt:
            raise UsageError(str(self._halt))


def reported_tokens(payload: Json, kind: str) -> int:
    usage = payload.get("usage")
    count = usage.get(kind) if isinstance(usage, dict) else None
    return max(count, 0) if isinstance(count, int) else 0


def retry_delay(fault: Unavailable, failures: int) -> float:
    """Rate limits are per minute, so with no Retry-After five waits add up to over a minute."""
    if isinstance(fault, RateLimited) and fault.retry_after is None:
        steps = min(4 * 3.0 ** (failures - 1), 180)
    else:
        steps = min(2.0 ** (failures - 1), 80)
    return steps * FIRST_DELAY * random.uniform(0.75, 1.25)


def _is_cut_reply(fault: Exception) -> bool:
    return isinstance(fault, BadRequest) and fault.is_cut_reply
