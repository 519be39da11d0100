"""Answer relevancy: whether the answer is about what was asked, and gives what was asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ragvigil.judges.local import remarks
from ragvigil.judges.local.fit import fit_features
from ragvigil.judges.local.heads import Features, fitted_head, probability
from ragvigil.judges.local.questions import Question
from ragvigil.judges.local.ranking import excerpt
from ragvigil.judges.local.statements import Answer
from ragvigil.judges.local.words import content_terms, terms

_EXCERPT_WORDS = 60
_BARE_WORDS = 4
_SHARPNESS = 1.5
"""Spreads clear cases towards 0 and 1, as a score should. It moves none across 0.5."""

_ASKS_YES_OR_NO = re.compile(
    r"(?:^|[.?!,] )(?:is|are|was|were|do|does|did|can|could|will|would|should|may|has|have|am)\b",
    re.IGNORECASE,
)
_SAYS_YES_OR_NO = re.compile(r"\W*(?:yes|no|not|nope|yep|never|only)\b", re.IGNORECASE)
_ASKS_TIME = re.compile(
    r"\bwhen\b|\b(?:what|which) (?:time|day|date|year)|\bhow (?:long|often|soon)", re.IGNORECASE
)
_TIME_TERM = re.compile(
    r"\d|\b(?:noon|midnight|morn|even|night|today|tomorrow|yesterday|now|never|alway|daili|hour"
    r"|\w*day|week|month|year|befor|after|onc|immedi|spring|summer|autumn|winter|januari|februari"
    r"|march|april|june|juli|august|septemb|octob|novemb|decemb|forev)\b"
)
_ASKS_NAME = re.compile(r"^\W*(?:who|whom|where)\b", re.IGNORECASE)
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much|old|tall|high|far|big)\b", re.IGNORECASE)
_AMOUNT_TERM = re.compile(r"\d|\b(?:free|none|noth|unlimit|half|dozen|hundr|thousand|million)\b")


@dataclass(frozen=True, slots=True)
class Exchange:
    question: Question
    gist: str
    """The part of the answer that bears most on the question."""

    @property
    def head(self) -> str:
        """A bare answer ("At seven.") shares no word with its question, so it has its own."""
        is_short = len(self.gist.split()) <= _BARE_WORDS
        echoes = set(content_terms(self.gist)) & set(content_terms(self.question.text))
        return "bare_relevancy" if is_short and not echoes else "relevancy"


def exchange(question: Question, text: str, answer: Answer) -> Exchange:
    statements = [statement.text for statement in answer.statements]
    said = "\n".join(statement[:1].upper() + statement[1:] for statement in statements)
    gist = excerpt(said or text, question.text, _EXCERPT_WORDS)
    verdict = _SAYS_YES_OR_NO.match(text)
    if verdict and not _SAYS_YES_OR_NO.match(gist):
        gist = f"{verdict[0]}. {gist}"
    return Exchange(question, gist)


def similarities(exchanges: Sequence[Exchange], models_dir: str | None) -> list[float]:
    return [
        probability(_SHARPNESS * fitted_head(each.head).logit(row))
        for each, row in zip(exchanges, features(exchanges, models_dir), strict=True)
    ]


def features(exchanges: Sequence[Exchange], models_dir: str | None) -> list[Features]:
    rows = fit_features([(each.question, each.gist) for each in exchanges], models_dir)
    return [
        row | _kind_features(each.question.text, each.gist)
        for row, each in zip(rows, exchanges, strict=True)
    ]


def _kind_features(question: str, answer: str) -> dict[str, float]:
    says_yes_or_no = bool(_ASKS_YES_OR_NO.search(question) and _SAYS_YES_OR_NO.match(answer))
    kind = None if says_yes_or_no else _gives_the_kind_asked(question, answer)
    return {
        "yes_or_no": 2.0 * says_yes_or_no,
        "right_kind": float(kind is True),
        "wrong_kind": float(kind is False),
    }


def _gives_the_kind_asked(question: str, answer: str) -> bool | None:
    """Whether a question for a time, an amount or a name gets one. None for other questions."""
    if remarks.YES_OR_NO.match(answer):
        return False
    if _ASKS_NAME.search(question) and len(answer.split()) <= _BARE_WORDS:
        return not re.search(r"\d", " ".join(terms(answer)))
    for asks, gives in ((_ASKS_TIME, _TIME_TERM), (_ASKS_AMOUNT, _AMOUNT_TERM)):
        if asks.search(question):
            return bool(gives.search(" ".join(terms(answer))))
    return None
