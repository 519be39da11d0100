"""Score batches of traces, each job by its own judge."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from ragvigil.judgement import Judgement, Pending, Usage
from ragvigil.judges import local
from ragvigil.judges.llm.evidence import Finding
from ragvigil.metrics.findings import result_of
from ragvigil.metrics.plain_evidence import needs_no_judge, plain_evidence
from ragvigil.metrics.planning import Job, Plan, judges_of, needs_llm, plan
from ragvigil.settings.judge import ScoringSettings
from ragvigil.trace import Trace

if TYPE_CHECKING:
    from ragvigil.judges.llm.judge import LlmJudge

# Enough for the local judge to batch by length, and few enough for the progress bar to move.
_LOCAL_TRACES = 48


class Scorer:
    """Lives for one run, with one limiter and one budget. With no `output`, nothing is stored."""

    def __init__(self, settings: ScoringSettings, output: str | None = None) -> None:
        self._settings = settings
        self._output = output
        self._resources = ExitStack()
        self._spent = Usage()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    @property
    def judges(self) -> dict[str, str]:
        """The name of each selected metric's judge."""
        return {m: judges_of(m, self._settings)[0] for m in self._settings.selected_metrics}

    @property
    def needs_llm(self) -> bool:
        return needs_llm(self._settings)

    @property
    def usage(self) -> Usage:
        """What the LLM judge was asked for so far."""
        return self._priced(self._spent)

    def estimate(self, traces: Sequence[Trace | Plan]) -> Usage:
        """What scoring these traces would take. Makes no request; stored replies cost nothing."""
        tasks = [_task(jobs) for trace in traces if (jobs := _llm_jobs(self._steps(trace)))]
        return self._priced(self._llm.estimate(tasks) if tasks else Usage())

    def score(
        self, traces: Sequence[Trace | Plan], on_progress: Callable[[int], None] | None = None
    ) -> list[list[Judgement] | Pending]:
        """One result for each trace. `on_progress` gets the number of traces just finished."""
        advance = on_progress or (lambda count: None)
        plans = [self._steps(trace) for trace in traces]
        findings: dict[Job, tuple[str, Finding]] = {}
        for start in range(0, len(plans), _LOCAL_TRACES):
            group = plans[start : start + _LOCAL_TRACES]
            jobs = [step for planned in group for step in planned if isinstance(step, Job)]
            findings.update(self._examine_here(jobs))
            if finished := sum(not _llm_jobs(planned) for planned in group):
                advance(finished)
        findings.update(self._examine_by_llm(plans, advance))
        return [result_of(planned, findings) for planned in plans]

    def _steps(self, trace: Trace | Plan) -> list[Job | Judgement]:
        return list(trace if isinstance(trace, Plan) else plan(trace, self._settings))

    def _examine_here(self, jobs: list[Job]) -> Iterator[tuple[Job, tuple[str, Finding]]]:
        for job in filter(needs_no_judge, jobs):
            yield job, (job.variant, plain_evidence(job))
        judged = [job for job in jobs if job.method == "local" and not needs_no_judge(job)]
        if judged:
            found = self._local.examine([(job.trace, job.metric) for job in judged])
            for job, finding in zip(judged, found, strict=True):
                yield job, (job.variant, finding)

    def _examine_by_llm(
        self, plans: list[list[Job | Judgement]], advance: Callable[[int], None]
    ) -> Iterator[tuple[Job, tuple[str, Finding]]]:
        work = [jobs for planned in plans if (jobs := _llm_jobs(planned))]
        if not work:
            return
        reports = self._llm.examine([_task(jobs) for jobs in work], advance)
        for jobs, report in zip(work, reports, strict=True):
            for job in jobs:
                yield (
                    job,
                    (
                        job.variant
                        if job.metric in report.compact
                        else job.variant.removesuffix("_compact"),
                        report.findings[job.metric],
                    ),
                )

    @cached_property
    def _local(self) -> "local.LocalJudge":
        judge = self._settings.judge
        return local.LocalJudge(judge.models_dir, judge.claim_threshold)

    @cached_property
    def _llm(self) -> "LlmJudge":
        from ragvigil.judges.llm.judge import open_judge

        return self._resources.enter_context(open_judge(self._settings, self._output, self._spent))

    def _priced(self, usage: Usage) -> Usage:
        judge = self._settings.judge
        cost = None
        if judge.prompt_price is not None and judge.completion_price is not None:
            cost = usage.prompt_tokens * judge.prompt_price / 1e6
            cost += usage.completion_tokens * judge.completion_price / 1e6
        return replace(usage, cost=cost)


def _llm_jobs(planned: list[Job | Judgement]) -> list[Job]:
    jobs = [step for step in planned if isinstance(step, Job)]
    return [job for job in jobs if job.method in ("ragas", "compact") and not needs_no_judge(job)]


def _task(jobs: list[Job]) -> tuple[Trace, list[str]]:
    return jobs[0].trace, [job.metric for job in jobs]
