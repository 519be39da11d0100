"""The ways in which a job ends without evidence. No message quotes a trace, or the server."""

import asyncio
from collections.abc import Awaitable
from typing import Literal, TypeVar

T = TypeVar("T")


class Failed(Exception):
    """Asking again later would not help."""


class TooLong(Failed):
    """The prompt or the reply does not fit the model."""


class Postponed(Exception):
    """A later run may succeed."""

    def __init__(self, cause: Literal["fault", "outage", "budget"], reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class BadReply(Exception):
    """A reply did not pass the checks. The message completes "The reply ..."."""


async def together(*work: Awaitable[T]) -> list[T]:
    """Await all, and only then raise the first fault: a reply that is paid for gets stored."""
    results = []
    for result in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
