"""Labelled answers and passages, and which of them the networks may learn from."""

import gzip
import json
import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ragvigil.judges.local.pairs import Question
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.sentences import Offsets, split_sentences

LABELLED = Path(__file__).parents[2] / "shared" / "labelled"
_QUANTITY = re.compile(r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b", re.IGNORECASE)

Label = Literal["S", "U", "N", "R"]
"""A supported claim, an unsupported one, no claim, a refusal."""


@dataclass(frozen=True)
class Case:
    source: str
    group: str
    question: Question
    contexts: list[str]
    answer: str = ""
    unsupported: list[Offsets] = field(default_factory=list)
    parts: list[tuple[int, Label]] = field(default_factory=list)
    """Where each labelled sentence or clause starts. Only dialogues have them."""
    has_word_labels: bool = True
    """False when a whole sentence is marked for a fault in some part of it."""
    relevancy: Literal["+", "-", "0"] | None = None
    answering: frozenset[int] | None = None
    """The indices of the contexts that answer the question, if that is known."""
    language: str = "en"
    earlier_answer: str = ""

    @property
    def faithful(self) -> bool:
        return not self.unsupported

    @property
    def held_out(self) -> bool:
        """The networks never learn from these. The heads and thresholds are fitted on them."""
        one_in = 5 if self.source == "ragtruth" else 10
        return self.source == "wice" or zlib.crc32(self.group.encode()) % one_in == 0


def read_rows(name: str, split: str | None = None) -> list[dict[str, Any]]:
    with gzip.open(LABELLED / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [row for row in map(json.loads, lines) if split in (None, row.get("split"))]


def ragtruth_cases() -> list[Case]:
    return [
        _case("ragtruth", row, unsupported=[tuple(span) for span in row["unsupported_spans"]])
        for row in read_rows("ragtruth_qa", "train")
    ]


def claim_cases(name: str, split: str | None = None) -> list[Case]:
    """A set whose label is for the whole of a claim or an answer."""
    return [
        _case(
            Path(name).name,
            row,
            unsupported=[] if row["faithful"] else [(0, len(row["response"]))],
            has_word_labels=False,
        )
        for row in read_rows(name, split)
    ]


def summary_cases() -> Iterator[Case]:
    """SummEdits, by sentence. A wrong summary's fault is in the sentence that no right one has."""
    rows = read_rows("more/summedits")
    sentences = {
        row["id"]: [row["response"][start:end] for start, end in split_sentences(row["response"])]
        for row in rows
    }
    right = {text for row in rows if row["faithful"] for text in sentences[row["id"]]}
    for row in rows:
        texts = [text for text in sentences[row["id"]] if row["faithful"] or text not in right]
        for text in texts if row["faithful"] or len(texts) == 1 else []:
            spans = [] if row["faithful"] else [(0, len(text))]
            sentence = row | {"response": text}
            yield _case("summedits", sentence, unsupported=spans, has_word_labels=False)


def reply_cases() -> Iterator[Case]:
    """Replies in real conversations, which either answer or decline."""
    for row in read_rows("more/noclaim_mtrag_un"):
        question, label = (
            Question.following([], row["user_input"]),
            "+" if row["checkable"] else "0",
        )
        yield Case("replies", row["group"], question, [], row["sentence"], relevancy=label)


def passage_cases(name: str) -> list[Case]:
    """A set that says whether a passage answers a question."""
    return [
        Case(
            Path(name).name,
            row["group"],
            Question.following([], row["query"]),
            [row["passage"]],
            answering=frozenset([0] if row["relevant"] else []),
            language=row["language"],
        )
        for row in read_rows(name)
    ]


def bare_answer_cases(name: str, rng: random.Random) -> Iterator[Case]:
    """An answer from a passage, beside its question and beside another one on that passage.

    Where the answer has digits, the wrong one is as often a quantity from another passage.
    """
    rows = [row for row in read_rows(name) if row["relevant"] and 0 < len(row["answer"]) < 40]
    by_passage = defaultdict(list)
    for row in rows:
        by_passage[row["passage"]].append(row["answer"])
    quantities = [row["answer"] for row in rows if _QUANTITY.search(row["answer"])]
    for row in rows:
        right = row["answer"]
        is_quantity = _QUANTITY.search(right) and rng.random() < 0.6
        others = quantities if is_quantity else by_passage[row["passage"]]
        wrong = [each for each in others if each not in right and right not in each]
        answer = rng.choice(wrong) if wrong and rng.random() < 0.55 else right
        text = answer[0].upper() + answer[1:] + rng.choice(["", "."])
        spans = [] if answer == right else [(0, len(text))]
        question = Question.following([], row["query"])
        relevancy = "+" if answer == right else None
        yield Case(
            "bare", row["group"], question, [row["passage"]], text, spans, relevancy=relevancy
        )


def sentence_answer_cases(name: str, rng: random.Random) -> Iterator[Case]:
    """The sentence of a passage that holds the answer, or its nearest one that does not."""
    for row in read_rows(name):
        if row["relevant"]:
            holds = rng.random() < 0.4
            ranked = Contexts([row["passage"]]).ranked(row["query"])
            texts = [p.text for p, _ in ranked if (row["answer"] in p.text) == holds]
            if texts:
                question, label = Question.following([], row["query"]), "+" if holds else "-"
                yield Case("sentences", row["group"], question, [], texts[0], relevancy=label)


def _case(source: str, row: dict[str, Any], **labels: Any) -> Case:
    question = Question.following([], row["user_input"] or "")
    return Case(
        source, row["group"], question, row["retrieved_contexts"], row["response"], **labels
    )
