"""Answer relevancy: whether the answer is about what was asked, and gives what was asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ragvigil.judges.local import remarks
from ragvigil.judges.local.encoder import Encoder
from ragvigil.judges.local.heads import Features
from ragvigil.judges.local.ranking import rank
from ragvigil.judges.local.statements import FRAGMENT_WORDS
from ragvigil.judges.local.words import content_terms, terms

_TIME = (
    r"\d|\b(?:noon|midnight|morning|evening|night\w*|to(?:day|morrow)|yesterday|now|never|always|daily"
    r"|(?:hour|day|week|month|year)\w*|\w+days?|before|after|once|immediat\w*|spring|summer|autumn|winter"
    r"|januari|februari|march|april|june|juli|august|septemb|octob|novemb|decemb|forev)\b"
)
_AMOUNT = r"\d|\b(?:free|none|noth|unlimit|half|dozen|hundr|thousand|million)\b"
_ASKS_YES_OR_NO = re.compile(
    r"(?:^|[.?!,] )(?:is|are|was|were|do|does|did|can|could|will|would|should|may|has|have|am)\b",
    re.IGNORECASE,
)
_SAYS_YES_OR_NO = re.compile(
    r"\W*(?:yes|no|not|nope|yep|never|only|sure|of course)\b", re.IGNORECASE
)
_KINDS = [
    (re.compile(r"\bwhen\b|\bwhat (?:time|day|date|year)|\bhow (?:long|often|soon)", re.I), _TIME),
    (re.compile(r"\bhow (?:many|much|old|tall|high|far|big)|\b(?:price|cost|fee)", re.I), _AMOUNT),
]


@dataclass(frozen=True, slots=True)
class Exchange:
    questions: list[str]
    """The readings of one question. The answer gets the benefit of the best."""
    answer: str


def relevancy_features(exchanges: Sequence[Exchange], ranker: Encoder) -> list[list[Features]]:
    pairs = [(question, each.answer) for each in exchanges for question in each.questions]
    logits = iter(rank(pairs, ranker))
    return [
        [_features(question, each.answer, next(logits)) for question in each.questions]
        for each in exchanges
    ]


def _features(question: str, answer: str, logit: float) -> Features:
    asked, said = set(content_terms(question)), set(content_terms(answer))
    is_bare = len(answer.split()) <= FRAGMENT_WORDS and len(said & asked) <= len(said) / 3
    fit = _gives_the_kind_asked(question, answer)
    return {
        # A bare answer shares no words with its question, so the ranker cannot judge it.
        "ranker": 0.0 if is_bare else logit,
        "coverage": 0.0 if is_bare else len(asked & said) / max(len(asked), 1),
        "bare": float(is_bare),
        "right_kind": float(fit is True),
        "wrong_kind": float(fit is False),
    }


def _gives_the_kind_asked(question: str, answer: str) -> bool | None:
    """Whether a question for a time, an amount or a yes or no gets one. None for other questions."""
    if _ASKS_YES_OR_NO.search(question) and _SAYS_YES_OR_NO.match(answer):
        return True
    if remarks.YES_OR_NO.match(answer):
        return False
    for asks, gives in _KINDS:
        if asks.search(question):
            return bool(re.search(gives, " ".join(terms(answer))))
    return None
