"""`--fail-on-breach`: plain means against their lines, over all that the source holds now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ragvigil.analysis.rules import Line, lines
from ragvigil.errors import RunError, UsageError
from ragvigil.judgement import DECIMALS, Judgement
from ragvigil.metrics import LACKS_FIELD, plan
from ragvigil.settings import Settings
from ragvigil.statistics import Mean
from ragvigil.store import lookups
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace

LEAST_COVERAGE = 0.8

_COLUMNS = ["trace_key", "metric", "variant", "judge", "score", "reason", "applies"]

Published = dict[str, dict[str, Any]]
"""A trace's rows in `judgements`, by metric."""


class NoEvidence(RunError):
    """The gate's verdict when it cannot tell. The monitor itself is well, so it is no alert."""


def check_gate(settings: Settings) -> None:
    if not lines(settings):
        raise UsageError("The gate has no line to test. Add a rule with `below`.")


def find_breaches(
    batches: Iterable[Sequence[Trace]], tables: Tables, settings: Settings
) -> list[str]:
    """One sentence for each breach. Raises when there is too little evidence to pass."""
    gate = _Gate(settings)
    for traces in batches:
        published: dict[str, Published] = defaultdict(dict)
        for rows in tables.scan("judgements", _COLUMNS, lookups.rows_of(traces)):
            for row in rows.to_pylist():
                published[row["trace_key"]][row["metric"]] = row
        for trace in traces:
            gate.add(trace, published[trace.key])
    gate.check_coverage()
    return gate.breaches()


class _Gate:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        given = lines(settings)
        # A plain mean over each small segment would fail at random, so only a rule that is about
        # one segment alone is gated by segment.
        overall = {line.rule for line in given if line.segment is None}
        self._lines = [line for line in given if line.segment is None or line.rule not in overall]
        self._metrics = list(dict.fromkeys(line.metric for line in self._lines))
        self._applies: Counter[str] = Counter()
        self._scored: Counter[str] = Counter()
        self._means: dict[tuple[Line, str, str, str | None], Mean] = defaultdict(Mean)

    def add(self, trace: Trace, published: Published) -> None:
        for planned in plan(trace, self._settings):
            row = published.get(planned.metric)
            applies = not isinstance(planned, Judgement)
            # A golden set may since have given a field for want of which the metric was skipped.
            if row and not (row["reason"] or "").startswith(LACKS_FIELD):
                applies = row["applies"]
            self._applies[planned.metric] += applies
            self._scored[planned.metric] += bool(row and row["score"] is not None)
        for line in self._lines:
            row = published.get(line.metric)
            value = trace.segments.get(line.segment) if line.segment else None
            if row and row["score"] is not None and (value is not None or line.segment is None):
                passes = row["score"] >= self._settings.score_threshold
                mean = self._means[line, row["variant"], row["judge"], value]
                mean.add(row["score"] if line.statistic == "mean" else passes)

    def check_coverage(self) -> None:
        chosen_by_user = self._settings.alerts.rules is not None or self._settings.metrics
        for metric in self._metrics:
            scored, applies = self._scored[metric], self._applies[metric]
            if scored < LEAST_COVERAGE * applies or (chosen_by_user and not scored):
                raise NoEvidence(
                    f"The gate cannot pass: {metric} has scores for {scored:,} of the {applies:,} "
                    f"traces that it applies to, and needs some, and {LEAST_COVERAGE:.0%}. The "
                    "`judgements` table says why; a new `output` scores the past again."
                )
        if not self._means:
            raise NoEvidence("The gate cannot pass: there are no scores. Try `ragvigil inspect`.")

    def breaches(self) -> list[str]:
        return [
            f"Breach: the {line.statistic.replace('_', ' ')} of {line.metric} ({variant})"
            f"{f' where {line.segment} is {value!r}' if line.segment else ''} is {mean.value:.3f} "
            f"on {mean.count:,} traces, below {line.line:g}."
            for (line, variant, _, value), mean in self._means.items()
            if round(mean.value, DECIMALS) < line.line
        ]
