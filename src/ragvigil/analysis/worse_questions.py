"""The questions that B answered worse than A, with both answers and their evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from ragvigil.analysis.findings import finding
from ragvigil.analysis.pairing import UNSCORED, A, B, Measure, Pairing
from ragvigil.analysis.sides import Side
from ragvigil.settings import Settings
from ragvigil.store.rows import Row

LEAST_FALL = 0.25
"""The share of a measure's scale by which a question must fall to be listed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    trace_id: str
    response: str | None
    """None, like all text here, where the output does not keep it."""
    retrieved_contexts: list[str] | None
    refusal: bool
    scores: dict[str, float]
    findings: dict[str, str]
    """By metric, what the judge found, in a sentence."""
    evidence: dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class WorseQuestion:
    user_input: str | None
    earlier_questions: list[str]
    worse_on: list[str]
    a: Answer
    b: Answer


def worse_questions(
    pairing: Pairing, measures: list[Measure], a: Side, b: Side, most: int
) -> tuple[int, list[WorseQuestion]]:
    """How many there are, and those that fell furthest.

    Of several answers to a question, A's best stands beside B's worst.
    """
    measures = [measure for measure in measures if measure.name != UNSCORED]
    falls = np.nan_to_num([pairing.by_question(m, A) - pairing.by_question(m, B) for m in measures])
    worse = np.flatnonzero(falls.max(axis=0) >= LEAST_FALL)
    # By the first measure, which is the headline, then by all together.
    chosen = worse[np.lexsort((-falls.sum(axis=0)[worse], -falls[0, worse]))][:most]
    if not len(chosen):
        return len(worse), []

    quality = np.nan_to_num([measure.quality for measure in measures]).sum(axis=0)
    rows = {}
    for sign, side in ((A, a), (B, b)):
        of_chosen = np.flatnonzero((pairing.side == sign) & np.isin(pairing.question, chosen))
        in_order = of_chosen[np.argsort(-sign * quality[of_chosen], kind="stable")]
        last = dict(zip(pairing.question[in_order], in_order, strict=True))
        rows[sign] = side.whole(pairing.answers.take([last[q] for q in chosen]).to_pylist())
    names = np.array([measure.name for measure in measures])
    return len(worse), [
        _question(of_a, of_b, names[falls[:, question] >= LEAST_FALL].tolist(), pairing.settings)
        for question, of_a, of_b in zip(chosen, rows[A], rows[B], strict=True)
    ]


def _question(a: Row, b: Row, worse_on: list[str], settings: Settings) -> WorseQuestion:
    with_text = b if b["user_input"] else a
    history = orjson.loads(with_text["history"] or "[]")
    return WorseQuestion(
        user_input=with_text["user_input"],
        earlier_questions=[turn["content"] for turn in history if turn["role"] == "user"],
        worse_on=worse_on,
        a=_answer(a, settings),
        b=_answer(b, settings),
    )


def _answer(row: Row, settings: Settings) -> Answer:
    judgements = row["judgements"].values()
    return Answer(
        trace_id=row["trace_id"],
        response=row["response"],
        retrieved_contexts=row["retrieved_contexts"],
        refusal=bool(row["refusal"]),
        scores={one.metric: one.score for one in judgements if one.score is not None},
        findings={one.metric: finding(one, settings) for one in judgements},
        evidence={one.metric: one.evidence for one in judgements if one.evidence},
    )
