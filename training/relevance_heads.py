"""Fits the heads of answer relevancy, context precision and context relevance.

People have labelled no training data for these. A right pairing is one that the data holds, and
a wrong one borrows its answer or context from a neighbouring question or turn.
"""

import random
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ragvigil.judges.local import embed, relevancy, retrieval
from ragvigil.judges.local.questions import Question, following
from ragvigil.judges.local.retrieval import Retrieval
from ragvigil.judges.local.statements import read_answer
from training.cases import Case, ragtruth_cases
from training.fitting import fit_head
from training.written import Dialogue, dialogues, variants

_QUESTIONS = 400
_ODDS_OF_RELEVANCY = 3
_CITED = re.compile(r"passage (\d)", re.IGNORECASE)

Pairing = tuple[str, Question, str, bool]
"""A source, a question, a text, and whether the text belongs to the question."""


def fit_relevance_heads() -> None:
    rng = random.Random(0)
    neighbours = _with_neighbours(rng)
    _fit_relevancy([*_answers(neighbours), *_written_answers(rng), *_turns(rng)])
    _fit_relevance([*_passages(neighbours, rng), *_written_passages(rng), *_turns(rng)])
    _fit_usefulness([*_cited_retrievals(neighbours), *_written_retrievals(rng)])


def _nearest(texts: list[str]) -> list[int]:
    vectors = embed(texts)
    return (vectors @ vectors.T - 2 * np.eye(len(texts))).argmax(axis=1).tolist()


def _with_neighbours(rng: random.Random) -> list[tuple[Case, Case]]:
    """A faithful answer to each question, citing if one does, and one to its nearest."""
    answered = [
        c for c in ragtruth_cases() if c.faithful and not read_answer(c.answer, "").declines
    ]
    rng.shuffle(answered)
    answered.sort(key=lambda case: bool(_CITED.search(case.answer)))
    cases = list({case.group: case for case in answered}.values())
    nearest = _nearest([case.question for case in cases])
    return [(case, cases[i]) for case, i in zip(cases, nearest, strict=True)][:_QUESTIONS]


def _answers(neighbours: list[tuple[Case, Case]]) -> Iterator[Pairing]:
    for case, other in neighbours:
        yield "ragtruth", Question(case.question), case.answer, True
        yield "ragtruth", Question(case.question), other.answer, False


def _passages(neighbours: list[tuple[Case, Case]], rng: random.Random) -> Iterator[Pairing]:
    for case, other in neighbours:
        yield "ragtruth", Question(case.question), rng.choice(case.contexts), True
        yield "ragtruth", Question(case.question), rng.choice(other.contexts), False


def _true_answers(template: str, rng: random.Random) -> list[str]:
    return [text for text, wrong in variants(template, rng) if not wrong]


def _written_answers(rng: random.Random) -> Iterator[Pairing]:
    everything = list(dialogues())
    for dialogue in everything:
        question = Question(dialogue.question)
        yield "written", question, _true_answers(dialogue.templates[0], rng)[0], True
        yield "written", question, dialogue.beside_the_point[0], False
        other = rng.choice([each for each in everything if each != dialogue])
        yield "written", question, _true_answers(other.templates[0], rng)[0], False
        if re.fullmatch(r"\{[^}]*\}", dialogue.templates[-1]):
            for text, _ in variants(dialogue.templates[-1], rng):
                if len(text.split()) <= 4:
                    yield "written", question, text, True
                    yield "written", Question(rng.choice(everything).question), text, False


def _dialogues_with_neighbours() -> list[tuple[Dialogue, Dialogue]]:
    everything = list(dialogues())
    nearest = _nearest([f"{each.question} {each.context}" for each in everything])
    return [(each, everything[i]) for each, i in zip(everything, nearest, strict=True)]


def _written_passages(rng: random.Random) -> Iterator[Pairing]:
    pairs = _dialogues_with_neighbours()
    for dialogue, other in pairs:
        stranger = rng.choice([each for each, _ in pairs if each != dialogue])
        yield "written", Question(dialogue.question), stranger.context, False
        yield "written", Question(dialogue.question), dialogue.context, True
        yield "written", Question(dialogue.question), other.context, False


def _turns(rng: random.Random) -> Iterator[Pairing]:
    text = (Path(__file__).parent / "conversations.txt").read_text(encoding="utf-8")
    for conversation in text.strip().split("\n\n"):
        asked, answers = zip(
            *(line.split(" => ") for line in conversation.split("\n")), strict=True
        )
        for turn, answer in enumerate(answers):
            question = following(asked[:turn], asked[turn])
            yield "conversations", question, answer, True
            for other in rng.sample([each for each in answers if each != answer], 2):
                yield "conversations", question, other, False


Labelled = tuple[str, Retrieval, list[bool]]


def _cited_retrievals(neighbours: list[tuple[Case, Case]]) -> Iterator[Labelled]:
    """Where an answer cites passages, those served it. A neighbour's passage never did."""
    for case, other in neighbours:
        cited = {int(number) - 1 for number in _CITED.findall(case.answer)}
        if cited:
            contexts = [*case.contexts, other.contexts[0]]
            useful = [index in cited for index in range(len(case.contexts))] + [False]
            yield "ragtruth", Retrieval(Question(case.question), contexts, case.answer), useful


def _written_retrievals(rng: random.Random) -> Iterator[Labelled]:
    for dialogue, other in _dialogues_with_neighbours():
        question = Question(dialogue.question)
        for template in (dialogue.templates[0], dialogue.templates[-1]):
            answer = rng.choice(_true_answers(template, rng))
            contexts = [dialogue.context, other.context]
            yield "written", Retrieval(question, contexts, answer), [True, False]
        yield "written", Retrieval(question, [other.context], answer), [False]


def _fit_relevancy(pairings: list[Pairing]) -> None:
    exchanges = [relevancy.exchange(q, text, read_answer(text, "")) for _, q, text, _ in pairings]
    rows = relevancy.features(exchanges, None)
    samples = {"relevancy": [], "bare_relevancy": []}
    for (source, _, _, label), each, row in zip(pairings, exchanges, rows, strict=True):
        samples[each.head].append((source if each.head == "relevancy" else "all", row, label))
    fit_head("relevancy", samples["relevancy"], list(rows[0]), _ODDS_OF_RELEVANCY)
    columns = ["answers", "on_topic", "unrelated", "yes_or_no", "right_kind", "wrong_kind"]
    fit_head("bare_relevancy", samples["bare_relevancy"], columns, _ODDS_OF_RELEVANCY)


def _fit_relevance(pairings: list[Pairing]) -> None:
    retrievals = [Retrieval(question, [text]) for _, question, text, _ in pairings]
    found = retrieval.relevance_features(retrievals, None)
    samples = [
        (source, row, label)
        for (source, _, _, label), rows in zip(pairings, found, strict=True)
        for row in rows
    ]
    fit_head("relevance", samples, list(samples[0][1]))


def _fit_usefulness(labelled: list[Labelled]) -> None:
    found = retrieval.usefulness_features([each for _, each, _ in labelled], None)
    samples = [
        (source, row, label)
        for (source, _, labels), rows in zip(labelled, found, strict=True)
        for row, label in zip(rows, labels, strict=True)
        if "on_topic" in row
    ]
    fit_head("usefulness", samples, ["on_topic", "drawn_on", "behind_best"])
    fit_head("usefulness_without_claims", samples, ["on_topic"])
