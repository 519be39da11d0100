"""Choose, for one trace, the metrics that its fields allow."""

from dataclasses import dataclass, replace

from ragvigil.judgement import Judgement
from ragvigil.metrics.naming import MATCHING_JUDGE, Method, judge_name, method_of, variant_name
from ragvigil.settings.judge import RAG_METRICS, ScoringSettings
from ragvigil.trace import Trace

LACKS_FIELD = "The trace has no"
_END_OF_CONVERSATION = "list of messages that ends with this turn"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Job:
    """One metric to score on one trace."""

    trace: Trace
    metric: str
    variant: str
    judge: str
    method: Method

    @property
    def needs_llm(self) -> bool:
        return self.method in ("ragas", "compact")


def plan(trace: Trace, settings: ScoringSettings) -> list[Job | Judgement]:
    """For each selected metric, a job, or a skip whose reason names the missing field."""
    trace = _without_blanks(trace)
    return [_plan_metric(trace, metric, settings) for metric in settings.selected_metrics]


def _missing_field(trace: Trace, metric: str, settings: ScoringSettings) -> str | None:
    """What the metric needs and the trace lacks."""
    if metric == "goal_accuracy" or metric in settings.conversation_criteria:
        return None if trace.ends_conversation else _END_OF_CONVERSATION
    if metric == "answer_relevancy" or metric not in RAG_METRICS:
        return None
    if trace.retrieved_contexts is None:
        return "retrieved_contexts"
    if metric == "context_recall":
        trace = _without_blanks(trace)
        return None if trace.reference or trace.reference_contexts else "reference"
    return None


def _plan_metric(trace: Trace, metric: str, settings: ScoringSettings) -> Job | Judgement:
    matches_contexts = trace.reference_contexts and not trace.reference
    method: Method
    if matches_contexts and metric in ("context_precision", "context_recall"):
        method, judge = "matching", MATCHING_JUDGE
    else:
        method, judge = method_of(metric, settings), judge_name(metric, settings)
    variant = variant_name(metric, method, trace)

    if field := _missing_field(trace, metric, settings):
        return Judgement(
            metric=metric,
            variant=variant,
            judge=judge,
            status="skipped",
            reason=f"{LACKS_FIELD} {field}.",
            applies=False,
        )
    return Job(trace=trace, metric=metric, variant=variant, judge=judge, method=method)


def _without_blanks(trace: Trace) -> Trace:
    """A blank reference is no reference, and a retrieval of blanks found nothing."""
    if trace.reference is not None and not trace.reference.strip():
        trace = replace(trace, reference=None)
    if trace.reference_contexts and not all(map(str.strip, trace.reference_contexts)):
        trace = replace(trace, reference_contexts=list(filter(str.strip, trace.reference_contexts)))
    if trace.retrieved_contexts and not any(map(str.strip, trace.retrieved_contexts)):
        trace = replace(trace, retrieved_contexts=[])
    return trace
