"""A small digest of the tables, which each run brings up to date from their new rows alone.

It is derived, and replaced whole, with the cursors that it reflects. So it needs no lock: whichever
of two overlapping runs writes last, the next one carries on from there.
"""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ragvigil import __version__
from ragvigil.analysis.scores import Scores
from ragvigil.dashboard import activity, shortlist, tallies, trends
from ragvigil.settings.root import Settings
from ragvigil.store.schemas import CURRENT_MARKER
from ragvigil.store.tables import chunks
from ragvigil.trace import digest

_FORMAT = 1
_PARTS = ("trends", "shortlist", "unscored", "quarantined", "work", "runs", "alerts")


@dataclass(kw_only=True)
class Rollup:
    basis: str
    """A hash of all that it depends on, besides the rows."""
    cursors: dict[str, int] = field(default_factory=dict)
    """The last batch taken in from each table."""
    newest_trace: float | None = None
    """In seconds since the epoch."""
    shortlist: pa.Table
    trends: pa.Table = field(default_factory=trends.TRENDS.empty_table)
    unscored: pa.Table = field(default_factory=activity.UNSCORED.empty_table)
    quarantined: pa.Table = field(default_factory=activity.QUARANTINED.empty_table)
    work: pa.Table = field(default_factory=activity.WORK.empty_table)
    runs: pa.Table = field(default_factory=activity.RUNS.empty_table)
    alerts: pa.Table = field(default_factory=activity.ALERTS.empty_table)

    def followed_trends(self, segments: list[str]) -> pa.Table:
        """The trends of the values that get a series of their own, and of the others as one."""
        alerting = activity.alerting_values(self.alerts)
        return trends.pooled(
            self.trends, trends.busiest_values(self.trends, segments, keep=alerting)
        )

    def to_bytes(self) -> bytes:
        head = {"basis": self.basis, "cursors": self.cursors, "newest_trace": self.newest_trace}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("head.json", orjson.dumps(head))
            for name in _PARTS:
                archive.writestr(f"{name}.arrows", _serialized(getattr(self, name)))
        return buffer.getvalue()


def resumed(stored: bytes, scores: Scores, settings: Settings) -> Rollup:
    """The stored rollup or, if it is absent, damaged or made on another basis, an empty one."""
    basis = _basis(scores, settings)
    try:
        with zipfile.ZipFile(io.BytesIO(stored)) as archive:
            head = orjson.loads(archive.read("head.json"))
            if head["basis"] == basis:
                parts = {name: _deserialized(archive.read(f"{name}.arrows")) for name in _PARTS}
                return Rollup(**head, **parts)
    except (zipfile.BadZipFile, KeyError, ValueError):
        pass
    return Rollup(basis=basis, shortlist=shortlist.empty(settings.segments))


def catch_up(rollup: Rollup, scores: Scores, settings: Settings, expiry: datetime | None) -> None:
    """Take in the new rows. Traces older than `expiry` have no text left to show."""
    rollup.shortlist = shortlist.newer_than(rollup.shortlist, expiry)
    metrics = scores.metrics

    def new_rows(name: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        is_new = pc.field("batch") > rollup.cursors.get(name, -1)
        by_judge = {"scores": scores.scan, "judgements": scores.judgements}
        scan = by_judge.get(name) or partial(scores.tables.scan, name)
        for rows in chunks(scan(columns, is_new)):
            rollup.cursors[name] = max(pc.max(rows["batch"]).as_py(), rollup.cursors.get(name, -1))
            yield rows

    for rows in new_rows("scores", trends.score_columns(metrics, settings.segments)):
        _add_scores(rollup, rows, metrics, settings, expiry)
    for rows in new_rows("judgements", activity.UNSCORED_COLUMNS):
        unscored = rows.filter(pc.not_equal(rows["status"], "scored"))
        rollup.unscored = activity.with_reasons(rollup.unscored, unscored, "timestamp")
    for rows in new_rows("quarantine", activity.QUARANTINE_COLUMNS):
        rollup.quarantined = activity.with_reasons(rollup.quarantined, rows, "written_at")
    for rows in new_rows("runs", activity.RUNS.names):
        rollup.work = activity.with_work(rollup.work, rows)
        rollup.runs = activity.with_runs(rollup.runs, rows)
    for rows in new_rows("alerts", activity.ALERTS.names):
        rollup.alerts = activity.with_alerts(rollup.alerts, rows)


def _add_scores(
    rollup: Rollup, rows: pa.Table, metrics: list[str], settings: Settings, expiry: datetime | None
) -> None:
    segments = settings.segments
    scores = [trends.scored(rows, metric, segments) for metric in metrics]
    rollup.trends = trends.with_scores(rollup.trends, scores, segments, settings.score_threshold)
    rollup.shortlist = shortlist.with_scores(
        rollup.shortlist,
        [shortlist.newer_than(of_metric, expiry) for of_metric in scores],
        trends.busiest_values(rollup.trends, segments),
        tallies.newest_hour(rollup.trends),
    )
    newest = pc.max(rows["timestamp"]).as_py().timestamp()
    rollup.newest_trace = max(newest, rollup.newest_trace or newest)


def _basis(scores: Scores, settings: Settings) -> str:
    tables = scores.tables
    table_id = tables.open("scores").metadata().id if tables.exist() else None
    formats = _FORMAT, __version__, CURRENT_MARKER
    return digest(
        formats, table_id, scores.metrics, scores.basis, settings.segments, settings.score_threshold
    )


def _serialized(table: pa.Table) -> bytes:
    buffer = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(buffer, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks())
    return buffer.getvalue()


def _deserialized(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
