"""How good a retrieval was: which contexts served the answer, and if any meets the question."""

from collections.abc import Sequence
from dataclasses import dataclass

from ragvigil.judges.evidence import ContextRating, ContextVerdict, ContextVerdicts
from ragvigil.judges.local.fit import fit_features
from ragvigil.judges.local.heads import Features, fitted_head, probability
from ragvigil.judges.local.models import RANKER
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.questions import Question
from ragvigil.judges.local.ranking import excerpt, rank
from ragvigil.judges.local.statements import read_answer
from ragvigil.judges.local.words import content_terms

_EXCERPT_WORDS = 100
_PLAINLY_USED = 0.8
_FEWEST_TELLING_TERMS = 3
_SHORTLIST = 2
_FULLY, _PARTLY = 0.75, 0.25
"""Ragas scores its ratings 0, 0.5 and 1. The probability is rounded to the nearest of them."""


@dataclass(frozen=True, slots=True)
class Retrieval:
    question: Question
    contexts: Sequence[str]
    answer: str = ""

    def excerpts(self, also: str = "") -> list[str]:
        query = f"{self.question.in_full} {also}"
        return [excerpt(context, query, _EXCERPT_WORDS) for context in self.contexts]


def verdicts(retrievals: Sequence[Retrieval], models_dir: str | None) -> list[ContextVerdicts]:
    return [
        ContextVerdicts(contexts=[_verdict(row) for row in rows])
        for rows in usefulness_features(retrievals, models_dir)
    ]


def _verdict(row: Features) -> ContextVerdict:
    if "on_topic" in row:
        head = "usefulness" if row["has_claims"] else "usefulness_without_claims"
        strength = probability(fitted_head(head).logit(row))
    else:
        strength = round(row["drawn_on"], 4)
    return ContextVerdict(useful=strength >= 0.5, strength=strength)


def usefulness_features(
    retrievals: Sequence[Retrieval], models_dir: str | None
) -> list[list[Features]]:
    """For each context. One that is blank, or that the answer plainly repeats, needs no model."""
    overlaps = [_overlaps(retrieval) for retrieval in retrievals]
    open_pairs = {
        (i, j): (retrieval.question.in_full, text)
        for i, retrieval in enumerate(retrievals)
        for j, text in enumerate(retrieval.excerpts(also=retrieval.answer))
        if text and overlaps[i][j]["drawn_on"] < _PLAINLY_USED
    }
    ranked = rank(list(open_pairs.values()), RANKER, models_dir)
    for (i, j), pair in open_pairs.items():
        overlaps[i][j]["on_topic"] = ranked[pair]
    return [list(rows) for rows in overlaps]


def _overlaps(retrieval: Retrieval) -> list[dict[str, float]]:
    """For each context, the largest share of any statement's new terms that a passage holds."""
    asked = set(content_terms(retrieval.question.in_full))
    statements = read_answer(retrieval.answer, "").statements
    told = [(each.text, set(content_terms(each.text)) - asked) for each in statements]
    shares = [_drawn_on(told, Contexts([context])) for context in retrieval.contexts]
    best = max(shares, default=0.0)
    return [
        {"drawn_on": share, "behind_best": best - share, "has_claims": float(bool(told))}
        for share in shares
    ]


def _drawn_on(told: list[tuple[str, set[str]]], context: Contexts) -> float:
    shares = [0.0]
    for text, terms in told:
        for passage, _ in context.ranked(text)[:1]:
            near = context.passages[max(passage.position - 1, 0) : passage.position + 2]
            held = terms.intersection(term for each in near for term in each.terms)
            shares.append(len(held) / max(len(terms), _FEWEST_TELLING_TERMS))
    return max(shares)


def ratings(retrievals: Sequence[Retrieval], models_dir: str | None) -> list[ContextRating]:
    found = []
    for rows in relevance_features(retrievals, models_dir):
        strength = max((probability(fitted_head("relevance").logit(r)) for r in rows), default=0.0)
        if strength >= _FULLY:
            found.append(ContextRating(rating=2, strength=strength))
        else:
            found.append(ContextRating(rating=1 if strength >= _PARTLY else 0, strength=strength))
    return found


def relevance_features(
    retrievals: Sequence[Retrieval], models_dir: str | None
) -> list[list[Features]]:
    """For the contexts that the ranker puts first: only those get the slower model."""
    pairs = [
        [(retrieval.question.in_full, text) for text in retrieval.excerpts() if text]
        for retrieval in retrievals
    ]
    ranked = rank([pair for each in pairs for pair in each], RANKER, models_dir)
    shortlists = [
        [(retrieval.question, text) for _, text in sorted(each, key=lambda pair: -ranked[pair])]
        for retrieval, each in zip(retrievals, pairs, strict=True)
    ]
    rows = iter(
        fit_features([pair for each in shortlists for pair in each[:_SHORTLIST]], models_dir)
    )
    return [[next(rows) for _ in each[:_SHORTLIST]] for each in shortlists]
