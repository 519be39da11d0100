"""How traffic divides among the values of each segment, and into conversations."""

import heapq
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ragvigil.analysis.rows import DAY, HOUR, Ints, Rows, split
from ragvigil.analysis.segments import FOLLOWED, OTHER, busiest
from ragvigil.trace import digest

FADE = 7 * DAY
COUNTED_VALUES = 4 * FOLLOWED


def count_values(
    counts: dict[str, float], rows: Rows, segment: str, clock: int, keep: Collection[str]
) -> dict[str, float]:
    """Add rows to counts that stood at `clock`. They fade, so the busiest values are recent."""
    newest = max(clock, int(rows.time[-1]))
    counts = {value: n * math.exp((clock - newest) / FADE) for value, n in counts.items()}
    codes, names = rows.segment(segment)
    weights = np.exp((rows.time - newest) / FADE)
    for name, n in zip(names, np.bincount(codes + 1, weights)[1:].tolist(), strict=False):
        counts[name] = counts.get(name, 0) + n
    counted = busiest(counts, COUNTED_VALUES, keep)
    return {value: round(counts[value], 3) for value in counted if counts[value] > 1e-3}


def partition(
    rows: Rows, chosen: Ints, segment: str, followed: Sequence[str]
) -> Iterator[tuple[str, Ints]]:
    """The chosen rows of each followed value, and those of all others together."""
    values = [*followed, OTHER]
    place = {value: position for position, value in enumerate(values)}
    codes, names = rows.segment(segment)
    places = np.array([place.get(name, place[OTHER]) for name in names], np.int32)
    valued = chosen[codes[chosen] >= 0]
    for position, of_value in split(valued, places[codes[valued]]):
        yield values[position], of_value


MOST_TURNS = 50
"""An id with more turns than this, such as "default", names no conversation."""
REMEMBERED = 200


def find_clusters(rows: Rows, turns: dict[str, int]) -> tuple[Ints | None, dict[str, int]]:
    """Each row's cluster, or None if each is its own; and the turns of the longest sessions."""
    codes, names = rows.labels["session_id"]
    if not names:
        return None, turns
    keys = [digest(name)[:8] for name in names]
    counts = np.bincount(codes + 1, minlength=len(names) + 1)[1:].tolist()
    seen = {key: turns.get(key, 0) + count for key, count in zip(keys, counts, strict=True)}
    is_conversation = np.array([*(seen[key] <= MOST_TURNS for key in keys), False])[codes]
    clusters = np.where(
        is_conversation, rows.time // HOUR * len(names) + codes, -1 - np.arange(len(rows))
    )

    turns = turns | seen
    kept = heapq.nlargest(REMEMBERED, turns, key=lambda key: (key in seen, turns[key]))
    return clusters, {key: turns[key] for key in kept}
