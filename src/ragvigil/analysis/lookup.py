"""One trace, whole, by its id."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import orjson
import pyarrow.compute as pc

from ragvigil.analysis.scores import Scores
from ragvigil.errors import UsageError
from ragvigil.judgement import Judgement
from ragvigil.store.lookups import is_in
from ragvigil.store.rows import JUDGEMENT_COLUMNS, stored_judgement

TEXT_ID = "text:"
_NEWEST_FIRST = [("timestamp", "descending"), ("batch", "descending"), ("trace_key", "ascending")]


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
    tables, light = scores.tables, ["trace_key", "timestamp", "batch"]
    is_turn = pc.starts_with(pc.field("trace_id"), f"{trace_id}#")
    is_it = (pc.field("trace_id") == trace_id) | (pc.field("trace_key") == trace_id)
    if among is not None:
        is_it, is_turn = among & is_it, among & is_turn
    matches = tables.read("scores", light, is_it) or tables.read("scores", light, is_turn)
    if not matches:
        raise UsageError(
            f"{tables.output} has no trace with that id. Check --output; a trace that was "
            "sampled out, quarantined or is still pending has no row."
        )
    newest, *others = matches.sort_by(_NEWEST_FIRST).to_pylist()
    [row] = scores.whole([newest])
    del row["judgements"]
    row["history"] = orjson.loads(row["history"] or "[]")
    row["metadata"] = orjson.loads(row["metadata"] or "{}")

    where = is_in("trace_key", [row["trace_key"]]) & (pc.field("timestamp") == row["timestamp"])
    stored = tables.read("judgements", [*JUDGEMENT_COLUMNS, "batch"], where).sort_by("batch")
    judgements = list(map(stored_judgement, stored.to_pylist()))
    named = [{name: other[name] for name in ("trace_key", "timestamp")} for other in others]
    return TraceDetail(row, judgements, named)


def text_id(text: str) -> str:
    """What stands for the id of a document that has none."""
    return f"{TEXT_ID}{blake2b(text.strip().encode(), digest_size=6).hexdigest()}"


def document_ids(contexts: Sequence[str] | None, ids: Sequence[str | None] | None) -> list[str]:
    """One for each context. Ids outlast the text, which retention removes."""
    if contexts is None:
        return [name for name in ids or () if name]
    recorded = ids or [None] * len(contexts)
    return [name or text_id(text) for text, name in zip(contexts, recorded, strict=True)]
