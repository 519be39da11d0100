"""The metrics that Prometheus scrapes, in its text format."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from prometheus_client import Metric, generate_latest

from ragvigil.analysis.health import HealthStatus
from ragvigil.dashboard.gauges import HEALTH_FROM, Sample

_HELP = {
    "flagged_ratio": "Share of the latest 24 hours' answers that have an unsupported claim.",
    "flagged_lower": "Lower end of the 95% interval of ragvigil_flagged_ratio.",
    "flagged_upper": "Upper end of the 95% interval of ragvigil_flagged_ratio.",
    "flagged_total": "Answers published with an unsupported claim.",
    "health": "1 for the dashboard's present health status, 0 for the others.",
    "incidents": "Open incidents. One incident may raise many alerts.",
    "score_mean": "Mean score in the latest 24 hours of traces, on the metric's own scale.",
    "score_lower": "Lower end of the 95% interval of ragvigil_score_mean.",
    "score_upper": "Upper end of the 95% interval of ragvigil_score_mean.",
    "score_quality": "ragvigil_score_mean, from 0 for the worst possible to 1 for the best.",
    "score_traces": "Traces behind ragvigil_score_mean.",
    "score_pass_ratio": "Share of those traces that meet the metric's threshold.",
    "score_line": "The line that a rule sets for a mean, a pass rate or the flagged share.",
    "scores_total": "Scores published.",
    "score_points_total": "Sum of the scores published.",
    "unscored_total": "Metrics of published traces that were skipped or failed.",
    "alert_state": "1 for the present state of each alert, 0 for its other states.",
    "traces_total": "Records, by what became of them.",
    "pending_traces": "Traces that wait for spans or for the judge.",
    "unread_objects": "Objects that the last run did not get to.",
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
    for name, labels, value in [*(samples or _BEFORE_FIRST_RUN), *_health_now(samples)]:
        if name in families:  # A run by another version may have written others.
            families[name].add_sample(f"ragvigil_{name}", labels, value)
    return generate_latest(_Collected(families.values()))


def _health_now(samples: list[Sample]) -> list[Sample]:
    """Chosen at the scrape, so that a monitor whose runs have stopped does not stay healthy."""
    begun = [
        labels["status"]
        for name, labels, starts in samples
        if name == HEALTH_FROM and starts <= time.time()
    ]
    present = begun[-1] if begun else "unknown"
    return [
        ("health", {"status": status}, int(status == present)) for status in get_args(HealthStatus)
    ]


def _family(name: str) -> Metric:
    kind = "counter" if name.endswith("_total") else "gauge"
    return Metric(f"ragvigil_{name.removesuffix('_total')}", _HELP[name], kind)
