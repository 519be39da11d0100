"""Real traffic with a planted fault: a spoilt document, or a topic that no document covers."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from benchmarks.incident_answers import CUT_TO, QUESTIONS, Answer, rows_by_kind
from benchmarks.judged import fields_of, judged
from benchmarks.local_judge_data import rows_of, trace_of
from ragvigil.judges.local.words import content_terms
from ragvigil.trace import Trace

START = datetime(2026, 3, 2, tzinfo=UTC)
WEEK = timedelta(days=7)
ONSET = START + WEEK / 2
SPOILABLE = 18
ASKED_OF_A_TOPIC = 15
FOR_RANKING = {"metrics": ["faithfulness"]}
"""The ranking of documents reads no other score."""


class Corpus:
    """Real questions, their passages, and each question's answers by several LLMs."""

    def __init__(self, rows: Sequence[dict], **settings: object) -> None:
        numbers: dict[tuple, int] = {}
        self.answers: list[Answer] = []
        self.by_question: dict[int, list[Answer]] = defaultdict(list)
        for row, found in zip(rows, judged(rows, **settings), strict=True):
            question = numbers.setdefault((row["group"], row["user_input"]), len(numbers))
            fields = fields_of(row)
            self.answers.append(Answer(fields, question, row["faithful"], found))
            self.by_question[question].append(self.answers[-1])
        self.passages = {text for row in rows for text in row["retrieved_contexts"]}

    @classmethod
    def of_split(cls, split: str) -> "Corpus":
        """RAGTruth QA: 150 questions, 450 passages, and answers by up to six LLMs."""
        return cls(rows_by_kind(split)["all"])

    @classmethod
    def of_unused_questions(cls) -> "Corpus":
        """150 further questions of RAGTruth's train split, on which nothing was chosen."""
        used = {row["group"] for row in rows_by_kind("train")["all"]}
        rows = rows_of("ragtruth_qa", "train")
        chosen = random.Random(0).sample(sorted({row["group"] for row in rows} - used), QUESTIONS)
        return cls([row for row in rows if row["group"] in chosen], **FOR_RANKING)

    @classmethod
    def of_mtrag(cls) -> "Corpus":
        """159 turns of conversations, which share passages, each with three answers."""
        return cls(rows_of("mtrag_human"), **FOR_RANKING)

    def spoilt(self, *, is_cut: bool = False) -> dict[str, dict[int, Answer]]:
        """For some documents, what each answer becomes when the text is unrelated, or cut short.

        Each is the passage that its question's answers draw on most. The answers stay as they are.
        """
        rng, rows = random.Random(0), []
        unrelated = [questions[0]["passage"] for questions in squad_topics().values()]
        for question in rng.sample(sorted(self.by_question), SPOILABLE):
            answers = self.by_question[question]
            rank = _most_used(answers)
            contexts = list(answers[0].fields["retrieved_contexts"])
            contexts[rank] = contexts[rank][:CUT_TO] if is_cut else rng.choice(unrelated)
            name = document_id(question, rank)
            rows += [(name, a, a.fields | {"retrieved_contexts": contexts}) for a in answers]
        spoilt = defaultdict(dict)
        judgements = judged([row for *_, row in rows], **FOR_RANKING)
        for (name, answer, row), found in zip(rows, judgements, strict=True):
            spoilt[name][id(answer)] = replace(answer, fields=row, judgements=found)
        return spoilt

    def uncovered(self, questions: Sequence[dict], *, refuses: bool) -> list[Answer]:
        """Each gets the three nearest passages, and a refusal or an answer from memory."""
        terms = {text: set(content_terms(text)) for text in sorted(self.passages)}
        rows = []
        for row, refusal in zip(questions, rows_by_kind("test")["refused"], strict=False):
            asked = set(content_terms(row["query"]))
            nearest = sorted(terms, key=lambda text: -len(asked & terms[text]))[:3]
            known = next(s for s in row["passage"].split(". ") if row["answer"] in s)
            response = refusal["response"] if refuses else f"{known.rstrip('.')}."
            rows.append(
                {"user_input": row["query"], "retrieved_contexts": nearest, "response": response}
            )
        pairs = zip(rows, judged(rows), strict=True)
        return [Answer(row, -1, None, found) for row, found in pairs]


def squad_topics() -> dict[str, list[dict]]:
    """People's questions on each of SQuAD's development articles."""
    topics = defaultdict(list)
    for row in rows_of("more/squad2_dev", None):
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
        trace = trace_of(
            answer.fields,
            trace_id=f"{'planted' if is_planted else 'usual'}-{number}",
            timestamp=time,
            context_ids=ids if has_ids and not is_planted else None,
        )
        yield trace, answer.judgements


def _most_used(answers: Sequence[Answer]) -> int:
    said = Counter(term for a in answers for term in set(content_terms(a.fields["response"])))
    passages = [set(content_terms(text)) for text in answers[0].fields["retrieved_contexts"]]

    def only_here(rank: int) -> int:
        others = set().union(*passages[:rank], *passages[rank + 1 :])
        return sum(said[term] for term in passages[rank] - others)

    return max(range(len(passages)), key=only_here)
