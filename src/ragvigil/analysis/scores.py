"""The stored scores, by the configured judge.

`scores` holds each trace's first judgements, and `rescore` adds further ones to `judgements` alone.
For each trace and metric, the one that counts is the configured judge's latest or, where that judge
has none, the latest of any. Each row names its judge, so callers keep different judges apart.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis.tallies import replaced
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of
from ragvigil.store.lookups import is_in
from ragvigil.store.rows import JUDGEMENT_COLUMNS, judge_names, stored_judgement
from ragvigil.store.schemas import FLOAT, TEXT, metrics_in
from ragvigil.store.tables import Tables, chunks

FEEDBACK = "feedback"
"""Users' feedback as a score in [0, 1], where 1 is good."""

_SEGMENT = "segment:"
_TRACE = ("trace_key", "timestamp", "batch")
_SUFFIXES = {"score": "", "variant": "_variant", "judge": "_judge", "status": "_status"}
_RATING_SCALES = ((0, 1), (1, 5), (0, 10), (0, 100))


def segment_column(segment: str) -> str:
    """The name under which `Scores.scan` gives a segment's values."""
    return _SEGMENT + segment


class Scores:
    """Make one for each query: it does not see what is rescored after its first use.

    A `where` names a trace's own columns, not a metric's. `batch` is always the one that first
    published the trace, so a reader that remembers its last batch never meets a trace twice.
    """

    def __init__(self, tables: Tables, settings: Settings) -> None:
        self.tables = tables
        self.settings = settings

    @classmethod
    def stored(cls, settings: Settings) -> "Scores":
        """Those under the settings' `output`, which must hold tables."""
        return cls(Tables.existing(output_of(settings)), settings)

    @cached_property
    def metrics(self) -> list[str]:
        """Every metric that has judgements, selected now or not."""
        rescored = pc.list_flatten(self._rescores["metrics"]).unique().to_pylist()
        return list(dict.fromkeys([*metrics_in(self.tables.schema("scores")), *sorted(rescored)]))

    @property
    def revision(self) -> int:
        """The last batch that rescored any trace, or 0."""
        return pc.max(self._rescores["batch"]).as_py() or 0

    @property
    def basis(self) -> tuple[int, dict[str, tuple[str, ...]]]:
        """While this stays the same, so do the scores of every trace that is already stored."""
        return self.revision, self._judges if self.revision else {}

    def scan(
        self, columns: Sequence[str], where: pc.Expression | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Columns of `scores`, `FEEDBACK` and any `segment_column`, a bounded piece at a time.

        `passed`, `judge` and `refusal` are as the first judge left them.
        """
        stored = [source for name in columns for source in self._sources(name)]
        stored = list(dict.fromkeys([*stored, *(_TRACE if self.revision else ())]))
        metrics = [m for m in self.metrics if any(m + end in columns for end in _SUFFIXES.values())]
        if self.revision:
            stored += [f"{m}_judge" for m in metrics if f"{m}_judge" not in stored]
        pieces = self.tables.scan("scores", stored, where)
        if self.revision and metrics:
            current = (self._rescored(rows, metrics) for rows in chunks(pieces))
        else:
            current = (pa.table(piece) for piece in pieces)
        for rows in current:
            yield from pa.table({name: self._column(rows, name) for name in columns}).to_batches()

    def judgements(
        self, columns: Sequence[str], where: pc.Expression | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Rows of `judgements`, one for each trace and metric."""
        if not self.revision:
            yield from self.tables.scan("judgements", columns, where)
            return
        for traces in chunks(self.tables.scan("scores", _TRACE, where)):
            rows = self._preferred(traces, columns, traces["batch"].unique().to_pylist())
            first = traces["batch"].take(pc.index_in(rows["trace_key"], traces["trace_key"]))
            yield from replaced(rows, "batch", first).select(columns).to_batches()

    def whole(self, traces: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """The full rows of a few traces, each given by its `trace_key` and `batch`.

        Each gains `judgements`, by metric, and its `passed` and `judge` are theirs.
        """
        where = pc.field("batch").isin(pa.array({trace["batch"] for trace in traces}, pa.int64()))
        where &= is_in("trace_key", [trace["trace_key"] for trace in traces])
        of_metrics = [metric + end for metric in self.metrics for end in _SUFFIXES.values()]
        columns = list(dict.fromkeys([*self.tables.schema("scores").names, *of_metrics]))
        rows = {
            row["trace_key"]: row | {"judgements": {}}
            for piece in self.scan(columns, where)
            for row in piece.to_pylist(maps_as_pydicts="strict")
        }
        for piece in self.judgements(["trace_key", *JUDGEMENT_COLUMNS], where):
            for found in piece.to_pylist():
                rows[found["trace_key"]]["judgements"][found["metric"]] = stored_judgement(found)
        for row in rows.values() if self.revision else ():
            judgements = list(row["judgements"].values())
            row["passed"] = self.settings.passed(judgements)
            row["judge"] = judge_names(judgements)
        return [rows[trace["trace_key"]] for trace in traces if trace["trace_key"] in rows]

    def _sources(self, name: str) -> tuple[str, ...]:
        if name.startswith(_SEGMENT):
            return "segments", name.removeprefix(_SEGMENT)
        if name == FEEDBACK and name not in self.metrics:
            return "feedback_thumb", "feedback_rating"
        return (name,)

    def _column(self, rows: pa.Table, name: str) -> pa.ChunkedArray:
        if name in self.metrics:
            return rows[name].cast(FLOAT)
        if name.startswith(_SEGMENT):
            return _segment(rows, name.removeprefix(_SEGMENT))
        if name == FEEDBACK:
            return pc.coalesce(rows["feedback_thumb"].cast(FLOAT), self._scaled(rows))
        return rows[name]

    def _scaled(self, rows: pa.Table) -> pa.ChunkedArray:
        low, high = self.rating_scale
        share = pc.divide(pc.subtract(rows["feedback_rating"], low), high - low)
        return pc.max_element_wise(share, 0.0, skip_nulls=False)

    @cached_property
    def rating_scale(self) -> tuple[int, int]:
        """A 1 may be a thumb up or one star, which only the output's other ratings can tell."""
        greatest = self.tables.greatest("scores", "feedback_rating") or 0
        return next((low, high) for low, high in _RATING_SCALES if greatest <= high)

    def _rescored(self, rows: pa.Table, metrics: list[str]) -> pa.Table:
        later = self._preferred(rows, list(_SUFFIXES))
        for metric in metrics:
            of_metric = later.filter(pc.equal(later["metric"], metric))
            found = of_metric.take(pc.index_in(rows["trace_key"], of_metric["trace_key"]))
            judges = pa.array(self._judges.get(metric, ()), TEXT)
            was, now = (pc.is_in(c, judges) for c in (rows[f"{metric}_judge"], found["judge"]))
            first_stays = pc.and_not(was, now)
            replaces = pc.and_not(found["judge"].is_valid(), first_stays)
            for part, suffix in _SUFFIXES.items():
                if (name := metric + suffix) in rows.column_names:
                    first = rows[name].cast(found[part].type)
                    rows = replaced(rows, name, pc.if_else(replaces, found[part], first))
        return rows

    def _preferred(
        self, traces: pa.Table, columns: Sequence[str], first_batches: Sequence[int] = ()
    ) -> pa.Table:
        """For each trace and metric, the judgement that counts among those of its rescorings."""
        times = pc.min_max(traces["timestamp"])
        overlaps = (pc.field("latest") >= times["min"]) & (pc.field("earliest") <= times["max"])
        batches = [*first_batches, *self._rescores.filter(overlaps)["batch"].to_pylist()]
        where = pc.field("batch").isin(pa.array(batches, pa.int64()))
        where &= pc.field("trace_key").isin(traces["trace_key"].combine_chunks())
        columns = list(dict.fromkeys(["trace_key", "metric", "judge", "batch", *columns]))
        rows = self.tables.read("judgements", columns, where)

        configured = [f"{m} {judge}" for m, judges in self._judges.items() for judge in judges]
        pairs = pc.binary_join_element_wise(rows["metric"], rows["judge"], " ")
        rows = rows.append_column("configured", pc.is_in(pairs, pa.array(configured, TEXT)))
        rows = rows.sort_by([("configured", "ascending"), ("batch", "ascending")])
        rows = rows.append_column("rank", pa.arange(0, len(rows)))
        last = rows.group_by(["trace_key", "metric"]).aggregate([("rank", "max")])
        return rows.take(last["rank_max"])

    @cached_property
    def _rescores(self) -> pa.Table:
        return self.tables.read("rescores", ["batch", "earliest", "latest", "metrics"])

    @cached_property
    def _judges(self) -> dict[str, tuple[str, ...]]:
        """Naming the judges is slow, and needed only once a trace has several."""
        from ragvigil.metrics import judges_of

        return {m: judges_of(m, self.settings) for m in self.settings.selected_metrics}


def _segment(rows: pa.Table, name: str) -> pa.ChunkedArray:
    """Rows of format 1 have no map, only a column for each segment that was configured."""
    in_map = pc.map_lookup(rows["segments"], pa.scalar(name), "first")
    if pa.types.is_nested(rows[name].type):
        return in_map
    return pc.coalesce(in_map, rows[name].cast(TEXT))
