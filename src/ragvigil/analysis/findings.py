"""A judgement in a sentence or two, for the terminal, the page and tracing tools."""

from math import inf
from typing import Any

from ragvigil.judgement import Judgement
from ragvigil.settings import Settings

_SHOWN = ("claims", "contexts", "similarity", "refusal", "rating", "strength", "met", "reason")
_RATINGS = {
    0: "The contexts are not about the question.",
    1: "The contexts are about the question, and do not fully answer it.",
    2: "The contexts answer the question.",
}


def finding(judgement: Judgement, settings: Settings) -> str:
    """What the judge found, or why it gave no score. A judge's own reason may quote the trace."""
    if judgement.score is None:
        return judgement.reason or ""
    evidence = judgement.evidence or {}
    match evidence:
        case {"claims": [_, *_] as claims}:
            return _of_claims(claims, judgement.metric)
        case {"contexts": list(verdicts)}:
            return useful_contexts(verdicts)
        case {"refusal": True}:
            return "The answer is a refusal."
        case {"similarity": _} if settings.passes(judgement.metric, judgement.score):
            return "The answer addresses the question."
        case {"similarity": _} if judgement.score >= settings.threshold(judgement.metric) / 2:
            return "The answer addresses the question only in part."
        case {"similarity": _}:
            return "The answer is about something other than the question."
        case {"rating": int(rating)} if judgement.metric == "context_relevance":
            return _RATINGS[rating]
        case {"met": met}:
            return f"{'Met' if met else 'Not met'}. {evidence.get('reason') or ''}".strip()
    return str(evidence.get("reason") or "")


def unsupported_claims(judgement: Judgement) -> list[dict[str, Any]]:
    claims = (judgement.evidence or {}).get("claims") or []
    return [claim for claim in claims if not claim["supported"]]


def other_evidence(judgement: Judgement) -> dict[str, str]:
    """As text, whatever the finding, the claims and the verdicts on contexts do not tell."""
    return {
        name: _as_yaml(value) if isinstance(value, list | dict) else str(value)
        for name, value in (judgement.evidence or {}).items()
        if value and name not in _SHOWN
    }


def judged_field(metric: str) -> str:
    """The text that a metric's claims are taken from."""
    return "reference" if metric == "context_recall" else "response"


def _as_yaml(value: object) -> str:
    import yaml

    return str(yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=inf)).rstrip()


def _of_claims(claims: list[dict[str, Any]], metric: str) -> str:
    unsupported = sum(not claim["supported"] for claim in claims)
    text = "reference" if judged_field(metric) == "reference" else "answer"
    if not unsupported:
        return f"The contexts support every claim of the {text}."
    if len(claims) == 1:
        return f"The {text}'s one claim is unsupported."
    verb = "is" if unsupported == 1 else "are"
    return f"{unsupported} of the {text}'s {len(claims)} claims {verb} unsupported."


def useful_contexts(verdicts: list[dict[str, Any]]) -> str:
    useful = [str(rank) for rank, verdict in enumerate(verdicts, 1) if verdict["useful"]]
    if not verdicts:
        return "The retrieval returned nothing."
    if not useful:
        return "No context is useful."
    if len(useful) == len(verdicts):
        return "Every context is useful."
    if len(useful) == 1:
        return f"Only context {useful[0]} of {len(verdicts)} is useful."
    return f"Contexts {', '.join(useful[:-1])} and {useful[-1]} of {len(verdicts)} are useful."
