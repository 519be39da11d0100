"""Real answers from RAGTruth QA, each judged once. The judgements are cached by judge."""

import gzip
import json
import os
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import ragvigil
from ragvigil.judgement import Judgement
from ragvigil.judges.local import LocalJudge
from ragvigil.trace import digest
from tests.support import SHARED

CACHE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "ragvigil-benchmarks"
QUESTIONS = 150
CUT_TO = 120
FIELDS = ("user_input", "retrieved_contexts", "response")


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
            Answer(_fields(row), questions.index(row["group"]), row["faithful"], found)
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


def judged(rows: list[dict]) -> list[list[Judgement]]:
    path = CACHE / f"{LocalJudge().name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    known = dict(map(json.loads, path.read_text().splitlines()))
    missing = list({_key(row): row for row in rows if _key(row) not in known}.values())
    for start in range(0, len(missing), 50):
        batch = missing[start : start + 50]
        results = ragvigil.evaluate([_fields(row) for row in batch]).judgements
        with path.open("a") as file:
            for row, judgements in zip(batch, results, strict=True):
                known[_key(row)] = [asdict(judgement) for judgement in judgements]
                print(json.dumps([_key(row), known[_key(row)]]), file=file)
    return [[Judgement(**fields) for fields in known[_key(row)]] for row in rows]


def _fields(row: dict) -> dict:
    history = {"history": row["history"]} if row.get("history") else {}
    return {name: row[name] for name in FIELDS} | history


def _key(row: dict) -> str:
    return digest(_fields(row))
