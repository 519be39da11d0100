"""From labelled cases to what a network reads, made by the judge's own code, with the targets."""

import random
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ragvigil.judges.local.marks import Mark
from ragvigil.judges.local.pairs import Check, Pair, answer_pair, check_of, context_pair
from ragvigil.judges.local.passages import Contexts, Embed
from ragvigil.judges.local.statements import Word, statements_of
from training.cases import Case

UNKNOWN = -1
_ROLES = {"S": 0, "U": 0, "N": 1, "R": 2}
_RELEVANCIES = {"+": 0, "-": 1, "0": 2}


@dataclass(frozen=True)
class Example:
    """The targets are those of `Prediction`'s fields. Each task has only some."""

    source: str
    pair: Pair
    unsupported: float = UNKNOWN
    role: int = UNKNOWN
    relevancy: int = UNKNOWN
    answers: int = UNKNOWN
    words: list[tuple[int, int, int]] = field(default_factory=list)
    """For each word of the statement: unsupported, starts a clause, makes no claim."""
    weight: float = 1

    @property
    def wording(self) -> tuple[str, str]:
        """The question and the statement, which are the same whatever evidence goes with them."""
        asked = (word for word, mark in self.pair.first if mark > Mark.EARLIER_QUESTION)
        return "".join(asked), "".join(word for word, _ in self.pair.second)

    @property
    def is_plain(self) -> bool:
        """A supported statement with no new word, which teaches little."""
        marks = {mark for _, mark in self.pair.second}
        return self.unsupported == 0 and not marks & {Mark.NOVEL, Mark.ELSEWHERE}


def statement_examples(
    cases: Iterable[Case], room: int, rng: random.Random, embed: Embed | None = None
) -> Iterator[Example]:
    index = lru_cache(maxsize=8)(lambda contexts: Contexts(contexts, embed))
    for case in cases:
        statements = statements_of(case.answer)
        if len(statements) > 1 and not (case.faithful or case.has_word_labels or case.parts):
            continue  # Which of them is at fault is not known.
        for statement in statements:
            contexts = index(tuple(case.contexts))
            check = check_of(statement, case.question, contexts, room + rng.randint(-10, 10))
            yield statement_example(case, check)


def statement_example(case: Case, check: Check) -> Example:
    statement, pair = check.statement, check.pair
    wrong = [_is_within(word, case) for word in statement.words]
    doubts = [int(each) if case.has_word_labels or not any(wrong) else UNKNOWN for each in wrong]
    starts = no_claim = [UNKNOWN] * len(wrong)
    role = 0 if any(wrong) or case.source != "ragtruth" else UNKNOWN
    if case.parts:
        bounds = [start for start, _ in case.parts]
        parts = [max(bisect_right(bounds, word.offsets[0]) - 1, 0) for word in statement.words]
        roles = [_ROLES[case.parts[part][1]] for part in parts]
        role = 0 if 0 in roles else max(roles)
        if case.has_word_labels:
            starts = [int(a != b) for a, b in zip(parts[:1] + parts, parts, strict=False)]
            no_claim = [int(each > 0) for each in roles]
    words = list(zip(doubts, starts, no_claim, strict=True))
    return Example(case.source, pair, unsupported=int(any(wrong)), role=role, words=words)


def _is_within(word: Word, case: Case) -> bool:
    middle = sum(word.offsets) // 2
    return any(start <= middle < end for start, end in case.unsupported)


def answer_examples(cases: Iterable[Case]) -> Iterator[Example]:
    for case in cases:
        if case.relevancy:
            pair = answer_pair(case.question, statements_of(case.answer))
            yield Example(case.source, pair, relevancy=_RELEVANCIES[case.relevancy])


def context_examples(cases: Iterable[Case], embed: Embed | None = None) -> Iterator[Example]:
    """For each question, the contexts that answer it and the one other that comes nearest."""
    questions = {(case.group, case.question, case.contexts[0]): case for case in cases}
    for case in questions.values():
        if case.answering is None:
            continue
        others = [text if i not in case.answering else "" for i, text in enumerate(case.contexts)]
        nearest = Contexts(others, embed).evidence(case.question.text, "", room=0)
        for index in [*sorted(case.answering)[:1], *(passage.context for passage in nearest)]:
            pair = context_pair(case.question, Contexts([case.contexts[index]], embed))
            yield Example(case.source, pair, answers=int(index in case.answering))


def taught(examples: Iterable[Example], teacher: Mapping[tuple[str, str], float]) -> list[Example]:
    """Moves each label part of the way to what a larger network thought before it saw the label."""
    return [
        replace(each, unsupported=0.6 * each.unsupported + 0.4 * teacher[each.wording])
        if each.unsupported != UNKNOWN and each.wording in teacher
        else each
        for each in examples
    ]


def with_earlier_questions(cases: list[Case], rng: random.Random) -> list[Case]:
    """Gives some questions an earlier one that they do not build on, as when the topic turns."""
    changed = []
    for index, case in enumerate(cases):
        other = cases[max(index - rng.randint(3, 12), 0)].question
        if not case.question.earlier and other != case.question and rng.random() < 0.1:
            case = replace(case, question=replace(case.question, earlier=other.text))
        changed.append(case)
    return changed
