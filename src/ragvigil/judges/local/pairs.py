"""What a network reads for each task: two texts, with a mark on each word."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from ragvigil.judges.local.amounts import amounts_in
from ragvigil.judges.local.marks import (
    Mark,
    MarkedWords,
    marked_statement,
    marked_text,
    with_comparisons,
)
from ragvigil.judges.local.passages import Contexts, Passage, in_order
from ragvigil.judges.local.statements import Statement
from ragvigil.judges.local.words import (
    content_terms,
    last_words,
    word_count,
)

_QUESTION_WORDS = 60
_EARLIER_TURNS = 2
_EARLIER_WORDS = 30
_ANSWER_WORDS = 80
_ANSWER_OPENING = 3
_CONTEXT_WORDS = 100
_MOST_EVIDENCE_GROWTH = 55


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
        earlier = marked_text(self.earlier, (), Mark.EARLIER_QUESTION)
        return earlier + marked_text(asked, other_terms, Mark.QUESTION, Mark.SHARED_QUESTION)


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
    shown = marked_text(premise, stated, Mark.TEXT, Mark.SHARED)
    first = with_comparisons(shown, amounts_in(question.in_full)) + question.marked(stated)
    lead = marked_text(statement.lead, (), Mark.LEAD)
    second = lead + marked_statement(statement, premise, contexts, question.in_full)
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
    first = marked_text(text, set(content_terms(question.text)), Mark.TEXT, Mark.SHARED)
    return Pair(task, first, question.marked(set(content_terms(text))))
