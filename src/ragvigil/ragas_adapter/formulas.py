"""Evidence to scores, through Ragas's metric classes.

A metric class asks a model, then applies its formula to the replies. Here the judge has already
spoken, so the class gets a model that reads the evidence back to it, in the order that it asks.
"""

import math
from collections.abc import Coroutine, Iterable
from types import SimpleNamespace
from typing import Any

from ragas.dataset_schema import SingleTurnSample
from ragas.embeddings.base import BaseRagasEmbedding
from ragas.llms.base import InstructorBaseRagasLLM
from ragas.metrics import collections as metrics
from ragas.metrics._aspect_critic import AspectCritic, AspectCriticOutput

from ragvigil.judges.evidence import Claims, ContextRating, ContextVerdicts, Evidence, Relevancy
from ragvigil.judges.llm.evidence import ContextRatings, Goal, Verdict
from ragvigil.ragas_adapter.samples import multi_turn, single_turn
from ragvigil.trace import Trace

# Ragas refuses an empty retrieval. One blank context supports nothing, just as none does.
_NO_CONTEXTS = [""]
_NO_PROMPT = SimpleNamespace(to_string=lambda data: "")
_CRITIC = AspectCritic(name="criterion", definition="")


def score_of(metric: str, trace: Trace, evidence: Evidence | Verdict) -> float:
    sample = single_turn(trace)
    match evidence:
        case Claims() if metric == "faithfulness":
            return _faithfulness(sample, evidence)
        case Claims():
            return _context_recall(sample, evidence)
        case ContextVerdicts():
            return _context_precision(sample, evidence)
        case ContextRating():
            return _context_relevance(sample, evidence)
        case Relevancy():
            return _answer_relevancy(sample, evidence)
        case Goal():
            return _goal_accuracy(trace, evidence)
        case Verdict():
            verdict = AspectCriticOutput(reason=evidence.reason, verdict=evidence.met)
            return float(_CRITIC._compute_score([verdict]))


def _faithfulness(sample: SingleTurnSample, evidence: Claims) -> float:
    statements = [claim.text for claim in evidence.claims]
    verdicts = [
        {"statement": c.text, "reason": "", "verdict": c.supported} for c in evidence.claims
    ]
    return _compute(
        metrics.Faithfulness(_Replay([{"statements": statements}, {"statements": verdicts}])),
        user_input=sample.user_input,
        response=sample.response,
        retrieved_contexts=sample.retrieved_contexts or _NO_CONTEXTS,
    )


def _context_recall(sample: SingleTurnSample, evidence: Claims) -> float:
    found = [
        {"statement": c.text, "reason": "", "attributed": c.supported} for c in evidence.claims
    ]
    return _compute(
        metrics.ContextRecall(_Replay([{"classifications": found}])),
        user_input=sample.user_input,
        # When contexts are matched, the reference contexts stand for the reference.
        reference=sample.reference or evidence.claims[0].text,
        retrieved_contexts=sample.retrieved_contexts or _NO_CONTEXTS,
    )


def _context_precision(sample: SingleTurnSample, evidence: ContextVerdicts) -> float:
    """The formula is the same with a reference and without: only the verdicts differ."""
    useful = [context.useful for context in evidence.contexts] or [False]
    replay = _Replay({"reason": "", "verdict": verdict} for verdict in useful)
    return _compute(
        metrics.ContextPrecisionWithoutReference(replay),
        user_input=sample.user_input,
        response=sample.response,
        retrieved_contexts=sample.retrieved_contexts or _NO_CONTEXTS,
    )


def _context_relevance(sample: SingleTurnSample, evidence: ContextRating) -> float:
    second = evidence.second_rating if isinstance(evidence, ContextRatings) else evidence.rating
    return _compute(
        metrics.ContextRelevance(_Replay([{"rating": evidence.rating}, {"rating": second}])),
        user_input=sample.user_input,
        retrieved_contexts=sample.retrieved_contexts or _NO_CONTEXTS,
    )


def _answer_relevancy(sample: SingleTurnSample, evidence: Relevancy) -> float:
    replay = _Replay([{"question": "?", "noncommittal": evidence.refusal}])
    return _compute(
        metrics.AnswerRelevancy(replay, _AtCosine(evidence.similarity), strictness=1),
        user_input=sample.user_input,
        response=sample.response,
    )


def _goal_accuracy(trace: Trace, evidence: Goal) -> float:
    goal = {"user_goal": evidence.goal, "end_state": evidence.outcome}
    verdict = {"reason": evidence.reason, "verdict": str(int(evidence.met))}
    return _compute(
        metrics.AgentGoalAccuracyWithoutReference(_Replay([goal, verdict])),
        user_input=multi_turn(trace).user_input,
    )


def _compute(metric: Any, **fields: object) -> float:
    # Nobody reads the prompts, and to write them would take longer than all the rest.
    for name in list(vars(metric)):
        if name.endswith("prompt"):
            setattr(metric, name, _NO_PROMPT)
    return float(_finish(metric.ascore(**fields)).value)


def _finish(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine that never waits. It needs no event loop, and disturbs none."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    raise RuntimeError("A Ragas metric waited for something other than its judge.")


class _Replay(InstructorBaseRagasLLM):
    def __init__(self, replies: Iterable[dict[str, Any]]) -> None:
        self._replies = iter(replies)

    def generate(self, prompt: str, response_model: Any) -> Any:
        return response_model.model_validate(next(self._replies))

    async def agenerate(self, prompt: str, response_model: Any) -> Any:
        return self.generate(prompt, response_model)


class _AtCosine(BaseRagasEmbedding):
    """Embeds the user's question and the judge's so that they have the given cosine."""

    def __init__(self, cosine: float) -> None:
        super().__init__()
        self._cosine = min(max(cosine, 0.0), 1.0)

    def embed_text(self, text: str, **options: Any) -> list[float]:
        return [1.0, 0.0]

    async def aembed_text(self, text: str, **options: Any) -> list[float]:
        return self.embed_text(text)

    async def aembed_texts(self, texts: list[str], **options: Any) -> list[list[float]]:
        return [[self._cosine, math.sqrt(1 - self._cosine**2)]]
