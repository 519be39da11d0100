"""The evidence for each metric, found for many traces at once."""

from collections.abc import Sequence

from ragvigil.judges.evidence import Claims, Evidence, Relevancy, Skip
from ragvigil.judges.local import relevancy, retrieval, support
from ragvigil.judges.local.checks import checks_of
from ragvigil.judges.local.language import foreign_language
from ragvigil.judges.local.questions import question_of
from ragvigil.judges.local.retrieval import Retrieval
from ragvigil.judges.local.statements import read_answer
from ragvigil.trace import Trace

Findings = Sequence[Evidence | Skip]

_TRACES_AT_ONCE = 128
"""Enough to keep the cores busy, and few enough to bound the memory."""


class Examiner:
    def __init__(self, models_dir: str | None, claim_threshold: float) -> None:
        self._models_dir = models_dir
        self._threshold = claim_threshold

    def examine(self, metric: str, traces: Sequence[Trace]) -> Findings:
        find = {
            "faithfulness": self._faithfulness,
            "context_recall": self._context_recall,
            "context_precision": self._context_precision,
            "context_relevance": self._context_relevance,
            "answer_relevancy": self._answer_relevancy,
        }[metric]
        skips = [_language_skip(trace, metric) for trace in traces]
        known = [trace for trace, skip in zip(traces, skips, strict=True) if skip is None]
        findings = (
            finding
            for start in range(0, len(known), _TRACES_AT_ONCE)
            for finding in find(known[start : start + _TRACES_AT_ONCE])
        )
        return [skip or next(findings) for skip in skips]

    def _faithfulness(self, traces: Sequence[Trace]) -> Findings:
        return self._claims(traces, [trace.response for trace in traces], "answer")

    def _context_recall(self, traces: Sequence[Trace]) -> Findings:
        return self._claims(traces, [trace.reference or "" for trace in traces], "reference")

    def _claims(self, traces: Sequence[Trace], texts: list[str], noun: str) -> Findings:
        answers = [
            checks_of(text, question_of(trace).in_full, trace.retrieved_contexts or [])
            for trace, text in zip(traces, texts, strict=True)
        ]
        readings = support.read(answers, self._models_dir)
        return [
            Claims(claims=support.claims(checks, read, self._threshold))
            if checks
            else _no_claims(text, noun)
            for text, checks, read in zip(texts, answers, readings, strict=True)
        ]

    def _context_precision(self, traces: Sequence[Trace]) -> Findings:
        return retrieval.verdicts([_retrieval(trace) for trace in traces], self._models_dir)

    def _context_relevance(self, traces: Sequence[Trace]) -> Findings:
        return retrieval.ratings([_retrieval(trace) for trace in traces], self._models_dir)

    def _answer_relevancy(self, traces: Sequence[Trace]) -> Findings:
        answers = [read_answer(trace.response, "") for trace in traces]
        exchanges = [
            relevancy.exchange(question_of(trace), trace.response, answer)
            for trace, answer in zip(traces, answers, strict=True)
            if not answer.is_refusal
        ]
        found = iter(relevancy.similarities(exchanges, self._models_dir))
        return [
            Relevancy(similarity=0.0 if each.is_refusal else next(found), refusal=each.is_refusal)
            for each in answers
        ]


def _retrieval(trace: Trace) -> Retrieval:
    answer = trace.reference or trace.response
    return Retrieval(question_of(trace), trace.retrieved_contexts or [], answer)


def _no_claims(text: str, noun: str) -> Skip:
    if read_answer(text, "").is_refusal:
        return Skip(reason=f"The {noun} is a refusal, which makes no claims.")
    return Skip(reason=f"The {noun} makes no claims.")


def _language_skip(trace: Trace, metric: str) -> Skip | None:
    """Only the texts that the metric reads count. One English context is enough to go on."""
    reads_reference = metric in ("context_recall", "context_precision") and trace.reference
    answer = trace.reference if reads_reference else trace.response
    texts = {
        "question": [trace.user_input],
        "reference" if reads_reference else "answer": [answer or ""],
        "retrieved text": [text for text in trace.retrieved_contexts or [] if text.strip()],
    }
    if metric == "answer_relevancy":
        del texts["retrieved text"]
    elif metric == "context_relevance":
        del texts["answer"]
    elif metric != "context_precision":
        del texts["question"]
    for name, parts in texts.items():
        if parts and all(map(foreign_language, parts)):
            language = foreign_language(parts[0])
            reason = f"The local judge knows only English, and the {name} is not ({language})."
            return Skip(reason=reason, applies=True)
    return None
