"""Look-ups in the tables. Each opens only the files that could hold its rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.store.files import SourceObject
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace


def is_in(column: str, values: Collection[str]) -> pc.Expression:
    return pc.field(column).isin(pa.array(values, pa.string()))


def in_period(since: datetime | None, until: datetime | None) -> pc.Expression:
    """By the traces' own times. `until` is excluded, and None leaves an end open."""
    where, time = pc.scalar(True), pc.field("timestamp")
    where = where & (time >= since) if since else where
    return where & (time < until) if until else where


def rows_of(traces: Sequence[Trace]) -> pc.Expression:
    """Selects these traces' rows, in `scores` or `judgements`."""
    return is_in("trace_key", [trace.key for trace in traces])


def stored_among(tables: Tables, name: str, column: str, values: Collection[str]) -> set[str]:
    """Those of the values that a table has in that column."""
    if not values:
        return set()
    return set(tables.read(name, [column], is_in(column, values))[column].unique().to_pylist())


def quarantined_positions(tables: Tables, uris: Collection[str]) -> dict[str, set[int | None]]:
    positions = defaultdict(set)
    if uris:
        for rows in tables.scan("quarantine", ["source", "position"], is_in("source", uris)):
            for row in rows.to_pylist():
                positions[row["source"]].add(row["position"])
    return dict(positions)


class PastRead(NamedTuple):
    """How an object was once read."""

    settings: str
    sample: float
    has_spans: bool


def past_reads(tables: Tables, objects: Sequence[SourceObject]) -> dict[str, list[PastRead]]:
    """For each object that was read in its present version, each time that it was."""
    if not objects:
        return {}
    versions = {obj.uri: obj.version for obj in objects}
    recent = pc.field("modified") >= min(obj.modified for obj in objects)
    found = defaultdict(list)
    for rows in tables.scan("ledger", ["uri", "version", "reading", "sample", "has_spans"], recent):
        for uri, version, *how in zip(*rows.to_pydict().values(), strict=True):
            if versions.get(uri) == version:
                found[uri].append(PastRead(*how))
    return dict(found)
