"""Evidence that needs no judge: that of an empty retrieval, and of matching contexts."""

from rapidfuzz.distance import Levenshtein

from ragvigil.judges.evidence import (
    Claim,
    Claims,
    ContextRating,
    ContextVerdict,
    ContextVerdicts,
    Evidence,
)
from ragvigil.metrics.planning import Job

# As in Ragas's NonLLM metrics: precision counts a similarity of exactly this, and recall does not.
_MATCH = 0.5
_OF_THE_RETRIEVAL = ("context_precision", "context_recall", "context_relevance")


def needs_no_judge(job: Job) -> bool:
    found_nothing = job.trace.retrieved_contexts == []
    return job.method == "matching" or (found_nothing and job.metric in _OF_THE_RETRIEVAL)


def plain_evidence(job: Job) -> Evidence:
    retrieved = job.trace.retrieved_contexts or []
    expected = job.trace.reference_contexts or []
    if job.metric == "context_relevance":
        return ContextRating(rating=0)
    if job.metric == "context_precision":
        return ContextVerdicts(contexts=[_was_expected(text, expected) for text in retrieved])
    if job.trace.reference:
        return Claims(claims=[Claim(text=job.trace.reference, supported=False)])
    return Claims(claims=[_was_retrieved(text, retrieved) for text in expected])


def _was_expected(context: str, expected: list[str]) -> ContextVerdict:
    similarity = max(_similarities(context, expected))
    return ContextVerdict(useful=similarity >= _MATCH, strength=similarity)


def _was_retrieved(context: str, retrieved: list[str]) -> Claim:
    if not retrieved:
        return Claim(text=context, supported=False)
    similarities = _similarities(context, retrieved)
    best = max(similarities)
    index = similarities.index(best)
    return Claim(
        text=context, supported=best > _MATCH, context=index, passage=retrieved[index], support=best
    )


def _similarities(text: str, others: list[str]) -> list[float]:
    return [Levenshtein.normalized_similarity(text, other) for other in others]
