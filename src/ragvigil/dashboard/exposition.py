"""The metrics that Prometheus scrapes, in its text format."""

from collections.abc import Iterable
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest

from ragvigil.dashboard.gauges import Sample

_HELP = {
    "score_mean": "Mean score in the 24 hours up to the newest score.",
    "score_lower": "Lower end of the 95% interval of ragvigil_score_mean.",
    "score_upper": "Upper end of the 95% interval of ragvigil_score_mean.",
    "score_traces": "Traces behind ragvigil_score_mean.",
    "score_pass_ratio": "Share of those traces at or above score_threshold.",
    "score_line": "The line that a rule sets for a mean or a pass rate.",
    "scores_total": "Scores published.",
    "score_points_total": "Sum of the scores published.",
    "unscored_total": "Metrics of published traces that were skipped or failed.",
    "alert_state": "1 for the present state of each alert, 0 for its other states.",
    "traces_total": "Records, by what became of them.",
    "pending_traces": "Traces that wait for spans or for the judge.",
    "runs_total": "Finished runs.",
    "judge_requests_total": "Requests sent to an LLM judge.",
    "judge_tokens_total": "Tokens of an LLM judge.",
    "judge_cost_total": "Cost of an LLM judge, at the prices in the settings.",
    "last_success_timestamp_seconds": "When the last good run finished; 0 before the first.",
    "overdue_timestamp_seconds": "When the monitor counts as dead unless a run succeeds first.",
    "newest_trace_timestamp_seconds": "Time of the newest published trace.",
}
_BEFORE_FIRST_RUN: list[Sample] = [("last_success_timestamp_seconds", {}, 0)]


@dataclass(frozen=True)
class _Collected:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def exposition(samples: list[Sample]) -> bytes:
    families = {name: _family(name) for name in _HELP}
    for name, labels, value in samples or _BEFORE_FIRST_RUN:
        if name in families:  # A run by another version may have written others.
            families[name].add_sample(f"ragvigil_{name}", labels, value)
    return generate_latest(_Collected(families.values()))


def _family(name: str) -> Metric:
    kind = "counter" if name.endswith("_total") else "gauge"
    return Metric(f"ragvigil_{name.removesuffix('_total')}", _HELP[name], kind)
