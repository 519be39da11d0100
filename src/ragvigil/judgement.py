"""The result of one metric on one trace."""

from dataclasses import dataclass
from typing import Any, Literal

DEFAULT_METRICS = ("answer_relevancy", "faithfulness", "context_precision", "context_recall")
FLAGGED_METRIC = "faithfulness"
"""An answer is flagged when this is below 1, that is, when it has an unsupported claim."""
DECIMALS = 6
LABEL_SCORES = {"pass": 1, "fail": 0, "yes": 1, "no": 0, "true": 1, "false": 0}
"""The scores of a metric that gives labels."""
LACKS_FIELD = "The trace has no"
"""How the reason begins when a metric is skipped for a missing field."""

Status = Literal["scored", "skipped", "failed"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgement:
    metric: str
    variant: str
    judge: str
    """The judge of this metric, with its version."""
    status: Status
    score: float | None = None
    """On the metric's scale, rounded to `DECIMALS`; None unless `status` is "scored"."""
    reason: str | None = None
    """Why it was skipped or failed. It never quotes trace text."""
    applies: bool = True
    """False when it was skipped for want of a field, or of anything to judge."""
    evidence: dict[str, Any] | None = None
    """What the judge found, ready for JSON. See `judges.evidence`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pending:
    """A trace that could not be scored now. Later runs try it again."""

    cause: Literal["fault", "outage", "budget"]
    """Only a fault, which is particular to the trace, uses up one of its tries."""
    reason: str
    judgements: list[Judgement]
    """What to publish if the tries run out: the unfinished metrics are `failed`."""


Result = list[Judgement] | Pending
"""What scoring one trace gives."""


@dataclass(slots=True, kw_only=True)
class Usage:
    """What an LLM judge was asked for, or would be."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_replies: int = 0
    cost: float | None = None
    """At the prices in the settings; None without them."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            requests=self.requests + other.requests,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            cached_replies=self.cached_replies + other.cached_replies,
            cost=sum(costs) if costs else None,
        )
