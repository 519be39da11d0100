"""The names of variants and judges. Scores are pooled only where both names are equal."""

from functools import cache
from importlib.metadata import version
from typing import Literal

from ragvigil.judges import local
from ragvigil.judges.llm import REVISION
from ragvigil.settings.judge import LOCAL, RAG_METRICS, ScoringSettings
from ragvigil.trace import Trace, digest

Method = Literal["local", "ragas", "compact", "matching"]

MATCHING_JUDGE = "string-matching"


def method_of(metric: str, settings: ScoringSettings) -> Method:
    if settings.judge.model_for(metric) == LOCAL:
        return "local"
    return settings.judge.prompts if metric in RAG_METRICS else "ragas"


def variant_name(metric: str, method: Method, trace: Trace) -> str:
    """Ragas's name for the metric, and a suffix where the judge departs from its recipe."""
    match metric, method:
        case "context_precision", "matching":
            return "non_llm_context_precision_with_reference"
        case "context_recall", "matching":
            return "non_llm_context_recall"
        case "context_precision", _:
            name = f"{metric}_{'with' if trace.reference else 'without'}_reference"
        case "answer_relevancy", "local":
            name = "answer_relevancy_without_questions"
        case "context_relevance", "local":
            name = "context_relevance_one_rating"
        case "goal_accuracy", _:
            name = "agent_goal_accuracy_without_reference"
        case _:
            name = metric
    return f"{name}_compact" if method == "compact" else name


def judge_name(metric: str, settings: ScoringSettings) -> str:
    """Changes with all that can change a score. The server's address is no part of it."""
    judge = settings.judge
    method = method_of(metric, settings)
    if method == "local":
        return _local_name(judge.models_dir, judge.claim_threshold)

    prompts = f"ragas-{_ragas_version()}" if method == "ragas" else "compact"
    parts = [judge.model_for(metric), f"{prompts}-r{REVISION}"]
    if metric == "answer_relevancy":
        is_local = judge.embedding_model == LOCAL
        parts.append(local.EMBEDDING_MODEL if is_local else judge.embedding_model)
    criterion = settings.criteria.get(metric) or settings.conversation_criteria.get(metric)
    if criterion or judge.parameters:
        parts.append(digest(criterion, sorted(judge.parameters.items()))[:8])
    return "+".join(parts)


@cache
def _local_name(models_dir: str | None, claim_threshold: float | None) -> str:
    return local.LocalJudge(models_dir, claim_threshold).name


@cache
def _ragas_version() -> str:
    return version("ragas")
