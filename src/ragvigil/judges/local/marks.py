"""A mark on each word that a network reads, for what word matching and arithmetic know of it."""

from collections.abc import Collection
from enum import IntEnum, auto
from itertools import pairwise

from ragvigil.judges.local.amounts import Amount, amounts_by_word, amounts_in, compare, is_derived
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.statements import Statement
from ragvigil.judges.local.words import FUNCTION_TERMS, WORD, terms, word_terms


class Mark(IntEnum):
    """The shipped weights have a row for each, in this order."""

    TEXT = 0
    SHARED = auto()
    """A word of the first text that the second has too."""
    ABOVE_ASKED = auto()
    """An amount of the evidence, such as a limit, that is above the user's own figure."""
    BELOW_ASKED = auto()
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
    DERIVED = auto()
    """An amount that is not in the evidence, but is a sum or a product of amounts that are."""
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


def marked_text(
    text: str, others: Collection[str], plain: Mark, shared: Mark = Mark.TEXT
) -> MarkedWords:
    return tuple(
        (
            word[0] if text[word.start() - 1 : word.start()].strip() else f" {word[0]}",
            shared if any(term in others for term in word_terms(word[0])) else plain,
        )
        for word in WORD.finditer(text)
    )


def marked_statement(
    statement: Statement, premise: str, contexts: Contexts, question: str
) -> MarkedWords:
    premise_terms = terms(premise)
    in_premise, pairs = set(premise_terms), set(pairwise(premise_terms))
    asked = set(terms(question))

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
    return _with_derived(tuple(marked), f"{question} {premise}", statement.previous)


def with_comparisons(evidence: MarkedWords, figures: list[Amount]) -> MarkedWords:
    if not figures:
        return evidence
    marked = list(evidence)
    for index, amount in amounts_by_word([word for word, _ in evidence]).items():
        if order := compare(amount, figures):
            marked[index] = marked[index][0], Mark.ABOVE_ASKED if order > 0 else Mark.BELOW_ASKED
    return tuple(marked)


def _with_derived(words: MarkedWords, given: str, previous: str) -> MarkedWords:
    """A sum may build on the answer's earlier amounts, which are judged where they stand."""
    marked, own = list(words), amounts_by_word([word for word, _ in words])
    for index, amount in own.items():
        if words[index][1] in (Mark.ELSEWHERE, Mark.NOVEL):
            known = [own[i] for i in own if i < index or words[i][1] < Mark.DERIVED]
            if is_derived(amount, [*known, *amounts_in(given), *amounts_in(previous)]):
                marked[index] = words[index][0], Mark.DERIVED
    return tuple(marked)
