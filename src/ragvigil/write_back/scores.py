"""The scores that a tool has yet to get, in the order of the `judgements` table."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

import pyarrow.compute as pc

from ragvigil.analysis.findings import finding, unsupported_claims
from ragvigil.settings import Settings
from ragvigil.store.rows import JUDGEMENT_COLUMNS, stored_judgement
from ragvigil.store.tables import Tables
from ragvigil.trace import digest, id_at_source

Position = tuple[int, str]
"""The batch and key of the last trace that was dealt with."""

_COLUMNS = ("batch", "trace_key", "trace_id", "timestamp", *JUDGEMENT_COLUMNS)
_BATCHES_AT_ONCE = 5
_LONGEST_REASON = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    id: str
    """The same each time, so that a score that is sent again is not doubled."""
    trace_id: str
    time: datetime
    metric: str
    value: float
    passed: bool
    reason: str
    judge: str
    variant: str


def start_at(tables: Tables, since: datetime) -> Position:
    """Just before the first batch that was published since then."""
    recent = tables.scan("judgements", ["batch"], pc.field("written_at") >= since)
    after_all = (tables.greatest("judgements", "batch") or 0) + 1
    return min((pc.min(piece["batch"]).as_py() for piece in recent), default=after_all), ""


def traces_after(
    position: Position, tables: Tables, settings: Settings
) -> Iterator[tuple[Position, list[Score]]]:
    last_batch = tables.greatest("judgements", "batch") or 0
    for first in range(position[0], last_batch + 1, _BATCHES_AT_ONCE):
        where = (pc.field("batch") >= first) & (pc.field("batch") < first + _BATCHES_AT_ONCE)
        rows = tables.read("judgements", _COLUMNS, where & (pc.field("status") == "scored"))
        rows = rows.sort_by([("batch", "ascending"), ("trace_key", "ascending")])
        for at, of_trace in groupby(rows.to_pylist(), lambda row: (row["batch"], row["trace_key"])):
            if at > position:
                yield at, [_score(row, settings) for row in of_trace]


def _score(row: dict[str, Any], settings: Settings) -> Score:
    judgement = stored_judgement(row)
    claims = (f"- {claim['text']}" for claim in unsupported_claims(judgement))
    return Score(
        id=digest(row["trace_key"], row["metric"], row["variant"], row["judge"]),
        trace_id=id_at_source(row["trace_id"]),
        time=row["timestamp"],
        metric=row["metric"],
        value=row["score"],
        passed=bool(settings.passes(row["metric"], row["score"])),
        reason="\n".join([finding(judgement, settings), *claims])[:_LONGEST_REASON],
        judge=row["judge"],
        variant=row["variant"],
    )
