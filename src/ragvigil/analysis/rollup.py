"""Sums over the tables, which are brought up to date from their new rows alone.

A rollup holds no trace text, and is a function of the tables: a new one that has caught up equals
one that has followed them batch by batch.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil import __version__
from ragvigil.analysis import activity, incidents, tallies, trends
from ragvigil.analysis.scores import FEEDBACK, Scores
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.settings import Settings
from ragvigil.store.schemas import CURRENT_MARKER
from ragvigil.store.tables import chunks
from ragvigil.trace import digest

OnScores = Callable[[Mapping[str, pa.Table]], None]

_FORMAT = 2
_CLOCK_ERROR = timedelta(days=1)
_HOUR = 3600


@dataclass(kw_only=True)
class Rollup:
    """Times are Unix seconds."""

    segments: list[str]
    cursors: dict[str, int] = field(default_factory=dict)
    """The last batch taken in from each table."""
    newest_trace: float | None = None
    newest_score: float | None = None
    """The time of the newest trace that has a score for one of `main_metrics`."""
    last_scored: float | None = None
    """When such a trace was last published."""
    clock_hour: int = 0
    """The hour of the latest row to be written, or of the last call of `catch_up`."""

    # By the traces' own times.
    trends: pa.Table = field(default_factory=trends.TRENDS.empty_table)
    traces: pa.Table = field(default_factory=activity.TRACES.empty_table)
    unscored: pa.Table = field(default_factory=activity.UNSCORED.empty_table)
    # By when they were written.
    quarantined: pa.Table = field(default_factory=activity.QUARANTINED.empty_table)
    work: pa.Table = field(default_factory=activity.WORK.empty_table)

    runs: pa.Table = field(default_factory=activity.RUNS.empty_table)
    alerts: pa.Table = field(default_factory=incidents.ALERTS.empty_table)

    @property
    def newest_hour(self) -> int:
        return int((self.newest_trace or 0) // _HOUR)

    def latest(self, tally: pa.Table, hours: int = tallies.DAY) -> pa.Table:
        """A tally's rows in the clock hours up to the newest trace."""
        return tallies.since(tally, self.newest_hour + 1 - hours)

    def followed_trends(self) -> pa.Table:
        """The trends of the values that get a series of their own, and of the others as one."""
        alerting = incidents.alerting_values(self.alerts)
        followed = trends.busiest_values(self.trends, self.segments, keep=alerting)
        return trends.pooled(self.trends, followed)

    def catch_up(self, scores: Scores, now: datetime, on_scores: OnScores = lambda _: None) -> None:
        """Take in the new rows. `on_scores` gets each chunk's `trends.scored`, by metric."""
        new_rows = partial(self._new_rows, scores)
        self.clock_hour = max(self.clock_hour, int(now.timestamp() // _HOUR))
        metrics = list(dict.fromkeys([*scores.metrics, FEEDBACK]))
        for rows in new_rows("scores", trends.score_columns(metrics, self.segments)):
            on_scores(self._add_scores(_with_true_times(rows), metrics, scores.settings))
        for rows in new_rows("judgements", ["timestamp", "metric", "status", "reason"]):
            rows = _with_true_times(rows.filter(pc.not_equal(rows["status"], "scored")))
            rows = tallies.counted(rows, "timestamp")
            self.unscored = activity.with_reasons(self.unscored, self.newest_hour, rows)
        for rows in new_rows("quarantine", ["reason"]):
            self._add_work(tallies.counted(rows, "written_at", "quarantined"))
            rows = tallies.counted(rows, "written_at")
            self.quarantined = activity.with_reasons(self.quarantined, self.clock_hour, rows)
        for rows in new_rows("left_out", ["reason", "records"]):
            self._add_work(activity.work_of_left_out(rows))
        for rows in new_rows("runs", activity.RUNS.names):
            self._add_work(activity.work_of(rows))
            self.runs = activity.with_runs(self.runs, rows)
        for rows in new_rows("alerts", incidents.ALERTS.names):
            self.alerts = incidents.with_alerts(self.alerts, rows)

        self.unscored = tallies.widened(self.unscored, self.newest_hour)
        self.work = tallies.widened(self.work, self.clock_hour)
        self.quarantined = tallies.widened(self.quarantined, self.clock_hour)

    def _new_rows(self, scores: Scores, name: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        is_new = pc.field("batch") > self.cursors.get(name, -1)
        by_judge = {"scores": scores.scan, "judgements": scores.judgements}
        scan = by_judge.get(name) or partial(scores.tables.scan, name)
        for rows in chunks(scan(list(dict.fromkeys([*columns, "batch", "written_at"])), is_new)):
            self.cursors[name] = max(pc.max(rows["batch"]).as_py(), self.cursors.get(name, -1))
            written = _latest(None, rows["written_at"]) or 0
            self.clock_hour = max(self.clock_hour, int(written // _HOUR))
            yield rows

    def _add_scores(
        self, rows: pa.Table, metrics: list[str], settings: Settings
    ) -> dict[str, pa.Table]:
        self.newest_trace = _latest(self.newest_trace, rows["timestamp"])
        for metric in set(main_metrics(settings)).intersection(metrics):
            times = rows.select(["timestamp", "written_at"]).filter(rows[metric].is_valid())
            self.newest_score = _latest(self.newest_score, times["timestamp"])
            self.last_scored = _latest(self.last_scored, times["written_at"])

        hour, segments = self.newest_hour, self.segments
        by_metric = {metric: trends.scored(rows, metric, segments) for metric in metrics}
        self.trends = trends.with_scores(self.trends, hour, by_metric, segments, settings)
        times = rows.select(["timestamp", "written_at"])
        self.traces = tallies.added(self.traces, hour, tallies.counted(times, "timestamp"))
        self._add_work(tallies.counted(times, "written_at", "scored"))
        return by_metric

    def _add_work(self, rows: pa.Table) -> None:
        self.work = tallies.added(self.work, self.clock_hour, rows)


def main_metrics(settings: Settings) -> Sequence[str]:
    """Those without which nothing can be said of health."""
    metrics = settings.selected_metrics
    return [FLAGGED_METRIC] if FLAGGED_METRIC in metrics else metrics


def basis_of(scores: Scores, segments: list[str]) -> str:
    """A hash of all that a rollup depends on, besides the rows."""
    tables, settings = scores.tables, scores.settings
    table_id = tables.open("scores").metadata().id if tables.exist() else None
    marks = {m: (settings.scale(m), settings.threshold(m)) for m in (*scores.metrics, FEEDBACK)}
    formats = _FORMAT, __version__, CURRENT_MARKER
    of_scores = scores.basis, scores.rating_scale, marks, main_metrics(settings)
    # `forget` may have taken segment values out of the rows.
    forgotten = tables.greatest("forgotten", "batch")
    return digest(formats, table_id, segments, of_scores, forgotten)


def _with_true_times(rows: pa.Table) -> pa.Table:
    """A trace dated in the future counts at its publication, or it would end every period."""
    is_future = pc.greater(rows["timestamp"], pc.add(rows["written_at"], _CLOCK_ERROR))
    times = pc.if_else(is_future, rows["written_at"], rows["timestamp"])
    return tallies.replaced(rows, "timestamp", times)


def _latest(known: float | None, times: pa.ChunkedArray) -> float | None:
    if (newest := pc.max(times).as_py()) is None:
        return known
    return float(max(newest.timestamp(), known or newest.timestamp()))
