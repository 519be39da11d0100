"""The evidence for each metric, found for many traces at once."""

from collections.abc import Sequence

from ragvigil.judges.evidence import (
    Claims,
    ContextRating,
    ContextVerdict,
    ContextVerdicts,
    Evidence,
    Relevancy,
    Skip,
)
from ragvigil.judges.local import support
from ragvigil.judges.local.checks import make_check
from ragvigil.judges.local.encoder import load
from ragvigil.judges.local.heads import fitted_head, probability
from ragvigil.judges.local.language import foreign_language
from ragvigil.judges.local.models import RANKER, SUPPORT
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.questions import readings_of
from ragvigil.judges.local.ranking import rank
from ragvigil.judges.local.relevancy import Exchange, relevancy_features
from ragvigil.judges.local.statements import read_answer
from ragvigil.trace import Trace

Findings = Sequence[Evidence | Skip]


class Examiner:
    def __init__(self, models_dir: str | None, claim_threshold: float) -> None:
        self._models_dir = models_dir
        self._threshold = claim_threshold

    def examine(self, metric: str, traces: Sequence[Trace]) -> Findings:
        skips = [_language_skip(trace) for trace in traces]
        findings = iter(getattr(self, metric)([t for t, s in zip(traces, skips) if not s]))
        return [skip or next(findings) for skip in skips]

    def faithfulness(self, traces: Sequence[Trace]) -> Findings:
        return self._claims(traces, [trace.response for trace in traces], "answer")

    def context_recall(self, traces: Sequence[Trace]) -> Findings:
        return self._claims(traces, [trace.reference or "" for trace in traces], "reference")

    def _claims(self, traces: Sequence[Trace], texts: list[str], noun: str) -> Findings:
        answers = []
        for trace, text in zip(traces, texts, strict=True):
            question, contexts = readings_of(trace)[-1], Contexts(trace.retrieved_contexts or [])
            statements = read_answer(text, question).statements
            answers.append([make_check(each, contexts, question) for each in statements])
        readings = support.read(answers, load(SUPPORT, self._models_dir))
        return [
            Claims(claims=support.claims(checks, read, self._threshold))
            if checks
            else Skip(reason=f"the {noun} makes no claims")
            for checks, read in zip(answers, readings, strict=True)
        ]

    def answer_relevancy(self, traces: Sequence[Trace]) -> Findings:
        exchanges = [Exchange(readings_of(trace), trace.response) for trace in traces]
        rows = relevancy_features(exchanges, load(RANKER, self._models_dir))
        return [
            Relevancy(
                similarity=probability(max(map(fitted_head("relevancy").logit, row))),
                refusal=read_answer(trace.response, "").is_refusal,
            )
            for trace, row in zip(traces, rows, strict=True)
        ]

    def _ranked(self, traces: Sequence[Trace]) -> list[list[float]]:
        pairs = [(readings_of(t)[-1], c) for t in traces for c in t.retrieved_contexts or []]
        logits = iter(rank(pairs, load(RANKER, self._models_dir)))
        return [[next(logits) for _ in trace.retrieved_contexts or []] for trace in traces]

    def context_precision(self, traces: Sequence[Trace]) -> Findings:
        return [
            ContextVerdicts(
                contexts=[ContextVerdict(useful=x > 0, strength=probability(x)) for x in logits]
            )
            for logits in self._ranked(traces)
        ]

    def context_relevance(self, traces: Sequence[Trace]) -> Findings:
        best = [max(logits, default=-20) for logits in self._ranked(traces)]
        return [
            ContextRating(rating=2 if x > 4 else 1 if x > 0 else 0, strength=probability(x))
            for x in best
        ]


def _language_skip(trace: Trace) -> Skip | None:
    language = foreign_language(f"{trace.response} {trace.user_input}")
    if language is None:
        return None
    reason = f"the local judge knows only English, and this is in another language ({language})"
    return Skip(reason=reason, applies=True)
