"""Evidence from an LLM's replies or from matching contexts, and the judgement that follows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import orjson
from pydantic import BaseModel
from ragas.metrics._context_precision import NonLLMContextPrecisionWithReference
from ragas.metrics._faithfulness import Faithfulness, NLIStatementOutput
from rapidfuzz.distance import Levenshtein

from ragvigil.judgement import DECIMALS, Judgement
from ragvigil.judges.evidence import (
    Claim,
    Claims,
    ContextRating,
    ContextVerdict,
    ContextVerdicts,
    Evidence,
    Relevancy,
    Skip,
)
from ragvigil.judges.local.passages import nearest_passages
from ragvigil.metrics import shapes
from ragvigil.metrics.planning import Job
from ragvigil.trace import Trace

REFUSAL = Skip(reason="The answer is a refusal, which makes no claims.")
NO_CLAIMS = Skip(reason="The judge found no claims to check.")

# As in Ragas's NonLLM metrics: precision counts a similarity of exactly this, and recall does not.
_MATCH = 0.5
_FAITHFULNESS = Faithfulness()
_PRECISION = NonLLMContextPrecisionWithReference()


def score_of(evidence: Evidence) -> float:
    """The score of evidence from the local judge, the compact prompt or matching.

    Ragas's classes compute the first two cases. Its formulas for the others are inside methods that
    call an LLM, so they are repeated here, and a test checks that they agree.
    """
    match evidence:
        case Claims(claims=claims):
            verdicts = [{"statement": "", "reason": "", "verdict": c.supported} for c in claims]
            found = NLIStatementOutput.model_validate({"statements": verdicts})
            return float(_FAITHFULNESS._compute_score(found))
        case ContextVerdicts(contexts=contexts):
            useful = [int(context.useful) for context in contexts]
            return float(_PRECISION._calculate_average_precision(useful))
        case ContextRating(rating=rating):
            return rating / 2
        case Relevancy(similarity=similarity, refusal=refusal):
            return 0.0 if refusal else min(max(float(similarity), 0.0), 1.0)


def of_empty_retrieval(metric: str, trace: Trace) -> Evidence | None:
    """A retrieval that found nothing scores 0, and no judge need be asked."""
    if trace.retrieved_contexts != []:
        return None
    if metric == "context_recall":
        expected = [trace.reference] if trace.reference else trace.reference_contexts or []
        return Claims(claims=[Claim(text=text, supported=False) for text in expected])
    empty: dict[str, Evidence] = {
        "context_precision": ContextVerdicts(contexts=[]),
        "context_relevance": ContextRating(rating=0),
    }
    return empty.get(metric)


def of_replies(replies: Sequence[BaseModel], score: float) -> Evidence | dict[str, Any]:
    """Replies in a pattern that is known here take the form that the page can show."""
    match replies:
        case [shapes.Statements(), shapes.StatementVerdicts(statements=verdicts)]:
            return Claims(claims=[_claim(each, each.verdict) for each in verdicts])
        case [shapes.Attributions(classifications=attributions)]:
            return Claims(claims=[_claim(each, each.attributed) for each in attributions])
        case [shapes.Rated(rating=first), shapes.Rated(rating=second)]:
            return {"rating": first, "strength": None, "second_rating": second}
        case [shapes.GoalAndOutcome() as aim, shapes.OutcomeVerdict(verdict=met, reason=reason)]:
            found = {"goal": aim.user_goal, "outcome": aim.end_state}
            return {"met": met == "1", "reason": reason, **found}
    if useful := _all_of(shapes.Usefulness, replies):
        verdicts_of_contexts = [
            ContextVerdict(useful=bool(each.verdict), reason=each.reason) for each in useful
        ]
        return ContextVerdicts(contexts=verdicts_of_contexts)
    if fitting := _all_of(shapes.FittingQuestion, replies):
        questions = [each.question for each in fitting if each.question]
        refusal = all(each.noncommittal for each in fitting)
        return Relevancy(similarity=score, refusal=refusal, questions=questions)
    if len(reasoned := _all_of(shapes.ReasonedVerdict, replies)) == 1:
        return {"met": bool(reasoned[0].verdict), "reason": reasoned[0].reason}
    return {"replies": [reply.model_dump(mode="json") for reply in replies]} if replies else {}


def matched_contexts(metric: str, trace: Trace) -> Evidence:
    """The verdicts of Ragas's NonLLM precision and recall, which keep none of their own."""
    retrieved, expected = trace.retrieved_contexts or [], trace.reference_contexts or []
    if metric == "context_precision":
        best = [max(_similarities(context, expected)) for context in retrieved]
        return ContextVerdicts(
            contexts=[ContextVerdict(useful=each >= _MATCH, strength=each) for each in best]
        )
    return Claims(claims=[_was_retrieved(context, retrieved) for context in expected])


def found_no_claims(replies: Sequence[BaseModel]) -> bool:
    """Ragas then gives NaN, 0 or 1, depending on the metric."""
    empty = shapes.Statements(statements=[]), shapes.Attributions(classifications=[])
    return any(reply in empty for reply in replies)


def with_passages(evidence: Claims, contexts: list[str]) -> Claims:
    """Each claim with its nearest passage: in the context that the judge named, if it named one."""
    claims = list(evidence.claims)
    for named in {claim.context for claim in claims}:
        indices = [index for index, claim in enumerate(evidence.claims) if claim.context == named]
        searched = contexts if named is None else [contexts[named]]
        nearest = nearest_passages([claims[index].text for index in indices], searched)
        for index, found in zip(indices, nearest, strict=True):
            if found:
                context = found[0] if named is None else named
                claims[index] = replace(claims[index], context=context, passage=found[1])
    return Claims(claims=claims)


def judgement_of(job: Job, score: float, evidence: Evidence | Skip | dict[str, Any]) -> Judgement:
    if isinstance(evidence, Skip):
        return job.judgement(status="skipped", reason=evidence.reason, applies=evidence.applies)
    if math.isnan(score):
        return job.judgement(status="failed", reason="The metric gave no score.")
    # The same shape as dataclasses.asdict gives, in a tenth of the time.
    plain = orjson.loads(orjson.dumps(evidence, option=orjson.OPT_SERIALIZE_NUMPY))
    return job.judgement(status="scored", score=round(score, DECIMALS), evidence=plain or None)


def _claim(found: shapes.StatementVerdict | shapes.Attribution, verdict: int) -> Claim:
    return Claim(text=found.statement, supported=bool(verdict), reason=found.reason)


def _all_of(shape: type[BaseModel], replies: Sequence[BaseModel]) -> list[Any]:
    return list(replies) if all(isinstance(reply, shape) for reply in replies) else []


def _was_retrieved(context: str, retrieved: list[str]) -> Claim:
    similarities = _similarities(context, retrieved)
    best = max(similarities)
    index = similarities.index(best)
    return Claim(
        text=context, supported=best > _MATCH, context=index, passage=retrieved[index], support=best
    )


def _similarities(text: str, others: list[str]) -> list[float]:
    return [Levenshtein.normalized_similarity(text, other) for other in others]
