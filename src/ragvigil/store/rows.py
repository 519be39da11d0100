"""Traces, judgements and rejections as rows of the tables."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

import orjson

from ragvigil.judgement import Judgement
from ragvigil.store.schemas import TEXT_COLUMNS
from ragvigil.trace import SAMPLE_FIELDS, Message, Rejected, Trace, digest, pseudonym, question_key

Row = dict[str, Any]

_AS_THEY_ARE = (
    *("trace_id", "timestamp", "dated", *SAMPLE_FIELDS, "context_ids", "reference_source"),
    *("ends_conversation", "session_id", "user_id", "model", "latency_ms", "input_tokens"),
    *("output_tokens", "error", "source", "position"),
)
_FEEDBACK = ("feedback_thumb", "feedback_rating")
JUDGEMENT_COLUMNS = [field.name for field in fields(Judgement)]
TRACE_COLUMNS = (*_AS_THEY_ARE, *_FEEDBACK, "trace_key", "history", "metadata", "segments")


def as_json(value: object) -> str | None:
    return orjson.dumps(value, default=str).decode() if value else None


def trace_row(trace: Trace) -> Row:
    """The columns of `scores` that a trace has before it is scored."""
    row = {name: getattr(trace, name) for name in _AS_THEY_ARE}
    row |= {"history": as_json(trace.history), "metadata": as_json(trace.metadata)}
    row |= {"segments": trace.segments} | dict.fromkeys(_FEEDBACK)
    row["feedback_thumb" if isinstance(trace.feedback, bool) else "feedback_rating"] = (
        trace.feedback
    )
    return row | {name: value for name, value in trace.segments.items() if name not in row}


def stored_trace(row: Row) -> Trace:
    """The trace of a row of `scores` that has its text, from its `TRACE_COLUMNS`."""
    thumb, rating = (row[name] for name in _FEEDBACK)
    return Trace(
        **{name: row[name] for name in _AS_THEY_ARE if row[name] is not None},
        key_as_read=row["trace_key"],
        history=stored_history(row),
        metadata=orjson.loads(row["metadata"] or "{}"),
        segments=row["segments"] or {},
        feedback=rating if thumb is None else thumb,
    )


def judge_names(judgements: Sequence[Judgement]) -> str:
    judged = [judgement for judgement in judgements if judgement.applies] or judgements
    return ", ".join(sorted({judgement.judge for judgement in judged}))


def score_row(trace: Trace, judgements: Sequence[Judgement], passed: bool | None) -> Row:
    contexts = trace.retrieved_contexts
    row = trace_row(trace) | {
        "trace_key": trace.key,
        "question_key": question_key(trace.user_input, trace.history),
        "refusal": any((judgement.evidence or {}).get("refusal") for judgement in judgements),
        "empty_retrieval": contexts is not None and not any(map(str.strip, contexts)),
        "judge": judge_names(judgements),
        "passed": passed,
        "has_text": True,
    }
    for judgement in judgements:
        row[judgement.metric] = judgement.score
        row[f"{judgement.metric}_variant"] = judgement.variant
        row[f"{judgement.metric}_judge"] = judgement.judge
        row[f"{judgement.metric}_status"] = judgement.status
    return row


def judgement_rows(trace: Trace, judgements: Sequence[Judgement]) -> list[Row]:
    of_trace = {"trace_id": trace.trace_id, "trace_key": trace.key, "timestamp": trace.timestamp}
    return [
        of_trace
        | {name: getattr(judgement, name) for name in JUDGEMENT_COLUMNS}
        | {"evidence": as_json(judgement.evidence), "has_text": True}
        for judgement in judgements
    ]


def stored_judgement(row: Row) -> Judgement:
    values = {name: row[name] for name in JUDGEMENT_COLUMNS}
    return Judgement(**values | {"evidence": orjson.loads(row["evidence"] or "null")})


def stored_history(row: Row) -> list[Message]:
    return [Message(**message) for message in orjson.loads(row["history"] or "[]")]


def quarantine_row(rejected: Rejected, arrived: datetime) -> Row:
    return {
        "source": rejected.source,
        "position": rejected.position,
        "reason": rejected.reason,
        "raw": rejected.raw,
        "timestamp": arrived,
        "key": digest(rejected.source, rejected.position, rejected.reason, rejected.raw),
        "has_text": True,
        "owners": sorted({pseudonym(id_) for ids in rejected.ids or () for id_ in ids}),
    }


def without_text(table: str, row: Row) -> Row:
    """The row as `keep_text = false` stores it. Sessions keep a pseudonym, for clustering."""
    if table not in TEXT_COLUMNS:
        return row
    row = row | dict.fromkeys(TEXT_COLUMNS[table]) | {"has_text": False}
    if table == "scores":
        row |= {
            "context_ids": None,
            "session_id": row["session_id"] and pseudonym(row["session_id"]),
        }
    return row
