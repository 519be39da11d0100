"""One metric, as the plan, the scorer and the alerts need to know it."""

import copy
import inspect
import pkgutil
from dataclasses import dataclass, field
from typing import Any, TypeVar

S = TypeVar("S", bound=Any)
"""One score, or an array of them."""


@dataclass(frozen=True, slots=True)
class Scale:
    low: float = 0.0
    high: float = 1.0
    lower_is_better: bool = False

    def quality(self, score: S) -> S:
        """The score as a share of the way from the worst (0) to the best (1)."""
        share: Any = (score - self.low) / (self.high - self.low)
        return 1 - share if self.lower_is_better else share  # type: ignore[no-any-return]

    def score_at(self, quality: S) -> S:
        """The inverse of `quality`."""
        share: Any = 1 - quality if self.lower_is_better else quality
        return self.low + share * (self.high - self.low)  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class CatalogueEntry:
    name: str
    source: Any
    """A Ragas metric object, or a class or function that makes one, or the import path of that."""
    options: dict[str, Any] = field(default_factory=dict)
    """Arguments for the class."""
    needs: tuple[str, ...] = ()
    """The fields that a trace must have."""
    optional: tuple[str, ...] = ()
    """The fields that the metric is also given, where a trace has them."""
    is_for_conversations: bool = False
    uses_llm: bool = False
    uses_embeddings: bool = False
    own_llm: Any = None
    """The Ragas LLM that a user's metric came with. The judge then asks it, and checks it."""
    own_embeddings: Any = None
    scale: Scale = Scale()
    definition: str | None = None
    """What the user wrote to define it. Its hash is part of the judge's name."""
    package: str | None = None
    """A package that Ragas needs for it, and does not install."""

    def build(self, llm: Any, embeddings: Any) -> Any:
        """A new Ragas metric object that uses this LLM and these embeddings."""
        source = pkgutil.resolve_name(self.source) if isinstance(self.source, str) else self.source
        if is_metric(source):
            metric = copy.copy(source)
        else:
            takes = inspect.signature(source).parameters
            models = {"llm": llm, "embeddings": embeddings}
            metric = source(**{k: v for k, v in models.items() if k in takes}, **self.options)
        if hasattr(metric, "llm"):
            metric.llm = llm
        if getattr(metric, "embeddings", False) is None:
            metric.embeddings = embeddings
        return metric


def is_metric(value: object) -> bool:
    """True for a metric object of Ragas's current API, or of its older one."""
    methods = ("ascore", "single_turn_ascore", "multi_turn_ascore")
    return not isinstance(value, type) and any(hasattr(value, name) for name in methods)
