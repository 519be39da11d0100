"""Which answers people label: a random sample, stratified by the judge's faithfulness score."""

import base64
import zlib
from datetime import datetime
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel

from ragvigil.analysis.scores import Scores
from ragvigil.analysis.selection import Selection
from ragvigil.analysis.true_rate import FEWEST_IN_A_STRATUM
from ragvigil.analysis.worst import rows_at_random
from ragvigil.calibration.sheet import DRAW
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.store.rows import Row, as_json
from ragvigil.trace import digest

Indices = NDArray[np.int64]

_STRATA = 3
# Neyman's allocation. Labels vary more among flagged answers, so those are drawn more often.
_FLAGGED_WEIGHT = 1.25
# The judge's agreement and its threshold need flagged answers, however rare those are.
_LEAST_FLAGGED = 0.25
_JUDGE = f"{FLAGGED_METRIC}_judge"


class Draw(BaseModel):
    """How a row was chosen. It travels in the sheet, in a form that hides the judge's verdict."""

    trace_key: str
    stratum: int
    stratum_sizes: list[int]
    judge: str
    since: datetime
    until: datetime
    segments: dict[str, str]

    @classmethod
    def from_cell(cls, cell: str) -> Self:
        try:
            return cls.model_validate_json(zlib.decompress(base64.urlsafe_b64decode(cell)))
        except zlib.error:
            raise ValueError from None

    def to_cell(self) -> str:
        return base64.urlsafe_b64encode(zlib.compress(self.model_dump_json().encode())).decode()

    def to_row(self) -> Row:
        """Its columns of `labels`. Sheets that were drawn from the same answers are one sample."""
        sample = digest(self.model_dump(mode="json", exclude={"trace_key", "stratum"}))
        return self.model_dump() | {"sample": sample, "segments": as_json(self.segments)}


def rows_to_label(scores: Scores, selection: Selection, limit: int) -> list[Row]:
    """Shuffled, so that the top of a sheet is a random sample too."""
    where = selection.where(scores) & pc.field("has_text")
    answers = _scored_answers(scores, where)
    if answers is None:
        return rows_at_random(scores, limit, where)
    answers = answers.sort_by("trace_key")  # The key is a hash.
    strata = strata_of(answers[FLAGGED_METRIC].to_numpy())
    chosen, times = draw(strata, limit), pc.min_max(answers["timestamp"]).as_py()
    sample = {
        "stratum_sizes": np.bincount(strata, minlength=_STRATA).tolist(),
        "judge": answers[_JUDGE][0].as_py(),
        "since": times["min"],
        "until": times["max"],
        "segments": dict(selection.segments),
    }
    wanted = answers.take(chosen).to_pylist()
    cells = {
        row["trace_key"]: Draw(trace_key=row["trace_key"], stratum=stratum, **sample).to_cell()
        for row, stratum in zip(wanted, strata[chosen].tolist(), strict=True)
    }
    rows = [row | {DRAW: cells[row["trace_key"]]} for row in scores.whole(wanted)]
    return sorted(rows, key=lambda row: row["trace_key"][::-1])


def strata_of(faithfulness: NDArray[np.float64]) -> Indices:
    """0 for an answer that is not flagged, 1 for the better half of the others, 2 for the rest."""
    is_flagged = faithfulness < 1
    middle = np.median(faithfulness[is_flagged]) if is_flagged.any() else 0
    return is_flagged.astype(np.int64) + (faithfulness < middle)


def draw(strata: Indices, limit: int) -> Indices:
    """The positions of the first answers of each stratum, which must come in a random order."""
    sizes = np.bincount(strata, minlength=_STRATA)
    flagged = max(sizes[1:].sum(), 1)
    weight = max(_FLAGGED_WEIGHT, sizes[0] / flagged * _LEAST_FLAGGED / (1 - _LEAST_FLAGGED))
    turns = np.empty(len(strata))
    for stratum, size in enumerate(sizes):
        # Strata are interleaved at fixed rates, so a longer sheet contains every shorter one.
        places = np.arange(size)
        pace = size * (weight if stratum else 1)
        turns[strata == stratum] = np.where(places < FEWEST_IN_A_STRATUM, 0, places + 0.5) / max(
            pace, 1
        )
    return np.argsort(turns, kind="stable")[:limit]


def _scored_answers(scores: Scores, where: pc.Expression) -> pa.Table | None:
    """The answers scored by the latest day's commonest judge, since judges are never pooled."""
    if FLAGGED_METRIC not in scores.metrics:
        return None
    columns = ["trace_key", "timestamp", "batch", FLAGGED_METRIC, _JUDGE]
    pieces = [pa.table(piece).drop_null() for piece in scores.scan(columns, where)]
    if not any(pieces):
        return None
    answers = pa.concat_tables(filter(None, pieces))
    days = pc.floor_temporal(answers["timestamp"], unit="day")
    counts = answers[_JUDGE].filter(pc.equal(days, pc.max(days))).value_counts().to_pylist()
    judge = max(counts, key=lambda count: (count["counts"], count["values"]))["values"]
    return answers.filter(pc.equal(answers[_JUDGE], judge))
