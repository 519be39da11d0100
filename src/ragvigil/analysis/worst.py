"""The lowest-scoring traces, with their evidence."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis.scores import Scores

Order = list[tuple[str, str]]

_AT_RANDOM = [("trace_key", "ascending")]  # The key is a hash.
_LOWEST_FIRST = [("lowest", "ascending"), ("timestamp", "descending"), *_AT_RANDOM]


def worst_rows(
    scores: Scores, metric: str | None, limit: int, where: pc.Expression | None = None
) -> list[dict[str, Any]]:
    """Rows as `Scores.whole` gives them, worst first, by one metric or else by each row's worst.

    Metrics are compared on one scale, from worst to best. Each row gains `evidence`, by metric.
    """
    return _first_rows(scores, metric, limit, where, _LOWEST_FIRST)


def rows_at_random(scores: Scores, limit: int, where: pc.Expression) -> list[dict[str, Any]]:
    """As `worst_rows`, among those that have any score."""
    return _first_rows(scores, None, limit, where, _AT_RANDOM)


def _first_rows(
    scores: Scores, metric: str | None, limit: int, where: pc.Expression | None, order: Order
) -> list[dict[str, Any]]:
    metrics = [name for name in scores.metrics if metric in (None, name)]
    ranked = _rank(scores, metrics, limit, where, order) if metrics and limit else []
    rows = scores.whole(ranked)
    for row in rows:
        row["evidence"] = {m: j.evidence for m, j in row["judgements"].items() if j.evidence}
    return rows


def _rank(
    scores: Scores, metrics: list[str], limit: int, where: pc.Expression | None, order: Order
) -> list[dict[str, Any]]:
    """Rank without reading any trace text, keeping `limit` rows at a time."""
    identity = ["trace_key", "timestamp", "batch"]
    kept: list[pa.Table] = []
    for piece in scores.scan([*identity, *metrics], where):
        qualities = [
            scores.settings.scale(metric).quality(piece[metric].to_numpy(zero_copy_only=False))
            for metric in metrics
        ]
        lowest = pa.array(np.fmin.reduce(qualities), from_pandas=True)
        scored = pa.table(piece.select(identity)).append_column("lowest", lowest).drop_null()
        both = pa.concat_tables([*kept, scored])
        kept = [both.take(pc.select_k_unstable(both, limit, order)) if both else both]
    return [row for table in kept for row in table.to_pylist()]
