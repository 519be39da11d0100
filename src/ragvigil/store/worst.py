"""The lowest-scoring traces, with their evidence."""

from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.store.lookups import is_in
from ragvigil.store.schemas import metrics_in
from ragvigil.store.tables import Tables

Order = list[tuple[str, str]]

_AT_RANDOM = [("trace_key", "ascending")]  # The key is a hash.
_LOWEST_FIRST = [("lowest", "ascending"), ("timestamp", "descending"), *_AT_RANDOM]


def worst_rows(
    tables: Tables, metric: str | None, limit: int, where: pc.Expression | None = None
) -> list[dict[str, Any]]:
    """Rows of `scores`, lowest first, by one metric or else by each row's lowest.

    Each row gains `lowest`, the score that placed it, and `evidence`, by metric.
    """
    return _first_rows(tables, metric, limit, where, _LOWEST_FIRST)


def rows_to_label(tables: Tables, metric: str | None, limit: int) -> list[dict[str, Any]]:
    """Half the lowest and half at random, mixed: the lowest alone would bias a threshold."""
    has_text = pc.field("has_text")
    lowest = worst_rows(tables, metric, (limit + 1) // 2, has_text)
    others = has_text & ~is_in("trace_key", [row["trace_key"] for row in lowest])
    at_random = _first_rows(tables, metric, limit - len(lowest), others, _AT_RANDOM)
    return sorted(lowest + at_random, key=lambda row: row["trace_key"][::-1])


def _first_rows(
    tables: Tables, metric: str | None, limit: int, where: pc.Expression | None, order: Order
) -> list[dict[str, Any]]:
    metrics = [name for name in metrics_in(tables.schema("scores")) if metric in (None, name)]
    ranked = _rank(tables, metrics, limit, where, order) if metrics and limit else []
    if not ranked:
        return []

    chosen = pc.field("batch").isin({entry["batch"] for entry in ranked})
    chosen &= is_in("trace_key", [entry["trace_key"] for entry in ranked])
    rows = {
        row["trace_key"]: row | {"evidence": {}}
        for piece in tables.scan("scores", where=chosen)
        for row in piece.to_pylist()
    }
    for piece in tables.scan("judgements", ["trace_key", "metric", "evidence"], chosen):
        for found in piece.to_pylist():
            if found["evidence"]:
                evidence = rows[found["trace_key"]]["evidence"]
                evidence[found["metric"]] = orjson.loads(found["evidence"])
    return [rows[entry["trace_key"]] | {"lowest": entry["lowest"]} for entry in ranked]


def _rank(
    tables: Tables, metrics: list[str], limit: int, where: pc.Expression | None, order: Order
) -> list[dict[str, Any]]:
    """Rank on the light columns alone, keeping `limit` rows at a time."""
    identity = ["trace_key", "timestamp", "batch"]
    kept: list[pa.Table] = []
    for piece in tables.scan("scores", [*identity, *metrics], where):
        lowest = pc.min_element_wise(*(piece[metric] for metric in metrics))
        scored = pa.table(piece.select(identity)).append_column("lowest", lowest).drop_null()
        both = pa.concat_tables([*kept, scored])
        kept = [both.take(pc.select_k_unstable(both, limit, order)) if both else both]
    return [row for table in kept for row in table.to_pylist()]
