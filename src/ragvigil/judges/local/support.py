"""Faithfulness and context recall: which statements are claims, and which claims are supported."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ragvigil.judges.evidence import Claim, Claims, Skip
from ragvigil.judges.local.heads import Features, fitted_head, probability
from ragvigil.judges.local.marks import Mark
from ragvigil.judges.local.models import BASE, MULTILINGUAL, SMALL, Model
from ragvigil.judges.local.networks import Networks, Prediction
from ragvigil.judges.local.pairs import Check, Exchange, check_of
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.statements import (
    Statement,
    offsets_of,
    statements_of,
    text_of,
)
from ragvigil.judges.local.words import content_terms, is_number, terms, word_count, word_terms

EVIDENCE_WORDS = {SMALL: 24, BASE: 48, MULTILINGUAL: 60}
"""For the shortest statement."""
_SURE, _VERY_SURE = 1.5, 3.0
"""The first network's logits from which a statement needs no second opinion."""
_SHORT_ANSWER = 3
"""An answer of so few statements is cheap to judge, so it must be very surely supported."""
_SECOND_OPINIONS = 2
"""For each answer. The most doubted statements get them."""
_CLAUSE_WORDS = 2
_CLAUSE_LOGIT = -0.5
_MANY_STATEMENTS = 12
_CLAIM, _NO_CLAIM, _REFUSAL = range(3)


@dataclass(frozen=True, slots=True)
class Opinion:
    """One network's view of one statement."""

    model: Model
    check: Check
    prediction: Prediction
    features: Features

    @property
    def claim_logit(self) -> float:
        """Of "makes a claim"."""
        return fitted_head(f"claim, {self.model.name}").logit(self.features)

    @property
    def declines(self) -> bool:
        roles = self.prediction.roles
        return self.claim_logit < 0 and roles[_REFUSAL] > roles[_NO_CLAIM]

    @property
    def logit(self) -> float:
        """Of "holds no unsupported claim"."""
        return fitted_head(f"support, {self.model.name}").logit(self.features)


def claims(
    exchanges: Sequence[Exchange], networks: Networks, threshold: float
) -> list[Claims | Skip]:
    first = first_opinions(exchanges, networks)
    second = second_opinions(exchanges, first, [doubtful(each) for each in first], networks)
    found: list[Claims | Skip] = []
    for exchange, opinions, further in zip(exchanges, first, second, strict=True):
        final = [further.get(index, opinion) for index, opinion in enumerate(opinions)]
        made = [claim for opinion in _claiming(final) for claim in _claims(opinion, threshold)]
        declines = any(opinion.declines for opinion in final)
        nothing = "is a refusal, which makes" if declines else "makes"
        reason = f"The {exchange.answer_name} {nothing} no claims."
        found.append(Claims(claims=made) if made else Skip(reason=reason))
    return found


def first_opinions(exchanges: Sequence[Exchange], networks: Networks) -> list[list[Opinion]]:
    answers = [statements_of(each.answer) for each in exchanges]
    predictions = _read(networks.first, exchanges, answers, networks)
    return [
        [Opinion(networks.first, *each, _features(*each, len(answer))) for each in answer]
        for answer in predictions
    ]


def doubtful(opinions: Sequence[Opinion]) -> list[int]:
    logits = [opinion.logit for opinion in opinions]
    enough = _VERY_SURE if len(opinions) <= _SHORT_ANSWER else _SURE
    unsure = [index for index, logit in enumerate(logits) if -_SURE < logit < enough]
    return sorted(unsure, key=logits.__getitem__)[:_SECOND_OPINIONS]


def second_opinions(
    exchanges: Sequence[Exchange],
    first: Sequence[Sequence[Opinion]],
    chosen: Sequence[Sequence[int]],
    networks: Networks,
) -> list[dict[int, Opinion]]:
    """The larger network reads the chosen statements again, with more evidence."""
    found: list[dict[int, Opinion]] = [{} for _ in exchanges]
    if networks.second is None:
        return found
    answers = [[a[i].check.statement for i in some] for a, some in zip(first, chosen, strict=True)]
    predictions = _read(networks.second, exchanges, answers, networks)
    for further, opinions, some, answer in zip(found, first, chosen, predictions, strict=True):
        for index, (check, prediction) in zip(some, answer, strict=True):
            features = _features(check, prediction, len(opinions))
            features["first_doubt"] = opinions[index].prediction.unsupported
            features["first_role"] = opinions[index].features["role"]
            further[index] = Opinion(networks.second, check, prediction, features)
    return found


def _read(
    model: Model,
    exchanges: Sequence[Exchange],
    answers: Sequence[Sequence[Statement]],
    networks: Networks,
) -> list[list[tuple[Check, Prediction]]]:
    checks = []
    for exchange, statements in zip(exchanges, answers, strict=True):
        contexts = Contexts(exchange.contexts, networks.embed) if statements else Contexts([])
        room = EVIDENCE_WORDS[model]
        checks.append([check_of(each, exchange.question, contexts, room) for each in statements])
    predictions = iter(
        networks.predict(model, [check.pair for answer in checks for check in answer])
    )
    return [[(check, next(predictions)) for check in answer] for answer in checks]


def _features(check: Check, prediction: Prediction, statements: int) -> dict[str, float]:
    """What the heads know. Each further statement is one more chance of a false alarm."""
    words = check.statement.words
    novel = [word for word, mark in zip(words, check.marks, strict=True) if mark == Mark.NOVEL]
    role = float(prediction.roles[_CLAIM] - np.logaddexp.reduce(prediction.roles[1:]))
    claim = probability(role)
    has_number = claim * any(is_number(term) for word in novel for term in word_terms(word.text))
    return {
        "doubt": prediction.unsupported,
        "worst_word": float(prediction.words[:, 0].max()),
        "role": role,
        "idle_words": float(np.quantile(prediction.words[:, 2], 0.25)),
        "claim": claim,
        "novel_words": claim * math.log1p(len(novel)),
        "novel_number": has_number,
        "novel_name": claim * any(word.text.istitle() for word in novel if word is not words[0]),
        "words": math.log(word_count(check.statement.text) + 4),
        "statements": math.log(min(statements, _MANY_STATEMENTS)),
    }


def _claiming(opinions: Sequence[Opinion]) -> list[Opinion]:
    """Remarks are left out unless doubted. An answer is skipped only if the network agrees."""

    def is_doubted(opinion: Opinion) -> bool:
        return opinion.logit < 0 and bool(opinion.check.evidence) and not _is_quoted(opinion.check)

    kept = [each for each in opinions if each.claim_logit >= 0 or is_doubted(each)]
    return kept or [each for each in opinions if each.features["role"] > 0]


def _claims(opinion: Opinion, threshold: float) -> Iterator[Claim]:
    """The most doubted clause gets the statement's support, and the others get more."""
    check, words = opinion.check, opinion.prediction.words
    logit = math.inf if _is_quoted(check) else opinion.logit
    clauses = _clauses(opinion)
    # Pleasantries beside a claim are dropped, but the statement's likeliest claim never is.
    idle = [float(words[clause, 2].mean()) for clause in clauses]
    doubts = [float(words[clause, 0].max()) for clause in clauses]
    for clause, idleness, doubt in zip(clauses, idle, doubts, strict=True):
        support = probability(logit + max(doubts) - doubt)
        if idleness <= max(min(idle), 0) or (doubt == max(doubts) and logit < 0):
            yield _claim(check, clause, support if check.evidence else 0.0, threshold)


def _is_quoted(check: Check) -> bool:
    """A whole sentence of the contexts, letter for letter, is supported whatever a network says."""
    text = check.statement.text.rstrip(".")
    is_long = len(terms(text)) > 3
    return is_long and any(text == passage.text.rstrip(".") for passage in check.evidence)


def _clauses(opinion: Opinion) -> list[slice]:
    count, cuts = len(opinion.check.statement.words), [0]
    for cut in np.flatnonzero(opinion.prediction.words[:, 1] > _CLAUSE_LOGIT).tolist():
        if min(cut - cuts[-1], count - cut) >= _CLAUSE_WORDS:
            cuts.append(cut)
    return [slice(start, end) for start, end in pairwise([*cuts, count])]


def _claim(check: Check, clause: slice, support: float, threshold: float) -> Claim:
    words = check.statement.words[clause]
    stated = set(content_terms(text_of(words)))
    nearest = max(check.evidence, key=lambda each: len(stated & set(each.terms)), default=None)
    return Claim(
        text=text_of(words).rstrip(",;\uff0c\u3001"),
        span=offsets_of(words),
        supported=support >= threshold,
        support=support,
        context=nearest.context if nearest else None,
        passage=nearest.text if nearest else None,
        reason=None if check.evidence else "Nothing was retrieved.",
    )
