"""Choose, for one trace, the metrics that its fields allow, and name their variants and judges.

Scores are pooled only where both names are equal.
"""

from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from ragvigil.catalogue import BUILT_IN, CatalogueEntry, is_rag_metric, model_name
from ragvigil.judgement import LACKS_FIELD, Judgement
from ragvigil.judges import local
from ragvigil.judges.llm import REVISION
from ragvigil.privacy import redacted
from ragvigil.settings.judge import LOCAL, ScoringSettings
from ragvigil.trace import Trace, digest

MATCHING_JUDGE = "string-matching"
_MATCHING_VARIANTS = {
    "context_precision": "non_llm_context_precision_with_reference",
    "context_recall": "non_llm_context_recall",
}
_LOCAL_VARIANTS = {
    "answer_relevancy": "answer_relevancy_without_questions",
    "context_relevance": "context_relevance_one_rating",
}

Method = Literal["local", "matching", "compact", "ragas"]
"""How a job is scored. The first three are in this package, and the last is Ragas's own class."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Job:
    """One metric to score on one trace."""

    trace: Trace
    metric: str
    variant: str
    judge: str
    method: Method
    model: str

    def judgement(self, **outcome: Any) -> Judgement:
        return Judgement(metric=self.metric, variant=self.variant, judge=self.judge, **outcome)


@dataclass(frozen=True, slots=True)
class Plan:
    trace: Trace
    choices: tuple[Job | Judgement, ...]
    """For each selected metric, a job, or a skip whose reason names the missing field."""

    @property
    def jobs(self) -> list[Job]:
        return [choice for choice in self.choices if isinstance(choice, Job)]

    @property
    def skips(self) -> list[Judgement]:
        return [choice for choice in self.choices if isinstance(choice, Judgement)]

    @property
    def kind(self) -> Literal["reference-free", "with reference", "skipped"]:
        if not (jobs := self.jobs):
            return "skipped"
        has_reference = jobs[0].trace.reference or jobs[0].trace.reference_contexts
        return "with reference" if has_reference else "reference-free"


def plan(trace: Trace, settings: ScoringSettings) -> Plan:
    """Every judge is reached through a plan, so this is where a trace is redacted."""
    trace = redacted(trace, settings.privacy)
    tidy = _without_blanks(trace)
    return Plan(
        trace, tuple(_job_or_skip(tidy, entry, settings) for entry in settings.entries.values())
    )


def job_for(trace: Trace, entry: CatalogueEntry, model: str, settings: ScoringSettings) -> Job:
    method = _method(entry, model, settings)
    variant, judge = _variant(entry, method, trace), _judge_name(entry, model, settings)
    if _can_match_contexts(entry) and trace.reference_contexts and not trace.reference:
        method, variant, judge = "matching", _MATCHING_VARIANTS[entry.name], MATCHING_JUDGE
    return Job(
        trace=trace, metric=entry.name, variant=variant, judge=judge, method=method, model=model
    )


def fallback_model(entry: CatalogueEntry, settings: ScoringSettings) -> str | None:
    """The LLM for a trace that the local judge skips for its language."""
    is_local = _method(entry, settings.model_for(entry), settings) == "local"
    # The local embeddings are for English too, so they would give a meaningless score.
    has_embeddings = not entry.uses_embeddings or settings.judge.embedding_model != LOCAL
    return settings.judge.fallback_model if is_local and has_embeddings else None


def judges_of(metric: str, settings: ScoringSettings) -> tuple[str, ...]:
    """Every judge that may score a selected metric under these settings, the usual one first."""
    entry = settings.entries[metric]
    models = filter(None, [settings.model_for(entry), fallback_model(entry, settings)])
    names = [_judge_name(entry, model, settings) for model in models]
    return (*names, MATCHING_JUDGE) if _can_match_contexts(entry) else tuple(names)


def uses_server(entry: CatalogueEntry, model: str, settings: ScoringSettings) -> bool:
    if _method(entry, model, settings) == "local":
        return False
    return entry.uses_llm or (entry.uses_embeddings and settings.judge.embedding_model != LOCAL)


def needs_llm(settings: ScoringSettings) -> bool:
    """Whether any request may be sent, and paid for."""
    return any(
        uses_server(entry, settings.model_for(entry), settings) or fallback_model(entry, settings)
        for entry in settings.entries.values()
    )


def ragas_entry(job: Job, settings: ScoringSettings) -> CatalogueEntry:
    """The entry of the Ragas class that scores the job, which for precision is its variant's."""
    entry = settings.entries[job.metric]
    return BUILT_IN.get(job.variant, entry) if is_rag_metric(entry) else entry


def _job_or_skip(trace: Trace, entry: CatalogueEntry, settings: ScoringSettings) -> Job | Judgement:
    job = job_for(trace, entry, settings.model_for(entry), settings)
    needs = ("retrieved_contexts",) if job.method == "matching" else entry.needs
    missing = [name for name in needs if getattr(trace, name, "") is None]
    if entry.is_for_conversations and not trace.ends_conversation:
        missing.insert(0, "list of messages that ends with this turn")
    if missing:
        return job.judgement(status="skipped", reason=f"{LACKS_FIELD} {missing[0]}.", applies=False)
    return job


def _can_match_contexts(entry: CatalogueEntry) -> bool:
    return entry.name in _MATCHING_VARIANTS and is_rag_metric(entry)


def _method(entry: CatalogueEntry, model: str, settings: ScoringSettings) -> Method:
    if not is_rag_metric(entry):
        return "ragas"
    return "local" if model == LOCAL else settings.judge.prompts


def _variant(entry: CatalogueEntry, method: Method, trace: Trace) -> str:
    """Ragas's name for the metric, and a suffix where the judge departs from Ragas's steps."""
    name = entry.name
    if name == "context_precision" and is_rag_metric(entry):
        name += "_with_reference" if trace.reference else "_without_reference"
    elif entry is BUILT_IN["goal_accuracy"]:
        name = "agent_goal_accuracy_without_reference"
    if method == "local":
        return _LOCAL_VARIANTS.get(name, name)
    return f"{name}_compact" if method == "compact" else name


def _judge_name(entry: CatalogueEntry, model: str, settings: ScoringSettings) -> str:
    """Changes with all that can change a score. The server's address is no part of it."""
    judge = settings.judge
    method = _method(entry, model, settings)
    if method == "local":
        return _local_name(judge.models_dir, judge.claim_threshold)

    prompts = f"ragas-{_ragas_version()}" if method == "ragas" else "compact"
    parts = [model, f"{prompts}-r{REVISION}"] if entry.uses_llm else [prompts]
    if entry.uses_embeddings:
        ours = local.EMBEDDING_MODEL if judge.embedding_model == LOCAL else judge.embedding_model
        parts.append(ours if entry.own_embeddings is None else model_name(entry.own_embeddings))
    parameters = sorted(judge.parameters.items()) if entry.uses_llm else []
    if entry.definition or parameters:
        parts.append(digest(entry.definition, parameters)[:8])
    return "+".join(parts)


@cache
def _local_name(models_dir: str | None, claim_threshold: float | None) -> str:
    return local.LocalJudge(models_dir, claim_threshold).name


@cache
def _ragas_version() -> str:
    return version("ragas")


def _without_blanks(trace: Trace) -> Trace:
    """A blank reference is no reference, and a retrieval of blanks found nothing."""
    changes: dict[str, Any] = {}
    if trace.reference is not None and not trace.reference.strip():
        changes["reference"] = None
    if (expected := trace.reference_contexts) is not None:
        kept = list(filter(str.strip, expected)) or None
        changes |= {"reference_contexts": kept} if kept != expected else {}
    if trace.retrieved_contexts and not any(map(str.strip, trace.retrieved_contexts)):
        changes["retrieved_contexts"] = []
    return replace(trace, **changes, key_as_read=trace.key) if changes else trace
