"""A statement beside its evidence: what the support model reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from ragvigil.judges.local.passages import Contexts, Passage
from ragvigil.judges.local.statements import Statement, read_answer
from ragvigil.judges.local.words import FUNCTION_TERMS, terms, word_terms

_SHORTEST_QUOTE = 4
_PRONOUNS = frozenset(["it", "its", "they", "he", "she", "this"])
_QUALIFIER = re.compile(
    r"n't|\?|\b(?:no|not|never|none|nor|neither|cannot|without|false|myth|untrue|den(?:y|ies|ied)"
    r"|if|unless|except|only|whether|until|allege\w*|claim\w*|rumou?r\w*|wrong\w*|formerly)\b",
    re.IGNORECASE,
)
_CURRENCY = re.compile(r"[$\u20ac\u00a3\u00a5]")
_SIGN = re.compile(r"[$\u20ac\u00a3\u00a5<>]|(?<!\w)[-\u2212](?=\d)")


class Mark(IntEnum):
    """What word matching knows of a word. Through it, the model sees beyond its premise."""

    PREMISE = 0
    PREMISE_SHARED = 1
    LEAD = 2
    FUNCTION_WORD = 3
    COPIED = 4
    """In the premise, after the same word as here."""
    IN_PREMISE = 5
    ELSEWHERE = 6
    """In the contexts, but not in the premise."""
    IN_QUESTION = 7
    NOVEL = 8


MarkedWords = tuple[tuple[str, Mark], ...]


@dataclass(frozen=True, slots=True)
class Check:
    statement: Statement
    evidence: list[Passage]
    premise: MarkedWords
    hypothesis: MarkedWords
    """The statement's lead, then its own words."""
    is_quoted: bool
    """The evidence says it word for word, so no model is needed."""

    @property
    def needs_model(self) -> bool:
        return bool(self.evidence) and not self.is_quoted

    @property
    def marks(self) -> list[Mark]:
        return [mark for _, mark in self.hypothesis if mark != Mark.LEAD]


def checks_of(answer: str, question: str, contexts: Sequence[str]) -> list[Check]:
    statements = read_answer(answer, question).statements
    index = Contexts(contexts if statements else [])
    return [make_check(statement, index, question) for statement in statements]


def make_check(statement: Statement, contexts: Contexts, question: str) -> Check:
    hint = statement.lead or _subject_hint(statement, question)
    evidence = contexts.evidence(statement.text, hint)
    in_order = sorted(evidence, key=lambda passage: passage.position)
    premise = " ".join(passage.text for passage in in_order)
    lead = tuple((word, Mark.LEAD) for word in statement.lead.split())
    return Check(
        statement,
        evidence,
        premise=_mark_premise(premise, statement),
        hypothesis=lead + _mark_statement(statement, premise, contexts, question),
        is_quoted=bool(evidence) and quotes(statement.text, evidence[0]),
    )


def quotes(text: str, passage: Passage) -> bool:
    """True if the passage is the text, or opens with it as a clause that nothing qualifies."""
    wanted = tuple(terms(text))
    if len(wanted) < _SHORTEST_QUOTE or passage.terms[: len(wanted)] != wanted:
        return False
    clause = " ".join(passage.text.split()[: len(text.split())])
    is_clause = clause.endswith((",", ";")) and tuple(terms(clause)) == wanted
    return (
        (passage.terms == wanted or is_clause)
        and len(_QUALIFIER.findall(text)) == len(_QUALIFIER.findall(passage.text))
        and _SIGN.findall(text) == _SIGN.findall(passage.text)
    )


def _subject_hint(statement: Statement, question: str) -> str:
    opens_with_pronoun = not _PRONOUNS.isdisjoint(terms(statement.text)[:1])
    return statement.previous if opens_with_pronoun and statement.previous else question


def _mark_premise(premise: str, statement: Statement) -> MarkedWords:
    stated = set(terms(statement.text)) - FUNCTION_TERMS
    return tuple(
        (word, Mark.PREMISE if stated.isdisjoint(word_terms(word)) else Mark.PREMISE_SHARED)
        for word in premise.split()
    )


def _mark_statement(
    statement: Statement, premise: str, contexts: Contexts, question: str
) -> MarkedWords:
    premise_terms = terms(premise)
    in_premise, pairs = set(premise_terms), set(pairwise(premise_terms))
    asked, currencies = set(terms(question)), set(_CURRENCY.findall(premise))

    def mark(before: str, term: str) -> Mark:
        if (before, term) in pairs:
            return Mark.COPIED
        if term in FUNCTION_TERMS:
            return Mark.FUNCTION_WORD
        if term in in_premise:
            return Mark.IN_PREMISE
        if term in contexts:
            return Mark.ELSEWHERE
        return Mark.IN_QUESTION if term in asked else Mark.NOVEL

    marked, before = [], ""
    for word in statement.words:
        own = (before, *word_terms(word.text))
        marks = [mark(*pair) for pair in pairwise(own)]
        if currencies and set(_CURRENCY.findall(word.text)) - currencies:
            marks.append(Mark.NOVEL)
        marked.append((word.text, max(marks, default=Mark.FUNCTION_WORD)))
        before = own[-1]
    return tuple(marked)
