"""The columns of `scores` that hold no trace text, as arrays in order of time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragvigil.analysis.evidence import Floats
from ragvigil.analysis.scores import Scores, segment_column
from ragvigil.store.lookups import in_period
from ragvigil.trace import digest

Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]

HOUR = 3600
DAY = 24 * HOUR
LONGEST_LABEL = 200


class TextColumn(NamedTuple):
    """A text column, as positions in `names`. A null is -1."""

    codes: Codes
    names: list[str]

    def name(self, code: int) -> str | None:
        return self.names[code] if code >= 0 else None

    def equal(self, name: str | None) -> Mask:
        if name is not None and name not in self.names:
            return np.zeros(len(self.codes), bool)
        mask: Mask = self.codes == (-1 if name is None else self.names.index(name))
        return mask


class Columns(NamedTuple):
    """What to read, besides each metric's variant, judge and status."""

    metrics: Sequence[str]
    segments: Sequence[str]
    labels: Sequence[str] = ("session_id",)

    @property
    def numbers(self) -> list[str]:
        usual = ["timestamp", "batch", "dated", "refusal", "empty_retrieval"]
        return list(dict.fromkeys([*usual, *self.metrics]))

    @property
    def texts(self) -> list[str]:
        parts = [f"{m}_{part}" for m in self.metrics for part in ("variant", "judge", "status")]
        return [*self.labels, *parts, *map(segment_column, self.segments)]


@dataclass(frozen=True, slots=True)
class Rows:
    time: Ints
    """Unix seconds."""
    values: dict[str, Floats]
    """NaN where a trace has none."""
    labels: dict[str, TextColumn]
    segments: Sequence[str]

    def __len__(self) -> int:
        return len(self.time)

    def segment(self, name: str) -> TextColumn:
        return self.labels[segment_column(name)]

    def streams(self, metric: str) -> Iterator[tuple[str | None, str | None, Ints]]:
        """Each variant and judge that scored a metric, with its rows."""
        variants, judges = self.labels[f"{metric}_variant"], self.labels[f"{metric}_judge"]
        rows = np.flatnonzero(~np.isnan(self.values[metric]))
        for variant, of_variant in split(rows, variants.codes[rows]):
            for judge, of_judge in split(of_variant, judges.codes[of_variant]):
                yield variants.name(variant), judges.name(judge), of_judge


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def between(since: float, until: float | None = None) -> pc.Expression:
    return in_period(moment(max(since, 0)), None if until is None else moment(until))


def split(rows: Ints, codes: Codes) -> Iterator[tuple[int, Ints]]:
    """The rows of each code, in their order."""
    order = np.argsort(codes, kind="stable")
    found, starts = np.unique(codes[order], return_index=True)
    yield from zip(found.tolist(), np.split(rows[order], starts[1:]), strict=False)


def read_rows(
    scores: Scores, columns: Columns, where: pc.Expression | None, now: int
) -> Rows | None:
    return gather(scores.scan([*columns.numbers, *columns.texts], where), columns, now)


def gather(pieces: Iterable[pa.RecordBatch], columns: Columns, now: int) -> Rows | None:
    """None if there is no row. Text is encoded piece by piece, which bounds the memory it takes."""
    numbers, texts = columns.numbers, columns.texts
    encoded = [
        pa.record_batch(
            [_numbers(piece, name) for name in numbers] + [_text(piece, name) for name in texts],
            names=[*numbers, *texts],
        )
        for piece in pieces
        if piece.num_rows
    ]
    if not encoded:
        return None
    table = pa.Table.from_batches(encoded)
    values = {name: table[name].to_numpy() for name in numbers}
    time = values.pop("timestamp")
    is_dated = (values["dated"] != 0) & (time <= now + DAY)
    time, values["dated"] = _trusted_times(time, is_dated, now), is_dated.astype(float)
    order = np.argsort(time, kind="stable")
    return Rows(
        time=time[order],
        values={name: column[order] for name, column in values.items()},
        labels={name: _labels(table[name].combine_chunks(), order) for name in texts},
        segments=columns.segments,
    )


def _trusted_times(time: Ints, is_dated: Mask, now: int) -> Ints:
    """An undated row has its file's time, which may be days after that of its neighbours."""
    latest = time[is_dated].max() if is_dated.mean() >= 0.5 else now
    trusted: Ints = np.where(is_dated, time, np.minimum(time, latest)).clip(1)
    return trusted


def _numbers(piece: pa.RecordBatch, name: str) -> pa.Array:
    if name not in piece.schema.names:
        return pa.nulls(piece.num_rows, pa.float64())
    if name == "timestamp":
        return piece[name].cast(pa.timestamp("s", "UTC"), safe=False).cast(pa.int64())
    return piece[name].cast(pa.float64())


def _text(piece: pa.RecordBatch, name: str) -> pa.DictionaryArray:
    column = piece[name] if name in piece.schema.names else pa.nulls(piece.num_rows)
    return column.cast(pa.string()).dictionary_encode()


def _labels(column: pa.DictionaryArray, order: Ints) -> TextColumn:
    """A very long value is kept as its start and a hash, so that it cannot swell the state."""
    names = [
        name if len(name) <= LONGEST_LABEL else f"{name[:LONGEST_LABEL]}…{digest(name)[:6]}"
        for name in column.dictionary.to_pylist()
    ]
    return TextColumn(column.indices.fill_null(-1).to_numpy()[order], names)
