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


def features(checks: Sequence[Check], readings: Sequence[Reading | None]) -> list[Features | None]:
    """What the head knows of each statement of one answer, and of the company it keeps."""
    doubts = [probability(reading.doubt) if reading else 0.0 for reading in readings]
    total, others = sum(doubts), max(len(checks) - 1, 1)
    return [
        reading
        and _own_features(check, reading)
        | {"statements": math.log(len(checks)), "doubt_in_others": (total - doubt) / others}
        for check, reading, doubt in zip(checks, readings, doubts, strict=True)
    ]


def _own_features(check: Check, reading: Reading) -> dict[str, float]:
    marked = list(zip(check.statement.words, check.marks, strict=True))
    novel = [term for word, mark in marked if mark == Mark.NOVEL for term in word_terms(word.text)]
    return {
        "doubt": reading.doubt,
        "worst_word": max(reading.word_doubts),
        "novel_words": math.log1p(check.marks.count(Mark.NOVEL)),
        "novel_number": float(any(map(is_number, novel))),
    }


def claims(
    checks: Sequence[Check], readings: Sequence[Reading | None], threshold: float
) -> list[Claim]:
    found = []
    for check, reading, row in zip(checks, readings, features(checks, readings), strict=True):
        clauses = check.statement.clauses()
        if reading is None or row is None:
            supports = [float(check.is_quoted)] * len(clauses)
        else:
            supports = _clause_supports(check, reading, fitted_head("support").logit(row))
        for clause, support in zip(clauses, supports, strict=True):
            found.append(_claim(check, clause, support, threshold))
    return found


def _clause_supports(check: Check, reading: Reading, logit: float) -> list[float]:
    """The most doubted clause gets the statement's support, and the others get more."""
    clauses = check.statement.clauses()
    doubts = [max(reading.word_doubts[clause]) for clause in clauses]
    supports = [probability(logit + max(doubts) - doubt) for doubt in doubts]
    for index, clause in enumerate(clauses):
        text = Statement(check.statement.words[clause]).text
        if doubts[index] <= max(doubts) and any(quotes(text, each) for each in check.evidence):
            supports[index] = 1.0
    return supports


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
