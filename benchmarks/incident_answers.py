"""Real answers from RAGTruth QA, with the local judge's judgements."""

import gzip
import json
import re
from dataclasses import dataclass
from functools import cached_property

from benchmarks.judged import fields_of, judged
from ragvigil.judgement import Judgement
from tests.support import SHARED

QUESTIONS = 150
CUT_TO = 120


@dataclass(frozen=True)
class Answer:
    fields: dict
    question: int
    faithful: bool | None
    """By people's labels."""
    judgements: list[Judgement]

    @cached_property
    def faithfulness(self) -> float | None:
        return next(one.score for one in self.judgements if one.metric == "faithfulness")


def answers_of(split: str) -> dict[str, list[Answer]]:
    """The answers by kind: `all`, `good`, `weak`, `cut`, `wrong` and `refused`."""
    kinds = rows_by_kind(split)
    questions = sorted({row["group"] for row in kinds["all"]})
    return {
        kind: [
            Answer(fields_of(row), questions.index(row["group"]), row["faithful"], found)
            for row, found in zip(rows, judged(rows), strict=True)
        ]
        for kind, rows in kinds.items()
    }


def rows_by_kind(split: str) -> dict[str, list[dict]]:
    with gzip.open(SHARED / "labelled" / "ragtruth_qa.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["split"] == split]
    refusals = sorted({row["response"] for row in rows if _is_a_bare_refusal(row["response"])})

    good = {row["group"]: row for row in rows if row["model"].startswith("gpt-4")}
    # Train has GPT-4's answers to 44 questions. Faithful ones by Llama 2 70B stand in for the rest.
    for row in rows:
        if len(good) < QUESTIONS and "70b" in row["model"] and row["faithful"]:
            good.setdefault(row["group"], row)
    rows = [row for row in rows if row["group"] in good]
    best = list(good.values())
    others = best[QUESTIONS // 2 :] + best[: QUESTIONS // 2]
    return {
        "all": rows,
        "good": best,
        "weak": [row for row in rows if row["model"] == "llama-2-7b-chat"],
        "cut": [
            row | {"retrieved_contexts": [text[:CUT_TO] for text in row["retrieved_contexts"]]}
            for row in best
        ],
        "wrong": [
            row | {"retrieved_contexts": other["retrieved_contexts"]}
            for row, other in zip(best, others, strict=True)
        ],
        "refused": [row | {"response": refusals[n % len(refusals)]} for n, row in enumerate(best)],
    }


def _is_a_bare_refusal(response: str) -> bool:
    """One that names no subject, so that it can answer any question."""
    return len(response) < 70 and bool(re.search("unable to answer", response, re.IGNORECASE))
