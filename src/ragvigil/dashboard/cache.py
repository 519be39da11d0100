"""What one build of the page hands to the next, so that it reads only the tables' new rows.

The cache holds sums and trace keys, no trace text, and is safe to delete. It is replaced whole,
with the cursors that it reflects, so it needs no lock: whichever of two overlapping runs writes
last, the next one carries on from there.
"""

import io
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import orjson
import pyarrow as pa

from ragvigil.analysis import tallies, trends
from ragvigil.analysis.rollup import Rollup, basis_of
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.segments import segments_in
from ragvigil.dashboard import shortlist


@dataclass(kw_only=True)
class Cache:
    basis: str
    rollup: Rollup
    shortlist: pa.Table
    """Its scores run from 0 for the worst to 1 for the best, whatever their metric's scale."""

    def to_bytes(self) -> bytes:
        fields = vars(self.rollup) | {"basis": self.basis, "shortlist": self.shortlist}
        tables = {name: value for name, value in fields.items() if isinstance(value, pa.Table)}
        head = {name: value for name, value in fields.items() if name not in tables}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("head.json", orjson.dumps(head))
            for name, table in tables.items():
                archive.writestr(name, _serialized(table))
        return buffer.getvalue()


def up_to_date(stored: bytes, scores: Scores, now: datetime) -> Cache:
    """The stored cache plus the tables' new rows. An unusable cache is rebuilt from all rows."""
    segments = segments_in(scores.tables, scores.settings)
    basis = basis_of(scores, segments)
    if cache := _loaded(stored, basis):
        _catch_up(cache, scores, now)
        has_deleted_rows = tallies.total(cache.rollup.traces) > scores.tables.count("scores")
        if not has_deleted_rows:
            return cache
    cache = Cache(
        basis=basis, rollup=Rollup(segments=segments), shortlist=shortlist.empty(segments)
    )
    _catch_up(cache, scores, now)
    return cache


def _catch_up(cache: Cache, scores: Scores, now: datetime) -> None:
    rollup, settings = cache.rollup, scores.settings
    expiry = now - timedelta(days=settings.retention_days) if settings.retention_days else None
    cache.shortlist = shortlist.newer_than(cache.shortlist, expiry)

    def with_quality(metric: str, rows: pa.Table) -> pa.Table:
        quality = settings.scale(metric).quality(rows["score"].to_numpy())
        return shortlist.newer_than(tallies.replaced(rows, "score", pa.array(quality)), expiry)

    def add_to_shortlist(by_metric: Mapping[str, pa.Table]) -> None:
        cache.shortlist = shortlist.with_scores(
            cache.shortlist,
            [with_quality(metric, by_metric[metric]) for metric in scores.metrics],
            trends.busiest_values(rollup.trends, rollup.segments),
            rollup.newest_hour,
        )

    rollup.catch_up(scores, now, add_to_shortlist)


def _loaded(stored: bytes, basis: str) -> Cache | None:
    """None if the cache is absent or damaged, or if `basis_of` has changed since it was made."""
    with (
        suppress(zipfile.BadZipFile, KeyError, ValueError),
        zipfile.ZipFile(io.BytesIO(stored)) as archive,
    ):
        head = orjson.loads(archive.read("head.json"))
        if head.pop("basis") == basis:
            names = set(archive.namelist()) - {"head.json"}
            tables = {name: pa.ipc.open_stream(archive.read(name)).read_all() for name in names}
            listed = tables.pop("shortlist")
            return Cache(basis=basis, rollup=Rollup(**head, **tables), shortlist=listed)
    return None


def _serialized(table: pa.Table) -> bytes:
    buffer = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(buffer, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks())
    return buffer.getvalue()
