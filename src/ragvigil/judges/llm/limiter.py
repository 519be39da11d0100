"""How many requests are in flight."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic


class Limiter:
    """Halves its width when the server pushes back, and widens again with each success."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._width = float(most)
        self._busy = 0
        self._narrowed_at = 0.0
        self._paused_until = 0.0
        self._turns = asyncio.Condition()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._turns:
            await self._turns.wait_for(lambda: self._busy < int(self._width))
            self._busy += 1
        try:
            yield
        finally:
            async with self._turns:
                self._busy -= 1
                self._turns.notify(max(int(self._width) - self._busy, 0))

    async def wait_out_pause(self) -> None:
        while (seconds := self._paused_until - monotonic()) > 0:
            await asyncio.sleep(seconds)

    def widen(self) -> None:
        self._width = min(self._width + 1 / self._width, self._most)

    def narrow(self, sent_at: float, pause: float = 0) -> None:
        """Slow down, and send nothing for `pause` seconds."""
        self._paused_until = max(self._paused_until, monotonic() + pause)
        # Requests that were in flight together tell of one overload, not of one each.
        if sent_at >= self._narrowed_at:
            self._width = max(self._width / 2, 1)
            self._narrowed_at = monotonic()
