"""How many requests are in flight."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic


class Limiter:
    """Halves the limit when the server is overloaded, and raises it with each success."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._busy = 0
        self._narrowed_at = 0.0
        self._paused_until = 0.0
        self._queue: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self, *, is_urgent: bool = False) -> AsyncIterator[None]:
        """First come, first served, unless it is urgent."""
        turn = asyncio.get_running_loop().create_future()
        self._queue.insert(0 if is_urgent else len(self._queue), turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._busy -= 1
                self._admit()

    def _admit(self) -> None:
        while self._queue and self._busy < int(self._limit):
            turn = self._queue.popleft()
            if not turn.cancelled():
                self._busy += 1
                turn.set_result(None)

    async def wait_out_pause(self) -> None:
        while (seconds := self._paused_until - monotonic()) > 0:
            await asyncio.sleep(seconds)

    def widen(self) -> None:
        self._limit = min(self._limit + 1 / self._limit, self._most)

    def narrow(self, sent_at: float, pause: float = 0) -> None:
        """Slow down, and send nothing for `pause` seconds."""
        self._paused_until = max(self._paused_until, monotonic() + pause)
        # Requests that were in flight together count as one overload.
        if sent_at >= self._narrowed_at:
            self._limit = max(self._limit / 2, 1)
            self._narrowed_at = monotonic()
