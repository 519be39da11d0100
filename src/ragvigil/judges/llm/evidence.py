"""The evidence that only an LLM gives, beside that of `judges.evidence`."""

from dataclasses import dataclass
from typing import Literal

from ragvigil.judges.evidence import ContextRating, Evidence, Skip
from ragvigil.judges.llm.faults import Failed, Postponed


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextRatings(ContextRating):
    """Ragas rates the contexts twice, with two prompts."""

    second_rating: Literal[0, 1, 2]


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """Whether a user's criterion is met."""

    met: bool
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Goal(Verdict):
    """Whether a conversation reached what its user came for."""

    goal: str
    outcome: str


Finding = Evidence | Verdict | Skip | Failed | Postponed
