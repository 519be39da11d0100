"""How many of a topic's questions the knowledge base does not answer.

A refusal or an empty retrieval says so, as does `context_relevance` where it is scored. Otherwise
the local judge rates the contexts of a few traces of each topic, the likeliest gaps first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ragvigil.analysis.outcomes import Outcome
from ragvigil.analysis.scores import Scores
from ragvigil.judges.evidence import ContextRating
from ragvigil.judges.local import LocalJudge
from ragvigil.store.rows import stored_trace

LEAST_UNANSWERED = 3
_LEAST_PART, _LEAST_IN_A_PART = 0.15, 10
_FIRST_LOOK = 2
_CLOSER_LOOK = 6

RelevanceRater = Callable[[Sequence[Outcome]], list[float | None]]


@dataclass(slots=True)
class TopicCoverage:
    """What is known of one topic. Its traces are in random order, so their first are a sample."""

    traces: list[Outcome]
    unanswered: list[Outcome] = field(init=False)
    unrated: list[Outcome] = field(init=False)
    rated: list[tuple[Outcome, bool]] = field(default_factory=list)
    """The sample of `unrated`, each with whether it is unanswered."""
    tried: int = 0

    def __post_init__(self) -> None:
        self.unanswered = [each for each in self.traces if _is_unanswered(each, each.relevance)]
        self.unrated = [
            each
            for each in self.traces
            if each.relevance is None and each.passages and not _is_unanswered(each, None)
        ]

    @property
    def seen(self) -> list[Outcome]:
        """The traces that are known to be unanswered."""
        return [*self.unanswered, *(each for each, is_unanswered in self.rated if is_unanswered)]

    @property
    def estimate(self) -> float:
        share = (len(self.seen) - len(self.unanswered)) / max(len(self.rated), 1)
        return len(self.unanswered) + share * len(self.unrated)

    def is_gap(self, usual: float) -> bool:
        """True if at least half the topic is unanswered, or far more than the `usual` share."""
        if len(self.seen) >= LEAST_UNANSWERED and self.estimate >= len(self.traces) / 2:
            return True
        part = max(_LEAST_PART, 3 * usual) * len(self.traces)
        return len(self.unanswered) >= max(part, _LEAST_IN_A_PART)

    @property
    def suspicion(self) -> float:
        """How many traces may be unanswered, going by the scores that they already have."""
        hints = (0.1 + 0.3 * each.is_flagged + 0.6 * (each.precision == 0) for each in self.unrated)
        return len(self.unanswered) + sum(hints)


def rate_samples(topics: Sequence[TopicCoverage], rate: RelevanceRater, budget: int) -> None:
    """Half the budget samples many topics. The rest goes to those with an unanswered trace."""
    open_topics = [t for t in topics if t.unrated and len(t.traces) >= LEAST_UNANSWERED]
    open_topics.sort(key=lambda topic: -topic.suspicion)
    first = open_topics[: budget // 2 // _FIRST_LOOK]
    budget -= _rate(first, _FIRST_LOOK, rate)
    failed = sorted((topic for topic in first if topic.seen), key=lambda topic: -topic.estimate)
    _rate(failed[: budget // _CLOSER_LOOK], _CLOSER_LOOK, rate)


def local_rating(scores: Scores) -> RelevanceRater:
    """Gives `context_relevance`, or None where the judge skips. The text stays on this machine."""
    judge = LocalJudge(scores.settings.judge.models_dir)

    def rate(outcomes: Sequence[Outcome]) -> list[float | None]:
        rows = scores.whole([{"trace_key": o.trace_key, "batch": o.batch} for o in outcomes])
        traces = [stored_trace(row) for row in rows if row["retrieved_contexts"]]
        found = judge.examine([(trace, "context_relevance") for trace in traces])
        ratings = {
            trace.key: evidence.rating / 2
            for trace, evidence in zip(traces, found, strict=True)
            if isinstance(evidence, ContextRating)
        }
        return [ratings.get(outcome.trace_key) for outcome in outcomes]

    return rate


def _rate(topics: Sequence[TopicCoverage], count: int, rate: RelevanceRater) -> int:
    chosen = [(t, each) for t in topics for each in t.unrated[t.tried : t.tried + count]]
    ratings = rate([each for _, each in chosen]) if chosen else []
    for (topic, each), relevance in zip(chosen, ratings, strict=True):
        topic.tried += 1
        if relevance is not None:
            topic.rated.append((each, _is_unanswered(each, relevance)))
    return len(chosen)


def _is_unanswered(outcome: Outcome, relevance: float | None) -> bool:
    if outcome.is_refusal or outcome.found_nothing:
        return True
    # Contexts that answer in part were enough if they support the whole answer.
    return relevance is not None and relevance < (0.5 if outcome.faithfulness == 1 else 1)
