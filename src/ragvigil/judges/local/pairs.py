"""What the network reads: two texts, with a mark on each word for what word matching knows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import pairwise
from typing import Self

from ragvigil.judges.local.passages import Contexts, Passage, in_order
from ragvigil.judges.local.statements import Statement
from ragvigil.judges.local.words import (
    FUNCTION_TERMS,
    WORD,
    content_terms,
    last_words,
    terms,
    word_count,
    word_terms,
)

_QUESTION_WORDS = 60
_EARLIER_TURNS = 2
_EARLIER_WORDS = 30
_ANSWER_WORDS = 80
_ANSWER_OPENING = 3
_CONTEXT_WORDS = 100
_MOST_EVIDENCE_GROWTH = 55


class Mark(IntEnum):
    """The shipped weights have a row for each, in this order."""

    TEXT = 0
    SHARED = auto()
    """A word of the first text that the second has too."""
    EARLIER_QUESTION = auto()
    QUESTION = auto()
    SHARED_QUESTION = auto()
    LEAD = auto()

    # The words of a statement, from the least surprising to the most.
    FUNCTION_WORD = auto()
    COPIED = auto()
    """In the evidence, after the same word as here."""
    IN_EVIDENCE = auto()
    ELSEWHERE = auto()
    """In the contexts, but not in the evidence."""
    IN_QUESTION = auto()
    NOVEL = auto()

    # The first token says what is asked: about which kind of statement, an answer or a context.
    PROSE = auto()
    HEADING = auto()
    ITEM = auto()
    ROW = auto()
    CODE = auto()
    ANSWER = auto()
    CONTEXT = auto()


MarkedWords = tuple[tuple[str, Mark], ...]
"""Each word is with the space before it."""


@dataclass(frozen=True, slots=True)
class Pair:
    task: Mark
    first: MarkedWords
    second: MarkedWords

    @property
    def statement_words(self) -> int:
        return sum(mark > Mark.LEAD for _, mark in self.second)


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    earlier: str = ""
    """What the user said before, which "and on Sundays?" may build on."""

    @classmethod
    def following(cls, said: Sequence[str], text: str) -> Self:
        earlier = last_words(" ".join(said[-_EARLIER_TURNS:]), _EARLIER_WORDS)
        # A long message has its question at one end or the other.
        ending = last_words(text, _QUESTION_WORDS)
        opening = text[: min(len(text) - len(ending), 100)]
        return cls(opening + " ... " * (len(opening + ending) < len(text)) + ending, earlier)

    @property
    def in_full(self) -> str:
        return f"{self.earlier} {self.text}".strip()

    def marked(self, other_terms: Collection[str]) -> MarkedWords:
        asked = f"User: {self.text}" if self.text.strip() else ""
        earlier = _marked(self.earlier, (), Mark.EARLIER_QUESTION)
        return earlier + _marked(asked, other_terms, Mark.QUESTION, Mark.SHARED_QUESTION)


@dataclass(frozen=True, slots=True)
class Exchange:
    """The part of a trace that one metric reads."""

    question: Question
    answer: str
    contexts: Sequence[str]
    answer_name: str = "answer"
    """Or "reference", when that is the text to judge."""


@dataclass(frozen=True, slots=True)
class Check:
    """A statement beside its evidence."""

    statement: Statement
    evidence: list[Passage]
    pair: Pair

    @property
    def marks(self) -> list[Mark]:
        return [mark for _, mark in self.pair.second if mark != Mark.LEAD]


def check_of(statement: Statement, question: Question, contexts: Contexts, room: int) -> Check:
    """A longer statement draws on more sentences, so it gets more than `room` words of evidence."""
    text = statement.text
    room += min(5 * word_count(text) // 4, _MOST_EVIDENCE_GROWTH)
    hint = f"{question.in_full} {statement.lead or last_words(statement.previous, 12)}"
    evidence = contexts.evidence(text, hint, room)
    premise, stated = in_order(evidence), set(content_terms(text))
    first = _marked(premise, stated, Mark.TEXT, Mark.SHARED) + question.marked(stated)
    lead = _marked(statement.lead, (), Mark.LEAD)
    second = lead + _marked_statement(statement, premise, contexts, question)
    return Check(statement, evidence, Pair(Mark[statement.kind.upper()], first, second))


def answer_pair(question: Question, statements: Sequence[Statement]) -> Pair:
    """Does the answer address the question, miss it, or decline?"""
    answer = Contexts(["\n".join(statement.text for statement in statements)])
    gist = answer.excerpt(question.text, _ANSWER_WORDS, _ANSWER_OPENING)
    return _question_pair(Mark.ANSWER, gist, question)


def context_pair(question: Question, context: Contexts, room: int = _CONTEXT_WORDS) -> Pair:
    """Does the context hold the answer to the question?"""
    return _question_pair(Mark.CONTEXT, context.excerpt(question.in_full, room), question)


def _question_pair(task: Mark, text: str, question: Question) -> Pair:
    first = _marked(text, set(content_terms(question.text)), Mark.TEXT, Mark.SHARED)
    return Pair(task, first, question.marked(set(content_terms(text))))


def _marked(
    text: str, others: Collection[str], plain: Mark, shared: Mark = Mark.TEXT
) -> MarkedWords:
    return tuple(
        (
            word[0] if text[word.start() - 1 : word.start()].strip() else f" {word[0]}",
            shared if any(term in others for term in word_terms(word[0])) else plain,
        )
        for word in WORD.finditer(text)
    )


def _marked_statement(
    statement: Statement, premise: str, contexts: Contexts, question: Question
) -> MarkedWords:
    premise_terms = terms(premise)
    in_premise, pairs = set(premise_terms), set(pairwise(premise_terms))
    asked = set(terms(question.in_full))

    def mark(before: str, term: str) -> Mark:
        if (before, term) in pairs:
            return Mark.COPIED
        if term in FUNCTION_TERMS:
            return Mark.FUNCTION_WORD
        if term in in_premise:
            return Mark.IN_EVIDENCE
        if term in contexts:
            return Mark.ELSEWHERE
        return Mark.IN_QUESTION if term in asked else Mark.NOVEL

    marked, before = [], ""
    for word in statement.words:
        own = (before, *word_terms(word.text))
        marks = [mark(*pair) for pair in pairwise(own)]
        marked.append((word.space + word.text, max(marks, default=Mark.FUNCTION_WORD)))
        before = own[-1]
    return tuple(marked)
