"""The cap on a day's tokens, held without a lock.

A request reserves the most that it can cost, and settles for what it did cost. A run reserves from
its lease, which it keeps in a file of its own in the day's folder. To grow the lease, it writes the
larger figure first, then reads the other runs' files, and keeps only what fits under the cap. Of
two runs that do so at once, at least one sees the other. A run that is killed keeps its lease, so
a day can be overstated by it, and never understated.
"""

import asyncio
import math
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime

from ragvigil.judges.llm.faults import RetryLater
from ragvigil.store.files import list_folder, locate, storage_errors, write_bytes

_LEASES_A_DAY = 100


def spend_folder(output: str) -> str:
    return f"{output}/judge/spend"


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(slots=True)
class Charge:
    tokens: int = 0
    """What the request cost or, while that is unknown, the most that it can."""


class Budget:
    def __init__(self, cap: int | None, output: str | None) -> None:
        self._cap = cap
        self._output = output
        self._days: dict[date, _Day] = {}

    @asynccontextmanager
    async def reserve(self, most: int) -> AsyncIterator[Charge]:
        day = self._today()
        await day.reserve(most)
        charge = Charge()
        try:
            yield charge
        finally:
            day.settle(most, charge.tokens)

    @property
    def left(self) -> float:
        """Today's tokens that no run had used, at the last refresh."""
        return self._today().left

    async def refresh(self) -> None:
        await self._today().refresh()

    def record(self) -> None:
        """Write down what was spent, and give the rest of the lease back."""
        for day in self._days.values():
            day.record()

    def _today(self) -> "_Day":
        day = today()
        if day not in self._days:
            folder = self._output and f"{spend_folder(self._output)}/{day}"
            self._days[day] = _Day(self._cap, folder)
        return self._days[day]


class _Day:
    def __init__(self, cap: int | None, folder: str | None) -> None:
        self._cap = cap
        self._folder = folder
        self._file = f"{uuid.uuid4().hex}.txt"
        self._spent = self._reserved = self._lease = self._others = 0
        self._is_used_up = False
        self._lock = asyncio.Lock()
        self._settled = asyncio.Event()

    @property
    def left(self) -> float:
        return math.inf if self._cap is None else self._cap - self._others - self._spent

    async def refresh(self) -> None:
        if self._cap is not None:
            self._others = await asyncio.to_thread(self._read_others)

    async def reserve(self, tokens: int) -> None:
        async with self._lock:
            while self._cap is not None and self._spent + self._reserved + tokens > self._lease:
                if not self._is_used_up and self._reserved + tokens <= self.left:
                    await self._grow_lease(tokens, self._cap)
                elif self._reserved:
                    # The requests in flight will cost less than they reserved.
                    self._settled.clear()
                    await self._settled.wait()
                elif self._is_used_up or not await self._was_given_back(tokens):
                    self._is_used_up = True
                    raise RetryLater(
                        "budget",
                        f"The cap of {self._cap:,} tokens a day is reached. The rest waits for "
                        "the next UTC day; raise judge.daily_tokens, or lower `sample`.",
                    )
            self._reserved += tokens

    def settle(self, reserved: int, spent: int) -> None:
        self._reserved -= reserved
        self._spent += spent
        self._settled.set()

    def record(self) -> None:
        if self._lease != self._spent + self._reserved:
            self._lease = self._spent + self._reserved
            self._write(self._lease)

    async def _was_given_back(self, tokens: int) -> bool:
        await self.refresh()
        return tokens <= self.left

    async def _grow_lease(self, tokens: int, cap: int) -> None:
        needed = self._spent + self._reserved + tokens
        wanted = min(needed + cap // _LEASES_A_DAY, cap - self._others)
        await asyncio.to_thread(self._write, wanted)
        await self.refresh()
        self._lease = max(self._lease, min(wanted, cap - self._others))
        if self._lease < wanted:
            await asyncio.to_thread(self._write, self._lease)

    def _write(self, tokens: int) -> None:
        if self._folder:
            with storage_errors(self._folder):
                write_bytes(f"{self._folder}/{self._file}", str(tokens).encode())

    def _read_others(self) -> int:
        if not self._folder:
            return 0
        fs, paths = locate(self._folder)[0], list_folder(self._folder)
        others = [p for p in paths if p.endswith(".txt") and not p.endswith(self._file)]
        with storage_errors(self._folder):
            return sum(int(fs.cat_file(path)) for path in others)
