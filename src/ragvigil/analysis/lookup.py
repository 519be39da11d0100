"""One trace, whole, by its id."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import orjson
import pyarrow.compute as pc

from ragvigil.analysis.lookalikes import spellings
from ragvigil.analysis.scores import Scores
from ragvigil.errors import UsageError
from ragvigil.judgement import Judgement
from ragvigil.store.lookups import is_in
from ragvigil.store.rows import JUDGEMENT_COLUMNS, Row, stored_judgement
from ragvigil.store.tables import Tables

TEXT_ID = "text:"


@dataclass(frozen=True, slots=True)
class TraceDetail:
    row: dict[str, Any]
    """Its columns of `scores`, with `history` and `metadata` parsed."""
    judgements: list[Judgement]
    """Those of every judge, oldest first."""
    others: list[dict[str, Any]]
    """The `trace_key` and `timestamp` of the other traces with its id, newest first."""


def look_up(scores: Scores, trace_id: str, among: pc.Expression | None = None) -> TraceDetail:
    """The newest trace with this id or key. The turns of a conversation share its id."""
    tables = scores.tables
    matches = _newest_first(tables, trace_id, pc.scalar(True) if among is None else among)
    if not matches:
        raise UsageError(
            f"{tables.output} has no trace with that id. Check --output; a trace that was "
            "sampled out, quarantined or is still pending has no row."
        )
    newest, *others = matches
    [row] = scores.whole([newest])
    del row["judgements"]
    row["history"] = orjson.loads(row["history"] or "[]")
    row["metadata"] = orjson.loads(row["metadata"] or "{}")

    where = is_in("trace_key", [row["trace_key"]]) & (pc.field("timestamp") == row["timestamp"])
    stored = tables.read("judgements", [*JUDGEMENT_COLUMNS, "batch"], where).sort_by("batch")
    judgements = list(map(stored_judgement, stored.to_pylist()))
    named = [{name: other[name] for name in ("trace_key", "timestamp")} for other in others]
    return TraceDetail(row, judgements, named)


def _newest_first(tables: Tables, trace_id: str, among: pc.Expression) -> list[Row]:
    def recency(row: Row) -> tuple[Any, ...]:
        # Turns may share a time. Their ids differ only in a number, so the longer is the later.
        return row["timestamp"], len(row["trace_id"]), row["trace_id"], row["batch"]

    columns = ["trace_id", "trace_key", "timestamp", "batch"]
    for name in spellings(trace_id):
        is_it = (pc.field("trace_id") == name) | (pc.field("trace_key") == name)
        for where in (is_it, pc.starts_with(pc.field("trace_id"), f"{name}#")):
            if found := tables.read("scores", columns, among & where):
                return sorted(found.sort_by("trace_key").to_pylist(), key=recency, reverse=True)
    return []


def worst_with_ids(
    scores: Scores,
    ids: Collection[str],
    metric: str | None,
    columns: Sequence[str],
    among: pc.Expression,
) -> dict[str, Row]:
    """The traces with these ids. Of several with one id, as from a nightly test, take the worst."""
    ranked_by = [metric] if metric and metric in scores.metrics else []
    pieces = scores.scan(["trace_id", *columns, *ranked_by], among & is_in("trace_id", ids))
    rows = [row for piece in pieces for row in piece.to_pylist()]
    if metric and ranked_by:
        quality = scores.settings.scale(metric).quality
        rows.sort(key=lambda row: -2 if row[metric] is None else -quality(row[metric]))
    return {row["trace_id"]: {name: row[name] for name in ("trace_id", *columns)} for row in rows}


def text_id(text: str) -> str:
    """What stands for the id of a document that has none."""
    return f"{TEXT_ID}{blake2b(text.strip().encode(), digest_size=6).hexdigest()}"


def document_ids(contexts: Sequence[str] | None, ids: Sequence[str | None] | None) -> list[str]:
    """One for each context. Ids outlast the text, which retention removes."""
    if contexts is None:
        return [name for name in ids or () if name]
    recorded = ids or [None] * len(contexts)
    return [name or text_id(text) for text, name in zip(contexts, recorded, strict=True)]
