"""The one retry layer: a request gets through, or it is known why not."""

import asyncio
import random
from dataclasses import dataclass
from functools import cached_property
from time import monotonic
from typing import Any

import aiohttp
import orjson

from ragvigil.errors import UsageError
from ragvigil.judgement import Usage
from ragvigil.judges.llm import wire
from ragvigil.judges.llm.budget import Budget
from ragvigil.judges.llm.dialect import says_reply_was_cut
from ragvigil.judges.llm.faults import Postponed
from ragvigil.judges.llm.limiter import Limiter
from ragvigil.settings.judge import JudgeSettings

CHARACTERS_PER_TOKEN = 4
FIRST_DELAY = 0.25
_LONGEST_DELAY = 20
_LONGEST_PAUSE = 120
_RETRIES_IF_NEVER_REACHED = 2
_LARGE_REQUEST_TOKENS = 100_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    to: wire.Endpoint
    body: dict[str, Any]
    reply_tokens: int = 0
    """The most that the reply can take, over all its samples."""
    probe: dict[str, Any]
    """The plainest request for the same model. If that fails too, the trace is not at fault."""


class Transport:
    def __init__(self, settings: JudgeSettings, budget: Budget, usage: Usage) -> None:
        self._settings = settings
        self._budget = budget
        self._usage = usage
        self._limiter = Limiter(settings.max_workers)
        self._probing = asyncio.Lock()
        self._served_at: dict[tuple[str, str], float] = {}
        self._halt: Postponed | UsageError | None = None

    async def send(self, request: Request) -> dict[str, Any]:
        """The server's reply. Once the judge is found to be out, nothing more is sent."""
        # The slot is kept between tries, so that no new requests pile onto a server in trouble.
        async with self._limiter.slot():
            try:
                return await self._send_with_retries(request)
            except UsageError as error:
                self._halt = error
                raise

    async def check_settings(self, request: Request, rejected_at: float) -> None:
        """After a rejection: stop the run if the server rejects a request with no trace in it."""
        async with self._limiter.slot(is_urgent=True):
            fault = await self._probe(request, rejected_at)
        if isinstance(fault, wire.Rejected):
            self._halt = UsageError(
                f"The judge at {request.to.host} rejects even the plainest request ({fault}). "
                f"Check {request.to.model_setting}, judge.parameters and OPENAI_API_KEY."
            )
        elif fault:
            raise Postponed("fault", f"The judge {fault}.")
        self._stop_if_halted()

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return wire.open_session(self._settings.timeout)

    async def _send_with_retries(self, request: Request) -> dict[str, Any]:
        failures = 0
        failed_at = monotonic()
        while True:
            try:
                return await self._attempt(request.to, request.body, request.reply_tokens)
            except wire.Unavailable as fault:
                # A rate limit that lets others through is a queue, and uses up no retry.
                is_queue = isinstance(fault, wire.RateLimited) and self._served(request, failed_at)
                failures += not is_queue
                await self._recover(request, fault, failures, since=failed_at)
                failed_at = monotonic()
                await asyncio.sleep(_delay(fault, failures))

    async def _recover(
        self, request: Request, fault: wire.Unavailable, failures: int, since: float
    ) -> None:
        """Raise, unless another try is worth making."""
        retries = self._settings.max_retries
        if isinstance(fault, wire.Unreachable) and not self._served(request, 0):
            retries = min(retries, _RETRIES_IF_NEVER_REACHED)
        is_last = failures > retries

        if isinstance(fault, wire.RateLimited) and (fault.retry_after or 0) > _LONGEST_PAUSE:
            self._declare_outage(request, fault)
        elif is_last or isinstance(fault, wire.TimedOut):
            probe_fault = await self._probe(request, since)
            if isinstance(probe_fault, wire.Unavailable):
                self._declare_outage(request, probe_fault)
        self._stop_if_halted()
        if is_last:
            reason = f"The judge {fault} for this trace, though it serves others."
            raise Postponed("fault", reason) from fault

    async def _probe(self, request: Request, since: float) -> Exception | None:
        """What keeps the server from serving anything, if it has served nothing since then."""
        async with self._probing:
            if self._served(request, since):
                return None
            try:
                await self._attempt(request.to, request.probe, reply_tokens=16)
            except (wire.Unavailable, wire.Rejected) as fault:
                return None if _is_cut_reply(fault) or self._served(request, since) else fault
        return None

    async def _attempt(
        self, to: wire.Endpoint, body: dict[str, Any], reply_tokens: int
    ) -> dict[str, Any]:
        self._stop_if_halted()
        data = orjson.dumps(body)
        # No tokenizer makes more than one token of a byte.
        most = len(data) + reply_tokens
        if most > max(self._settings.daily_tokens or most, _LARGE_REQUEST_TOKENS):
            raise Postponed("fault", "This trace alone could pass judge.daily_tokens. Raise that.")

        async with self._budget.reserve(most) as charge:
            await self._limiter.wait_out_pause()
            self._stop_if_halted()
            sent_at = monotonic()
            charge.tokens = most
            try:
                payload = await wire.post(self._session, to, data)
            except (wire.Unavailable, wire.Rejected, UsageError) as fault:
                charge.tokens = most if _may_be_charged(fault) else 0
                self._slow_down_for(fault, sent_at)
                raise
            charge.tokens = self._count(payload, data)
        self._limiter.widen()
        self._served_at[to.url, body["model"]] = monotonic()
        return payload

    def _slow_down_for(self, fault: Exception, sent_at: float) -> None:
        if isinstance(fault, wire.RateLimited):
            self._limiter.narrow(sent_at, pause=min(fault.retry_after or 0, _LONGEST_PAUSE))
        elif isinstance(fault, wire.TimedOut):
            self._limiter.narrow(sent_at)

    def _count(self, payload: dict[str, Any], sent: bytes) -> int:
        """Add a reply to the usage. Where the server gives no counts, they are estimated."""
        prompt = reported_tokens(payload, "prompt_tokens") or len(sent) // CHARACTERS_PER_TOKEN
        completion = reported_tokens(payload, "completion_tokens")
        if not completion and "choices" in payload:
            completion = len(orjson.dumps(payload["choices"])) // CHARACTERS_PER_TOKEN
        self._usage.requests += 1
        self._usage.prompt_tokens += prompt
        self._usage.completion_tokens += completion
        return prompt + completion

    def _served(self, request: Request, since: float) -> bool:
        return self._served_at.get((request.to.url, request.body["model"]), -1) > since

    def _declare_outage(self, request: Request, fault: wire.Unavailable) -> None:
        if isinstance(fault, wire.RateLimited):
            remedy = "Check the account's limits, or lower judge.max_workers or `sample`"
        elif isinstance(fault, wire.TimedOut):
            remedy = "Check the server, raise judge.timeout, or lower judge.max_workers"
        else:
            remedy = f"Check {request.to.url_setting} and that the server is up"
        reason = f"The judge at {request.to.host} {fault}. {remedy}, then run again."
        self._halt = self._halt or Postponed("outage", reason)

    def _stop_if_halted(self) -> None:
        if isinstance(self._halt, Postponed):
            raise Postponed(self._halt.cause, str(self._halt))
        if self._halt:
            raise UsageError(str(self._halt))


def reported_tokens(payload: dict[str, Any], kind: str) -> int:
    usage = payload.get("usage")
    count = usage.get(kind) if isinstance(usage, dict) else None
    return max(count, 0) if isinstance(count, int) else 0


def _may_be_charged(fault: Exception) -> bool:
    return isinstance(fault, wire.BrokenOff) or _is_cut_reply(fault)


def _is_cut_reply(fault: Exception) -> bool:
    return isinstance(fault, wire.Rejected) and says_reply_was_cut(fault.complaint)


def _delay(fault: wire.Unavailable, failures: int) -> float:
    # Rate limits are mostly counted by the minute, so they pass more slowly than other faults.
    is_blind_wait = isinstance(fault, wire.RateLimited) and fault.retry_after is None
    first = 4 * FIRST_DELAY if is_blind_wait else FIRST_DELAY
    return min(first * 2.0 ** (failures - 1), _LONGEST_DELAY) * random.uniform(0.75, 1.25)
