"""Score planned traces, each job by its own judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any, Self

from ragvigil.catalogue import is_rag_metric
from ragvigil.errors import UsageError
from ragvigil.judgement import Judgement, Pending, Result, Usage
from ragvigil.judges import local
from ragvigil.metrics import planning
from ragvigil.metrics.planning import Job, Plan
from ragvigil.settings.judge import MOST_REQUESTS_WITHOUT_CAP, ScoringSettings
from ragvigil.trace import Trace

if TYPE_CHECKING:
    from ragvigil.metrics.running import Runner

# Enough for the local judge to batch by length, and few enough for the progress bar to move.
_LOCAL_TRACES = 48
_MOST_SEVERE_FIRST = ("outage", "budget", "fault")


class Scorer:
    """Lives for one run, with one limiter and one budget. With no `output`, nothing is stored.

    `llm` is a Ragas LLM that takes the place of the server for `judge.model`. Where a method takes
    plans, a trace stands for its plan under these settings.
    """

    def __init__(
        self, settings: ScoringSettings, output: str | None = None, llm: Any = None
    ) -> None:
        self.settings = settings
        self._output = output
        self._llm = llm
        self._spent = Usage()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if "_runner" in vars(self):
            self._runner.close()

    @property
    def judges(self) -> dict[str, str]:
        """The name of each selected metric's usual judge."""
        return {m: planning.judges_of(m, self.settings)[0] for m in self.settings.entries}

    @property
    def needs_llm(self) -> bool:
        return planning.needs_llm(self.settings)

    @property
    def usage(self) -> Usage:
        """What the LLM judge was asked for so far."""
        return self._priced(self._spent)

    def estimate(self, plans: Sequence[Plan | Trace]) -> Usage:
        """What scoring would take. Makes no request; stored replies cost nothing."""
        usage = Usage()
        if batch := [jobs for plan in self._plans(plans) if (jobs := list(self._paid_jobs(plan)))]:
            from ragvigil.judges.llm.judge import DryRun
            from ragvigil.metrics.running import Runner

            uncapped = self.settings.judge.model_copy(update={"daily_tokens": None})
            dry_run = DryRun(uncapped, self._output, usage, self.settings.privacy.keep_text)
            Runner(self.settings, dry_run, self._llm).run(batch, lambda count: None)
        return self._priced(usage)

    def require_cap_if_costly(self, work: Iterable[Sequence[Plan | Trace]]) -> None:
        """Refuse to start a large job that has no daily cap. `work` is read only if need be."""
        if not self.needs_llm or self.settings.judge.daily_tokens is not None:
            return
        requests = accumulate(self.estimate(plans).requests for plans in work)
        if any(so_far > MOST_REQUESTS_WITHOUT_CAP for so_far in requests):
            raise UsageError(
                f"This would make over {MOST_REQUESTS_WITHOUT_CAP:,} requests to the judge, and "
                "has made none. Set a cap in `judge.daily_tokens`, or score fewer traces, as with "
                "`sample`. `ragvigil inspect` estimates the cost."
            )

    def foreseen_skips(self, plans: Sequence[Plan]) -> list[str | None]:
        """For each plan, why the local judge would skip a job that no other judge then takes."""
        reason = "The local judge does not know its language. Set `judge.fallback_model`."
        return [
            reason
            if any(self._is_of_unknown_language(j) and not self._fallback(j) for j in plan.jobs)
            else None
            for plan in plans
        ]

    def foreseen_fallback(self, job: Job) -> Job | None:
        """The job that takes this one's place, if the local judge does not know its language."""
        fallback = self._fallback(job)
        return fallback if fallback and self._is_of_unknown_language(job) else None

    def score(
        self, plans: Sequence[Plan | Trace], on_progress: Callable[[int], None] | None = None
    ) -> list[Result]:
        """One result for each plan. `on_progress` gets the number of traces just finished."""
        advance = on_progress or (lambda count: None)
        planned = self._plans(plans)
        so_far: list[list[Job | Judgement]] = []
        for start in range(0, len(planned), _LOCAL_TRACES):
            group = planned[start : start + _LOCAL_TRACES]
            done = self._score_here([job for plan in group for job in plan.jobs])
            for plan in group:
                so_far.append([done.get(c, c) if isinstance(c, Job) else c for c in plan.choices])
            if finished := sum(not _jobs_in(of_trace) for of_trace in so_far[start:]):
                advance(finished)

        batch = [jobs for of_trace in so_far if (jobs := _jobs_in(of_trace))]
        results = chain.from_iterable(self._runner.run(batch, advance) if batch else ())
        return [
            _joined([next(results) if isinstance(each, Job) else each for each in of_trace])
            for of_trace in so_far
        ]

    def _plans(self, plans: Sequence[Plan | Trace]) -> list[Plan]:
        return [p if isinstance(p, Plan) else planning.plan(p, self.settings) for p in plans]

    def _score_here(self, jobs: list[Job]) -> dict[Job, Judgement | Job]:
        """Score the jobs that need no LLM. One that needs the fallback model maps to a new job."""
        if not (jobs := list(filter(self._needs_no_runner, jobs))):
            return {}
        from ragvigil.metrics.evidence import judgement_of, matched_contexts, of_empty_retrieval
        from ragvigil.metrics.local import result_of, score_locally

        judged = [job for job in jobs if job.method == "local"]
        found = score_locally(self._local_judge, [(job.trace, job.metric) for job in judged])
        results = dict(zip(judged, found, strict=True))
        done: dict[Job, Judgement | Job] = {}
        for job in jobs:
            if job not in results:
                empty = of_empty_retrieval(job.metric, job.trace)
                results[job] = result_of(empty or matched_contexts(job.metric, job.trace))
            judgement = judgement_of(job, results[job].value, (results[job].traces or {})["output"])
            is_passed_over = judgement.status == "skipped" and judgement.applies
            done[job] = (is_passed_over and self._fallback(job)) or judgement
        return done

    def _needs_no_runner(self, job: Job) -> bool:
        if job.method in ("local", "matching"):
            return True
        is_of_retrieval = job.metric.startswith("context_") and job.trace.retrieved_contexts == []
        return is_of_retrieval and is_rag_metric(self.settings.entries[job.metric])

    def _fallback(self, job: Job) -> Job | None:
        entry = self.settings.entries[job.metric]
        model = planning.fallback_model(entry, self.settings)
        return planning.job_for(job.trace, entry, model, self.settings) if model else None

    def _is_of_unknown_language(self, job: Job) -> bool:
        is_local = job.method == "local"
        return is_local and self._local_judge.language_skip(job.trace, job.metric) is not None

    def _paid_jobs(self, plan: Plan) -> Iterator[Job]:
        for job in plan.jobs:
            if job.method == "local" and (fallback := self._fallback(job)):
                if self._is_of_unknown_language(job) and not self._needs_no_runner(fallback):
                    yield fallback
            elif not self._needs_no_runner(job):
                entry = self.settings.entries[job.metric]
                if planning.uses_server(entry, job.model, self.settings):
                    yield job

    @cached_property
    def _local_judge(self) -> "local.LocalJudge":
        judge = self.settings.judge
        return local.LocalJudge(judge.models_dir, judge.claim_threshold, judge.threads)

    @cached_property
    def _runner(self) -> "Runner":
        from ragvigil.judges.llm.judge import LlmJudge
        from ragvigil.metrics.running import Runner

        keeps_replies = self.settings.privacy.keep_text
        judge = LlmJudge(self.settings.judge, self._output, self._spent, keeps_replies)
        return Runner(self.settings, judge, self._llm)

    def _priced(self, usage: Usage) -> Usage:
        judge = self.settings.judge
        cost = None
        if judge.prompt_price is not None and judge.completion_price is not None:
            cost = usage.prompt_tokens * judge.prompt_price / 1e6
            cost += usage.completion_tokens * judge.completion_price / 1e6
        return replace(usage, cost=cost)


def _jobs_in(choices: list[Job | Judgement]) -> list[Job]:
    return [choice for choice in choices if isinstance(choice, Job)]


def _joined(results: list[Judgement | Pending]) -> Result:
    """A trace is pending when any of its jobs is."""
    judgements = [r.judgements[0] if isinstance(r, Pending) else r for r in results]
    if not (pending := [result for result in results if isinstance(result, Pending)]):
        return judgements
    most_severe = min(pending, key=lambda result: _MOST_SEVERE_FIRST.index(result.cause))
    return replace(most_severe, judgements=judgements)
