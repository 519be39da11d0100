"""Scoring records that the caller holds: no Prefect, no tables and no quarantine."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ragvigil.errors import RunError, UsageError
from ragvigil.judgement import Judgement, Pending
from ragvigil.metrics import Scorer, plan
from ragvigil.metrics.isolation import score_confined
from ragvigil.progress import Progress
from ragvigil.settings import Settings
from ragvigil.settings.judge import ScoringSettings
from ragvigil.settings.places import output_of
from ragvigil.sources import GoldenSet, read_records
from ragvigil.statistics import Means
from ragvigil.trace import SAMPLE_FIELDS, Ignored, Rejected, Trace
from ragvigil.validation import first_problem

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 500


class BadRecord(UsageError):
    def __init__(self, position: int | None, problem: str = "") -> None:
        super().__init__(f"Record {position}: {problem}" if position else problem)
        self.problem = problem


class RecordScorer(Scorer):
    """A scorer that also reads records as traces."""

    def __init__(self, settings: Settings, llm: Any = None) -> None:
        super().__init__(settings, llm=llm)
        self._reading = settings
        self._golden = GoldenSet.named_in(settings)

    def traces_of(self, records: Iterable[Mapping[str, Any]]) -> list[Trace]:
        """A trace for each record, or for each answered turn. A bad record is an error."""
        items = read_records(records, self._reading, now=datetime.now(UTC))
        traces = [self._checked(item) for item in items]
        if self.settings.metrics:
            for last_turn in {trace.position: trace for trace in traces}.values():
                self._check_named_metrics(last_turn)
        return traces

    def last_turn_of(self, record: Mapping[str, Any]) -> Trace:
        traces = self.traces_of([record])
        if not traces:
            raise BadRecord(None, "The record is empty. Give it a question and an answer.")
        return traces[-1]

    def _checked(self, item: object) -> Trace:
        if isinstance(item, Rejected):
            raise BadRecord(item.position, item.reason)
        if isinstance(item, Ignored):
            raise BadRecord(None, f"There is nothing to score: {item.reason}")
        if not isinstance(item, Trace):
            raise BadRecord(None, "These are spans. `ragvigil inspect --jsonl` makes them records.")
        if problem := first_problem(item):
            raise BadRecord(item.position, problem)
        return self._golden.apply(item) if self._golden else item

    def _check_named_metrics(self, trace: Trace) -> None:
        named = self.settings.metrics or ()
        criteria = self.settings.criteria | self.settings.conversation_criteria
        for skip in plan(trace, self.settings).skips:
            if skip.metric in named or skip.metric not in criteria:
                raise BadRecord(
                    trace.position,
                    f"{skip.metric} cannot be scored: {(skip.reason or '').rstrip('.')}. "
                    "Supply that, or leave the metric out.",
                )


def place_for_replies(settings: Settings) -> str | None:
    """Where the settings name a place, replies are shared with runs, and so is the day's cap."""
    return output_of(settings) if settings.output or settings.source else None


def judge_all(
    scorer: Scorer, traces: Sequence[Trace], show_progress: bool = True
) -> list[list[Judgement]]:
    """An outage or a spent budget is an error. A trace's own fault leaves its metric failed."""
    judgements = []
    with Progress() as progress:
        score = partial(scorer.score, on_progress=progress.advance)
        if show_progress:
            progress.expect(len(traces))
        for start in range(0, len(traces), _BATCH):
            plans = [plan(trace, scorer.settings) for trace in traces[start : start + _BATCH]]
            for result in score_confined(plans, score, scorer.settings):
                if isinstance(result, Pending) and result.cause != "fault":
                    raise RunError(result.reason)
                judgements.append(result.judgements if isinstance(result, Pending) else result)
    return judgements


def ragas_scores(judgements: Sequence[Judgement], settings: ScoringSettings) -> dict[str, Any]:
    scores = {judgement.metric: judgement.score for judgement in judgements}
    return scores | {"passed": settings.passed(judgements)}


class Evaluation:
    """The result of `ragvigil.evaluate`. It prints as its means."""

    def __init__(
        self,
        data: "pd.DataFrame | list[Mapping[str, Any]]",
        traces: list[Trace],
        judgements: list[list[Judgement]],
        settings: ScoringSettings,
    ) -> None:
        self.judgements = judgements
        """For each sample: each metric's score or reason, with the evidence."""
        self.scores = [ragas_scores(of_trace, settings) for of_trace in judgements]
        self._data = data
        self._traces = traces
        self._means = Means()
        self._means.add((one for of_trace in judgements for one in of_trace), settings.scale)

    @property
    def means(self) -> list[dict[str, Any]]:
        """The mean, interval and count of each metric, variant and judge."""
        return self._means.scored()

    def __getitem__(self, metric: str) -> list[float | None]:
        return [scores[metric] for scores in self.scores]

    def to_pandas(self) -> "pd.DataFrame":
        """The rows that were given, with their index and columns, and the scores beside them.

        A conversation has a row for each answered turn, all under the conversation's index.
        """
        import pandas as pd

        frame = pd.DataFrame(self._data).iloc[[trace.position - 1 for trace in self._traces]].copy()
        conversations = {trace.position for trace in self._traces if trace.ends_conversation}
        for name in ("trace_id", *SAMPLE_FIELDS):
            values = [getattr(trace, name) for trace in self._traces]
            if name not in frame:
                frame[name] = pd.Series(values).array
            elif conversations:
                cells = zip(self._traces, values, frame[name], strict=True)
                values = [new if t.position in conversations else given for t, new, given in cells]
                frame[name] = pd.Series(values).array
        for name in self.scores[0] if self.scores else ():
            frame[name] = pd.Series(self[name], dtype=None if name == "passed" else float).array
        return frame

    def __repr__(self) -> str:
        lines = [
            f"{row['metric']}: {row['mean']:.4f} ({row['variant']}, n={row['count']})"
            for row in self.means
        ]
        lines += [
            f"{row['metric']}: {row['count']} {row['status']}. {row['reason']}"
            for row in self._means.unscored()
        ]
        return "\n".join(lines) or "No samples."
