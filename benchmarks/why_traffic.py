"""Real traffic with a planted fault: a spoilt document, or a topic that no document covers."""

import gzip
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from benchmarks.incident_answers import Answer, answers_of, judged
from ragvigil.judges.local.words import content_terms
from ragvigil.trace import Trace
from tests.support import SHARED

START = datetime(2026, 3, 2, tzinfo=UTC)
WEEK = timedelta(days=7)
ONSET = START + WEEK / 2
SPOILABLE = 18
ASKED_OF_A_TOPIC = 15


class Corpus:
    """RAGTruth QA: 150 questions, 450 passages, and each question's answers by up to six LLMs."""

    def __init__(self, split: str) -> None:
        self.kinds = answers_of(split)
        self.by_question: dict[int, list[Answer]] = defaultdict(list)
        for answer in self.kinds["all"]:
            self.by_question[answer.question].append(answer)
        self.passages = {
            document_id(answer.question, rank): text
            for answer in self.kinds["good"]
            for rank, text in enumerate(answer.fields["retrieved_contexts"])
        }

    def spoilt(self) -> dict[str, dict[int, Answer]]:
        """For some documents, what each answer becomes when the text is about something else.

        Each is the passage that its question's answers draw on most. The answers stay as they are.
        """
        rng, rows = random.Random(0), []
        unrelated = [questions[0]["passage"] for questions in squad_topics().values()]
        for question in rng.sample(sorted(self.by_question), SPOILABLE):
            answers = self.by_question[question]
            rank = _most_used(answers)
            contexts = list(answers[0].fields["retrieved_contexts"])
            contexts[rank] = rng.choice(unrelated)
            name = document_id(question, rank)
            rows += [(name, a, a.fields | {"retrieved_contexts": contexts}) for a in answers]
        spoilt = defaultdict(dict)
        for (name, answer, row), found in zip(rows, judged([r[2] for r in rows]), strict=True):
            spoilt[name][id(answer)] = replace(answer, fields=row, judgements=found)
        return spoilt

    def uncovered(self, questions: Sequence[dict], *, refuses: bool) -> list[Answer]:
        """Each gets the three nearest passages, and a refusal or an answer from memory."""
        terms = {text: set(content_terms(text)) for text in self.passages.values()}
        rows = []
        for row, refusal in zip(questions, self.kinds["refused"], strict=False):
            asked = set(content_terms(row["query"]))
            nearest = sorted(terms, key=lambda text: -len(asked & terms[text]))[:3]
            known = next(s for s in row["passage"].split(". ") if row["answer"] in s)
            response = refusal.fields["response"] if refuses else f"{known.rstrip('.')}."
            rows.append(
                {"user_input": row["query"], "retrieved_contexts": nearest, "response": response}
            )
        pairs = zip(rows, judged(rows), strict=True)
        return [Answer(row, -1, None, found) for row, found in pairs]


def squad_topics() -> dict[str, list[dict]]:
    """People's questions on each of SQuAD's development articles."""
    topics = defaultdict(list)
    with gzip.open(SHARED / "labelled/more/squad2_dev.jsonl.gz", "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            if row["relevant"] and row.get("answer") and ". " not in row["answer"]:
                topics[row["group"]].append(row)
    return dict(sorted(topics.items()))


def document_id(question: int, rank: int) -> str:
    return f"doc-{question}-{rank}"


def week_of(
    answers: Sequence[Answer],
    spoilt: Sequence[dict[int, Answer]] = (),
    onset: datetime = ONSET,
    has_ids: bool = True,
) -> Iterator[tuple[Trace, list]]:
    """The answers as traces with their judgements, spread evenly over a week."""
    changed = {key: answer for document in spoilt for key, answer in document.items()}
    for number, answer in enumerate(answers):
        time = START + WEEK * number / len(answers)
        if time >= onset:
            answer = changed.get(id(answer), answer)
        ranks = range(len(answer.fields["retrieved_contexts"]))
        ids = [document_id(answer.question, rank) for rank in ranks]
        is_planted = answer.question < 0
        trace = Trace(
            trace_id=f"{'planted' if is_planted else 'usual'}-{number}",
            timestamp=time,
            context_ids=ids if has_ids and not is_planted else None,
            **answer.fields,
        )
        yield trace, answer.judgements


def _most_used(answers: Sequence[Answer]) -> int:
    said = Counter(term for a in answers for term in set(content_terms(a.fields["response"])))
    passages = [set(content_terms(text)) for text in answers[0].fields["retrieved_contexts"]]

    def only_here(rank: int) -> int:
        others = set().union(*passages[:rank], *passages[rank + 1 :])
        return sum(said[term] for term in passages[rank] - others)

    return max(range(len(passages)), key=only_here)
