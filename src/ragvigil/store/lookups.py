"""What the tables already hold. Each question opens only the files that could answer it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.store.files import SourceObject
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace

# Two exports of one trace may disagree on its time, by a time zone at most.
_TIME_SLACK = timedelta(days=1)


def is_in(column: str, values: Collection[str]) -> pc.Expression:
    return pc.field(column).isin(pa.array(values, pa.string()))


def rows_of(traces: Sequence[Trace]) -> pc.Expression:
    """Selects these traces' rows, in `scores` or `judgements`."""
    return is_in("trace_key", [trace.key for trace in traces])


def published_keys(tables: Tables, traces: Sequence[Trace], near_their_time: bool) -> set[str]:
    """Looking only near the traces' own times costs the same however long the history is."""
    if not traces:
        return set()
    where = rows_of(traces)
    if near_their_time and all(trace.dated for trace in traces):
        times, time = [trace.timestamp for trace in traces], pc.field("timestamp")
        where &= (time >= min(times) - _TIME_SLACK) & (time <= max(times) + _TIME_SLACK)
    return set(tables.read("scores", ["trace_key"], where)["trace_key"].to_pylist())


def quarantined_keys(tables: Tables, keys: Collection[str]) -> set[str]:
    if not keys:
        return set()
    return set(tables.read("quarantine", ["key"], is_in("key", keys))["key"].to_pylist())


def quarantined_positions(tables: Tables, uris: Collection[str]) -> dict[str, set[int | None]]:
    positions = defaultdict(set)
    if uris:
        for rows in tables.scan("quarantine", ["source", "position"], is_in("source", uris)):
            for row in rows.to_pylist():
                positions[row["source"]].add(row["position"])
    return dict(positions)


class Reading(NamedTuple):
    """How an object was once read."""

    settings: str
    sample: float
    has_spans: bool


def readings(tables: Tables, objects: Sequence[SourceObject]) -> dict[str, list[Reading]]:
    """The readings of each object that was read in its present version."""
    if not objects:
        return {}
    versions = {obj.uri: obj.version for obj in objects}
    recent = pc.field("modified") >= min(obj.modified for obj in objects)
    found = defaultdict(list)
    for rows in tables.scan("ledger", ["uri", "version", "reading", "sample", "has_spans"], recent):
        for uri, version, *reading in zip(*rows.to_pydict().values(), strict=True):
            if versions.get(uri) == version:
                found[uri].append(Reading(*reading))
    return dict(found)
