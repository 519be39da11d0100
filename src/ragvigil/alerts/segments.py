"""Which values of a segment get a series of their own, in rules, charts and `/metrics`."""

import heapq
from collections.abc import Collection, Mapping

FOLLOWED = 50
OTHER = "(other)"
"""The series that pools every value that is not followed. A trace with no value is in neither."""


def busiest(
    counts: Mapping[str, float], limit: int = FOLLOWED, keep: Collection[str] = ()
) -> list[str]:
    """The values to follow, busiest first. Those in `keep` come before all others."""
    values = (value for value in counts if value != OTHER)
    return heapq.nsmallest(
        limit, values, key=lambda value: (value not in keep, -counts[value], value)
    )
