"""Decides whether each statement is supported by its evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ragvigil.judges.evidence import Claim
from ragvigil.judges.local.checks import Check, Mark, quotes
from ragvigil.judges.local.encoder import load
from ragvigil.judges.local.heads import Features, fitted_head, probability
from ragvigil.judges.local.models import SUPPORT
from ragvigil.judges.local.statements import Statement
from ragvigil.judges.local.words import content_terms, is_number, word_terms

_FEW_WORDS, _MANY_WORDS = 10, 40
_TOO_NEW_FOR_A_PARAPHRASE = 8
_MANY_STATEMENTS = 12
_OUTSIDE_KNOWLEDGE_SUPPORT = 0.25


@dataclass(frozen=True, slots=True)
class Reading:
    """The support model's doubts, as logits of "unsupported"."""

    doubt: float
    word_doubts: list[float]


def read(answers: Sequence[Sequence[Check]], models_dir: str | None) -> list[list[Reading | None]]:
    """A reading of each check, or None where word matching settles it."""
    encoder = load(SUPPORT, models_dir)
    pairs = [
        encoder.tokenizer.marked_pair(check.premise, check.hypothesis)
        for checks in answers
        for check in checks
        if check.needs_model
    ]
    results = zip(pairs, encoder.run([tokens for tokens, _ in pairs]), strict=True)

    def next_reading(check: Check) -> Reading:
        (_, owners), (pair, tokens) = next(results)
        # The extra last place collects the tokens of no word, whose owner is -1.
        words = np.full(len(check.statement.words) + 1, tokens.min())
        np.maximum.at(words, owners, tokens)
        return Reading(float(pair[1] - pair[0]), words[:-1].tolist())

    return [
        [next_reading(check) if check.needs_model else None for check in checks]
        for checks in answers
    ]


def features(check: Check, reading: Reading, statements: int) -> Features:
    """What the head knows. Each further word and statement is a chance of a false alarm."""
    marks = check.marks
    novel = [word for word, m in zip(check.statement.words, marks, strict=True) if m == Mark.NOVEL]
    inner = [word.text for word in novel if word is not check.statement.words[0]]
    return {
        "doubt": reading.doubt,
        "worst_word": max(reading.word_doubts),
        "novel_words": math.log1p(len(novel)),
        "novel_number": float(any(is_number(t) for word in novel for t in word_terms(word.text))),
        "novel_name": float(any(word.istitle() for word in inner)),
        "words": math.log(min(max(len(marks), _FEW_WORDS), _MANY_WORDS) / _FEW_WORDS),
        "statements": math.log(min(statements, _MANY_STATEMENTS)),
    }


def claims(
    checks: Sequence[Check], readings: Sequence[Reading | None], threshold: float
) -> list[Claim]:
    found = []
    for check, reading in zip(checks, readings, strict=True):
        clauses = check.statement.clauses()
        if reading is None:
            supports = [float(check.is_quoted)] * len(clauses)
        else:
            logit = fitted_head("support").logit(features(check, reading, len(checks)))
            supports = _clause_supports(check, reading, logit)
        for clause, support in zip(clauses, supports, strict=True):
            found.append(_claim(check, clause, support, threshold))
    return found


def _clause_supports(check: Check, reading: Reading, logit: float) -> list[float]:
    """The most doubted clause gets the statement's support, and the others get more."""
    clauses = check.statement.clauses()
    doubts = [max(reading.word_doubts[clause]) for clause in clauses]
    supports = []
    for clause, doubt in zip(clauses, doubts, strict=True):
        support = probability(logit + max(doubts) - doubt)
        text = Statement(check.statement.words[clause]).text
        if doubt < max(doubts) and any(quotes(text, each) for each in check.evidence):
            support = 1.0
        elif _is_outside_knowledge(check, clause):
            support = min(support, _OUTSIDE_KNOWLEDGE_SUPPORT)
        supports.append(support)
    return supports


def _is_outside_knowledge(check: Check, clause: slice) -> bool:
    """Wholly in new words, and long or an aside with a name: the model forgives some of these."""
    marked = zip(check.statement.words[clause], check.marks[clause], strict=True)
    content = [(word.text, mark) for word, mark in marked if content_terms(word.text)]
    if any(mark != Mark.NOVEL for _, mark in content):
        return False
    is_aside = len(check.statement.words[clause]) < len(check.statement.words)
    has_name = any(text.istitle() for text, _ in content[1:])
    return (is_aside and has_name) or len(content) >= _TOO_NEW_FOR_A_PARAPHRASE


def _claim(check: Check, clause: slice, support: float, threshold: float) -> Claim:
    part = Statement(check.statement.words[clause])
    stated = set(content_terms(part.text))
    nearest = max(check.evidence, key=lambda each: len(stated & set(each.terms)), default=None)
    return Claim(
        text=part.text.rstrip(",;"),
        span=part.span,
        supported=support >= threshold,
        support=support,
        context=nearest.context if nearest else None,
        passage=nearest.text if nearest else None,
        reason=None if check.evidence else "Nothing was retrieved.",
    )
