"""Which traces count as one piece of evidence, because they are turns of one conversation."""

import heapq

import numpy as np

from ragvigil.analysis.rows import HOUR, Ints, Rows
from ragvigil.trace import digest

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
