"""The good records that get no row of their own, each counted once however often it is read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.store.lookups import is_in
from ragvigil.store.rows import Row
from ragvigil.store.schemas import INT
from ragvigil.store.tables import Tables
from ragvigil.trace import digest

Reason = Literal["sampled_out", "duplicates", "ignored"]


class LeftOut(NamedTuple):
    source: str
    reason: Reason
    key: int

    @classmethod
    def of(cls, source: str, reason: Reason, *identity: object) -> "LeftOut":
        """`identity` distinguishes the record within its object. The key keeps 60 bits."""
        return cls(source, reason, int(digest(source, reason, *identity)[:15], 16))


def new_rows(tables: Tables, records: Iterable[LeftOut]) -> list[Row]:
    """Rows of `left_out` for those records that it lacks: one for each object and reason."""
    by_key = {record.key: record for record in records}
    for key in list(_known_keys(tables, by_key)):
        by_key.pop(key, None)
    groups = defaultdict(list)
    for source, reason, key in by_key.values():
        groups[source, reason].append(key)
    return [
        {"source": source, "reason": reason, "records": len(keys), "keys": keys}
        for (source, reason), keys in groups.items()
    ]


def _known_keys(tables: Tables, by_key: dict[int, LeftOut]) -> Iterator[int]:
    if not by_key:
        return
    # The keys are the bulk of the table, and only `batch` has statistics to skip files by.
    of_sources = is_in("source", {record.source for record in by_key.values()})
    if batches := tables.read("left_out", ["batch"], of_sources)["batch"].unique():
        wanted = pa.array(list(by_key), INT)
        for rows in tables.scan("left_out", ["keys"], pc.field("batch").isin(batches) & of_sources):
            keys = rows["keys"].flatten()
            yield from keys.filter(pc.is_in(keys, wanted)).to_pylist()
