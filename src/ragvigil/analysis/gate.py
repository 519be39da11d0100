"""`--fail-on-breach`: plain figures against their lines, over all that the source holds now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ragvigil.analysis.rules import MAJORITY, Rule, flagged_above, rules_of
from ragvigil.analysis.scores import Scores
from ragvigil.errors import RunError, UsageError
from ragvigil.judgement import LACKS_FIELD
from ragvigil.metrics import plan
from ragvigil.settings import Settings
from ragvigil.statistics import Mean
from ragvigil.store import lookups
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace

LEAST_COVERAGE = 0.8
MOST_FLAGGED = 0.4
"""Under a half, because a judge misses some unfaithful answers and a gate has no baseline."""

_COLUMNS = ["trace_key", "metric", "variant", "judge", "score", "reason", "applies"]

Published = dict[str, dict[str, Any]]
"""A trace's rows in `judgements`, by metric."""


class NoEvidence(RunError):
    """The gate has too few scores to pass. The monitor itself works, so no alert is sent."""


def check_gate(settings: Settings) -> None:
    if not _gated_rules(settings):
        raise UsageError("The gate has no line to test. Add a rule with `below` or `above`.")


def find_breaches(
    batches: Iterable[Sequence[Trace]], tables: Tables, settings: Settings
) -> list[str]:
    """One sentence for each breach. Raises when there is too little evidence to pass."""
    gate, scores = _Gate(settings), Scores(tables, settings)
    for traces in batches:
        published: dict[str, Published] = defaultdict(dict)
        for rows in scores.judgements(_COLUMNS, lookups.rows_of(traces)):
            for row in rows.to_pylist():
                published[row["trace_key"]][row["metric"]] = row
        for trace in traces:
            gate.add(trace, published[trace.key])
    gate.check_coverage()
    return list(gate.breaches())


def _gated_rules(settings: Settings) -> list[Rule]:
    rules = [rule for rule in rules_of(settings) if rule.metric in settings.selected_metrics]
    if settings.alerts.rules is None:
        usual, stricter = (flagged_above(share, settings) for share in (MAJORITY, MOST_FLAGGED))
        rules = [stricter if rule == usual else rule for rule in rules]
    return [rule for rule in rules if rule.has_fixed_line]


class _Gate:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rules = _gated_rules(settings)
        self._applies: Counter[str] = Counter()
        self._scored: Counter[str] = Counter()
        self._means: dict[tuple[Rule, str, str, str | None], Mean] = defaultdict(Mean)

    def add(self, trace: Trace, published: Published) -> None:
        planned = {job.metric for job in plan(trace, self._settings).jobs}
        for metric in self._settings.selected_metrics:
            row, applies = published.get(metric), metric in planned
            # A skip for a missing field is not final: a golden set may have supplied it since.
            if row and not (row["reason"] or "").startswith(LACKS_FIELD):
                applies = row["applies"]
            self._applies[metric] += applies
            self._scored[metric] += bool(row and row["score"] is not None)
        for rule in self._rules:
            row = published.get(rule.metric)
            # A plain mean over each small segment would fail at random, so only a rule that is
            # about one segment alone is gated by segment.
            value = trace.segments.get(rule.segment) if rule.segment else None
            if row and row["score"] is not None and (value is not None or not rule.segment):
                quality = float(rule.quality(np.array(row["score"])))
                self._means[rule, row["variant"], row["judge"], value].add(quality)

    def check_coverage(self) -> None:
        chosen_by_user = self._settings.alerts.rules is not None or self._settings.metrics
        for metric in dict.fromkeys(rule.metric for rule in self._rules):
            scored, applies = self._scored[metric], self._applies[metric]
            if scored < LEAST_COVERAGE * applies or (chosen_by_user and not scored):
                raise NoEvidence(
                    f"The gate cannot pass: {metric} has scores for {scored:,} of the {applies:,} "
                    f"traces that it applies to, and needs some, and {LEAST_COVERAGE:.0%}. The "
                    "`judgements` table says why, and `ragvigil rescore` tries them again."
                )
        if not self._means:
            raise NoEvidence("The gate cannot pass: there are no scores. Try `ragvigil inspect`.")

    def breaches(self) -> Iterator[str]:
        for (rule, variant, _, value), mean in self._means.items():
            found, line = rule.shown(mean.value), rule.amount or 0
            if found < line if rule.kind == "below" else found > line:
                where = f" where {rule.segment} is {value!r}" if rule.segment else ""
                subject = f"the {rule.statistic.replace('_', ' ')} of {rule.metric} ({variant})"
                figures = f"{found:.3f}", f"{line:g}"
                if rule.statistic == "flagged":
                    subject, figures = (
                        "the share of flagged answers",
                        (f"{found:.1%}", f"{line:.0%}"),
                    )
                yield (
                    f"Breach: {subject}{where} is {figures[0]} on {mean.count:,} traces, "
                    f"{rule.kind} {figures[1]}."
                )
