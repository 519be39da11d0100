"""The light columns of `scores`, as arrays in order of time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragvigil.alerts.detect.detector import Floats
from ragvigil.store.tables import Tables
from ragvigil.trace import digest

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

LONGEST_LABEL = 200


class Labels(NamedTuple):
    """A text column, as positions in `names`. A null is -1."""

    codes: NDArray[np.int32]
    names: list[str]

    def name(self, code: int) -> str | None:
        return self.names[code] if code >= 0 else None

    def equal(self, name: str | None) -> Mask:
        if name is not None and name not in self.names:
            return np.zeros(len(self.codes), bool)
        mask: Mask = self.codes == (-1 if name is None else self.names.index(name))
        return mask


@dataclass(frozen=True, slots=True)
class Scores:
    time: Ints
    """Unix seconds."""
    batch: Ints
    values: dict[str, Floats]
    """For each metric; NaN where a trace has no score."""
    labels: dict[str, Labels]

    def __len__(self) -> int:
        return len(self.time)

    def streams(self, metric: str) -> Iterator[tuple[str | None, str | None, Ints]]:
        """Each variant and judge that scored a metric, with its rows."""
        variants, judges = self.labels[f"{metric}_variant"], self.labels[f"{metric}_judge"]
        rows = np.flatnonzero(~np.isnan(self.values[metric]))
        for variant, of_variant in split(rows, variants.codes[rows]):
            for judge, of_judge in split(of_variant, judges.codes[of_variant]):
                yield variants.name(variant), judges.name(judge), of_judge


def split(rows: Ints, codes: NDArray[np.int32]) -> Iterator[tuple[int, Ints]]:
    """The rows of each code, in their order."""
    order = np.argsort(codes, kind="stable")
    found, starts = np.unique(codes[order], return_index=True)
    yield from zip(found.tolist(), np.split(rows[order], starts[1:]), strict=False)


def label_columns(metrics: Sequence[str], segments: Sequence[str]) -> list[str]:
    of_metrics = [f"{m}_{part}" for m in metrics for part in ("variant", "judge", "status")]
    return list(dict.fromkeys(["session_id", "refusal", "empty_retrieval", *of_metrics, *segments]))


def read_scores(
    tables: Tables, metrics: Sequence[str], labels: Sequence[str], where: pc.Expression | None
) -> Scores | None:
    columns = list(dict.fromkeys(["timestamp", "batch", *metrics, *labels]))
    return gather(tables.scan("scores", columns, where), metrics, labels)


def gather(
    pieces: Iterable[pa.RecordBatch], metrics: Sequence[str], labels: Sequence[str]
) -> Scores | None:
    """None if there is no row. Text is encoded piece by piece, which bounds the memory it takes."""
    numbers = ["timestamp", "batch", *metrics]
    encoded = [
        pa.record_batch(
            [_numbers(piece, name) for name in numbers] + [_text(piece, name) for name in labels],
            names=[*numbers, *labels],
        )
        for piece in pieces
        if piece.num_rows
    ]
    if not encoded:
        return None
    columns = [column.combine_chunks() for column in pa.Table.from_batches(encoded).columns]
    time, batch, *values = (c.to_numpy(zero_copy_only=False) for c in columns[: len(numbers)])
    order = np.argsort(time, kind="stable")
    return Scores(
        time=time[order].astype(np.int64),
        batch=np.nan_to_num(batch[order]).astype(np.int64),
        values={metric: column[order] for metric, column in zip(metrics, values, strict=True)},
        labels={
            name: Labels(column.indices.fill_null(-1).to_numpy()[order], _names(column))
            for name, column in zip(labels, columns[len(numbers) :], strict=True)
        },
    )


def _numbers(piece: pa.RecordBatch, name: str) -> pa.Array:
    if name not in piece.schema.names:
        return pa.nulls(piece.num_rows, pa.float64())
    if name == "timestamp":
        return piece[name].cast(pa.timestamp("s", "UTC"), safe=False).cast(pa.int64())
    return piece[name].cast(pa.float64())


def _text(piece: pa.RecordBatch, name: str) -> pa.DictionaryArray:
    column = piece[name] if name in piece.schema.names else pa.nulls(piece.num_rows)
    return column.cast(pa.string()).dictionary_encode()


def _names(column: pa.DictionaryArray) -> list[str]:
    """A very long value is kept as its start and a hash, so that it cannot swell the state."""
    return [
        name if len(name) <= LONGEST_LABEL else f"{name[:LONGEST_LABEL]}…{digest(name)[:6]}"
        for name in column.dictionary.to_pylist()
    ]
