"""What judges find. A score follows from it, and `judgements` stores it."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    text: str
    supported: bool
    span: tuple[int, int] | None = None
    """Where the claim stands in the judged text, as [start, end) in code points."""
    context: int | None = None
    """The index of the context that holds `passage`."""
    passage: str | None = None
    """The passage that supports the claim or, failing that, comes nearest to it."""
    support: float | None = None
    """The judge's confidence that the claim is supported, in [0, 1]."""
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Claims:
    """The claims of the answer (faithfulness) or of the reference (context recall)."""

    claims: list[Claim]


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextVerdict:
    useful: bool
    strength: float | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextVerdicts:
    """Context precision: a verdict for each retrieved context, in the order of retrieval."""

    contexts: list[ContextVerdict]


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextRating:
    """Context relevance, on Ragas's scale: 0 not relevant, 1 partly, 2 fully."""

    rating: Literal[0, 1, 2]
    strength: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Relevancy:
    """Answer relevancy: how near the answer comes to the question, in [0, 1]."""

    similarity: float
    refusal: bool
    questions: list[str] = field(default_factory=list)
    """The questions that the answer would fit, from a judge that writes them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Skip:
    """The judge has nothing to judge here, or cannot judge it. The reason quotes no trace text."""

    reason: str
    applies: bool = False
    """True when there was something to judge, as in a language that the judge does not know."""


Evidence = Claims | ContextVerdicts | ContextRating | Relevancy
