"""One series of scores in [0, 1], summed in blocks of an hour. Old blocks are merged.

The turns of a session share a user and a topic, so they count as one cluster in each hour. Tests
count clusters, and messages count traces.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from ragvigil.analysis.evidence import Floats
from ragvigil.analysis.rows import DAY, HOUR, Ints

HISTORY = 42 * DAY
LEAST_KEPT = 500
"""A series keeps this many clusters however old they are, so that light traffic has a baseline."""
TRACES, TRACE_TOTAL = 3, 4
"""The columns of `Series.sums` that follow those of `evidence`."""


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    first: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The time of each block's first trace. No two are equal, so a time also names a block."""
    last: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    sums: Floats = field(default_factory=lambda: np.empty((0, 5)))

    @classmethod
    def of(cls, time: Ints, values: Floats, cluster: Ints | None = None) -> Self:
        """From scores in order of time. By default each trace is a cluster."""
        if not len(time):
            return cls()
        starts = _starts(time // HOUR)
        ends = np.append(starts[1:], len(time))
        weight, means = np.ones(len(time)), values
        if cluster is not None:
            _, group, sizes = np.unique(cluster, return_inverse=True, return_counts=True)
            weight, means = 1 / sizes[group], (np.bincount(group, values) / sizes)[group]
        terms = (weight, weight * means, weight * means**2, np.ones(len(time)), values)
        return cls(time[starts], time[ends - 1], np.add.reduceat(np.array(terms).T, starts))

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, blocks: Any) -> "Series":
        return Series(self.first[blocks], self.last[blocks], self.sums[blocks])

    def index(self, time: Any) -> Any:
        """The position of the first block that begins at `time` or later."""
        return self.first.searchsorted(time)

    def total(self, since: float = 0, until: float = np.inf) -> Floats:
        sums: Floats = self.sums[self.index(since) : self.index(until)].sum(axis=0)
        return sums

    def plus(self, other: "Series") -> "Series":
        """Merge two series in order of time, so that a late trace counts at its own time."""
        first = np.concatenate([self.first, other.first])
        order, steps = first.argsort(kind="stable"), np.arange(len(first))
        first = np.maximum.accumulate(first[order] - steps) + steps
        last = np.maximum(np.concatenate([self.last, other.last])[order], first)
        return Series(first, last, np.concatenate([self.sums, other.sums])[order])

    def compacted(self, clock: int, settled: int, onsets: list[int]) -> "Series":
        """Merge into about 70 blocks, none across an incident's start or end.

        Old blocks are dropped, except those of an open incident.
        """
        later = np.cumsum(self.sums[::-1, 0])[::-1] - self.sums[:, 0]
        is_old = (self.first < clock - HISTORY) & (later >= LEAST_KEPT)
        kept = self[~is_old | (self.first >= min(onsets, default=clock))]
        if not len(kept):
            return kept
        age = clock - kept.first
        size = np.array([1, HOUR, 6 * HOUR, DAY, 7 * DAY, 2**40])[_AGES.searchsorted(age)]
        stage = np.searchsorted(onsets, kept.first, "right")
        starts = _starts(kept.first // size * size, kept.first > settled, stage)
        last = np.maximum.reduceat(kept.last, starts)
        return Series(kept.first[starts], last, np.add.reduceat(kept.sums, starts))


_AGES = np.array([HOUR, DAY, 3 * DAY, HISTORY, 4 * HISTORY])


def _starts(*keys: Any) -> Ints:
    """The positions at which any of the keys changes."""
    is_start = np.zeros(len(keys[0]), bool)
    is_start[0] = True
    for key in keys:
        is_start[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(is_start)


def _pack(series: Series) -> str:
    times = np.concatenate([series.first, series.last]).astype("<u4")
    return b64encode(times.tobytes() + series.sums.astype("<f4").tobytes()).decode()


def _unpack(text: str) -> Series:
    packed = b64decode(text)
    blocks = len(packed) // (7 * 4)
    first, last = np.frombuffer(packed, "<u4", 2 * blocks).astype(np.int64).reshape(2, blocks)
    sums = np.frombuffer(packed, "<f4", offset=8 * blocks).astype(float).reshape(blocks, 5)
    return Series(first, last, sums)


StoredSeries = Annotated[Series, PlainValidator(_unpack), PlainSerializer(_pack)]
