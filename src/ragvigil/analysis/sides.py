"""One side of a comparison: its answers' scores, and a way to fetch a few of them whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis.scores import Scores
from ragvigil.judgement import Judgement
from ragvigil.store.rows import Row, score_row, stored_history
from ragvigil.store.schemas import TEXT, scores_schema
from ragvigil.trace import Trace, question_key

_OF_AN_ANSWER = ("trace_key", "batch", "question_key", "session_id", "refusal")


@dataclass(frozen=True, slots=True, kw_only=True)
class Side:
    name: str
    metrics: list[str]
    answers: pa.Table
    """Columns of `scores`, and no text."""
    whole: Callable[[Sequence[Row]], list[Row]]
    """As `Scores.whole`."""
    rejected: int = 0
    """Records that could not be read as traces."""
    is_stored: bool = False

    @classmethod
    def stored(cls, name: str, scores: Scores, where: pc.Expression) -> "Side":
        schema = _schema(scores.metrics)
        has_key = pc.field("question_key").is_valid()
        pieces = list(scores.scan(schema.names, where & has_key))
        for piece in scores.scan(
            [*schema.names, "trace_id", "user_input", "history"], where & ~has_key
        ):
            place = schema.get_field_index("question_key")
            pieces.append(piece.set_column(place, "question_key", _question_keys(piece)))
        tables = [pa.table(piece.select(schema.names)).cast(schema) for piece in pieces]
        answers = pa.concat_tables([schema.empty_table(), *tables])
        return cls(
            name=name, metrics=scores.metrics, answers=answers, whole=scores.whole, is_stored=True
        )

    @classmethod
    def judged(
        cls, name: str, judged: Sequence[tuple[Trace, list[Judgement]]], rejected: int = 0
    ) -> "Side":
        rows = [
            score_row(trace, found, None) | {"judgements": {one.metric: one for one in found}}
            for trace, found in judged
        ]
        metrics = list(dict.fromkeys(metric for row in rows for metric in row["judgements"]))
        by_key = {row["trace_key"]: row for row in rows}
        return cls(
            name=name,
            metrics=metrics,
            answers=pa.Table.from_pylist(rows, _schema(metrics)),
            whole=lambda wanted: [by_key[row["trace_key"]] for row in wanted],
            rejected=rejected,
        )


def _schema(metrics: list[str]) -> pa.Schema:
    stored = scores_schema(metrics, [])
    of_metrics = [metric + end for metric in metrics for end in ("", "_variant", "_judge")]
    return pa.schema(stored.field(name) for name in (*_OF_AN_ANSWER, *of_metrics))


def _question_keys(rows: pa.RecordBatch) -> pa.Array:
    """For rows of format 1. Where the text is gone too, the trace's id stands for its question."""
    keys = [
        question_key(row["user_input"] or row["trace_id"], stored_history(row))
        for row in rows.select(["trace_id", "user_input", "history"]).to_pylist()
    ]
    return pa.array(keys, TEXT)
