"""What `why` needs of each trace: what was asked, what was retrieved, and how it ended."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson
import pyarrow.compute as pc

from ragvigil.analysis.lookup import text_id
from ragvigil.analysis.scores import Scores

_COLUMNS = (
    *("trace_key", "trace_id", "batch", "timestamp", "user_input", "history", "response"),
    *("retrieved_contexts", "context_ids", "refusal", "empty_retrieval", "user_id", "session_id"),
    *("faithfulness", "faithfulness_judge", "context_precision", "context_relevance"),
)
_REFERS_BACK = re.compile(
    r"^\W*(and|but|so|what about|how about)\b|\b(it|its|they|them|their|that|those|these|ones?)\b",
    re.IGNORECASE,
)
_SHORT_QUESTION_WORDS = 8


@dataclass(slots=True, kw_only=True)
class Outcome:
    trace_key: str
    trace_id: str
    batch: int
    time: datetime
    asker: int
    """A hash of the user, or else of the session or the trace."""
    question: str | None
    """With the question before it, if it makes no sense alone. None if the text is not kept."""
    answer: int
    """A hash of the answer, to find repeats."""
    passages: frozenset[tuple[str, str | None]]
    """The id of each retrieved document, with the `text_id` of its text if that is kept."""
    faithfulness: float | None
    judge: str | None
    precision: float | None
    relevance: float | None
    is_refusal: bool
    found_nothing: bool

    @property
    def is_flagged(self) -> bool:
        return self.faithfulness is not None and self.faithfulness < 1


def read_outcomes(scores: Scores, where: pc.Expression, share: float) -> list[Outcome]:
    """A random share of the traces, in random order. Both are by the key, which is a hash."""
    if share < 1:
        where &= pc.field("trace_key") < f"{int(share * 16**8):08x}"
    outcomes = [outcome_of(row) for row in _rows(scores, where)]
    return sorted(outcomes, key=lambda outcome: outcome.trace_key)


def keep_one_judge(outcomes: list[Outcome], deciding: list[Outcome]) -> int:
    """Blank the faithfulness of all but the commonest judge of `deciding`. Counts those blanked."""
    judges = Counter(each.judge for each in deciding if each.faithfulness is not None)
    kept = max(judges, key=lambda judge: judges[judge], default=None)
    for each in outcomes:
        if each.judge != kept:
            each.faithfulness = None
    return judges.total() - judges[kept]


def question_in_full(question: str, history: str | None) -> str:
    """A follow-up such as "And the other one?" takes its subject from the question before it."""
    if history and (len(question.split()) <= 3 or _is_follow_up(question)):
        asked = [turn["content"] for turn in orjson.loads(history) if turn["role"] == "user"]
        return " ".join([*(text[:200] for text in asked[-1:]), question])
    return question


def _is_follow_up(question: str) -> bool:
    return len(question.split()) <= _SHORT_QUESTION_WORDS and bool(_REFERS_BACK.search(question))


def _rows(scores: Scores, where: pc.Expression) -> Iterator[dict[str, Any]]:
    for piece in scores.scan(_COLUMNS, where):
        yield from piece.to_pylist()


def outcome_of(row: dict[str, Any]) -> Outcome:
    texts = [text_id(text) if text.strip() else None for text in row["retrieved_contexts"] or []]
    ids = row["context_ids"] or [None] * len(texts)
    pairs = zip(ids, texts or [None] * len(ids), strict=True)
    return Outcome(
        trace_key=row["trace_key"],
        trace_id=row["trace_id"],
        batch=row["batch"],
        time=row["timestamp"],
        asker=hash(row["user_id"] or row["session_id"] or row["trace_key"]),
        question=row["user_input"] and question_in_full(row["user_input"], row["history"]),
        answer=hash(row["response"] or row["trace_key"]),
        passages=frozenset((known, text) for name, text in pairs if (known := name or text)),
        faithfulness=row["faithfulness"],
        judge=row["faithfulness_judge"],
        precision=row["context_precision"],
        relevance=row["context_relevance"],
        is_refusal=bool(row["refusal"]),
        found_nothing=bool(row["empty_retrieval"]),
    )
