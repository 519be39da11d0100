"""Run batches of traces through an LLM, on an event loop of the judge's own."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from anyio.from_thread import BlockingPortal, start_blocking_portal

from ragvigil.judgement import Usage
from ragvigil.judges.evidence import Claims
from ragvigil.judges.llm.asking import Asker, Buyer, Estimator
from ragvigil.judges.llm.budget import Budget
from ragvigil.judges.llm.client import Client
from ragvigil.judges.llm.compact import CompactRequest
from ragvigil.judges.llm.evidence import Finding
from ragvigil.judges.llm.faults import Failed, Postponed, TooLong, together
from ragvigil.judges.llm.recipes import Recipes
from ragvigil.judges.llm.reply_store import ReplyStore
from ragvigil.judges.llm.text import with_passages
from ragvigil.judges.llm.transport import Transport
from ragvigil.settings.judge import RAG_METRICS, ScoringSettings
from ragvigil.store.files import S3
from ragvigil.trace import Trace

Task = tuple[Trace, list[str]]
"""A trace, and the metrics to find evidence for."""

_THREADS_FOR_S3 = 32
_THREADS_FOR_A_FOLDER = 4
_LIKELY_TOKENS_PER_TRACE = {"ragas": 10_000, "compact": 2_000}


@dataclass(slots=True)
class Report:
    """What was found for one trace."""

    findings: dict[str, Finding] = field(default_factory=dict)
    compact: set[str] = field(default_factory=set)
    """The metrics that the compact request served."""


OnReport = Callable[[Trace, Report], None]


class LlmJudge:
    def __init__(
        self, settings: ScoringSettings, output: str | None, usage: Usage, portal: BlockingPortal
    ) -> None:
        self._settings = settings
        self._portal = portal
        self._store = ReplyStore(output) if output else None
        self._budget = Budget(settings.judge.daily_tokens, output)
        self._transport = Transport(settings.judge, self._budget, usage)
        client = Client(settings.judge, self._transport)
        self._buyer = Buyer(settings.judge, self._store, usage, client)

    def examine(self, tasks: Sequence[Task], advance: Callable[[int], None]) -> list[Report]:
        def finish(trace: Trace, report: Report) -> None:
            for metric, finding in report.findings.items():
                if isinstance(finding, Claims):
                    report.findings[metric] = with_passages(finding, trace.retrieved_contexts or [])
            advance(1)

        self._portal.call(self._budget.look)
        reports = self._run(tasks, self._buyer, finish)
        self._budget.record()
        return reports

    def estimate(self, tasks: Sequence[Task]) -> Usage:
        usage = Usage()
        self._run(tasks, Estimator(self._settings.judge, self._store, usage), lambda *_: None)
        return usage

    def close(self) -> None:
        self._portal.call(self._transport.close)
        self._budget.record()

    def _run(self, tasks: Sequence[Task], asker: Asker, on_report: OnReport) -> list[Report]:
        batch = self._portal.start_task_soon(self._run_batch, tasks, asker, on_report)
        try:
            return batch.result()
        finally:
            batch.cancel()  # After Ctrl-C, nothing more is bought.

    async def _run_batch(
        self, tasks: Sequence[Task], asker: Asker, on_report: OnReport
    ) -> list[Report]:
        judge = self._settings.judge
        reports = [Report() for _ in tasks]
        queue = zip(tasks, reports, strict=True)

        async def work(rank: int) -> None:
            # As the day's tokens run out, fewer traces are begun, so that those begun get finished.
            needed = rank * _LIKELY_TOKENS_PER_TRACE[judge.prompts]
            while (rank == 0 or self._budget.left > needed) and (item := next(queue, None)):
                (trace, metrics), report = item
                await self._examine_trace(trace, metrics, asker, report)
                on_report(trace, report)

        # More traces than workers, so that no worker idles while a trace embeds or stores.
        workers = [asyncio.create_task(work(rank)) for rank in range(4 * judge.max_workers)]
        try:
            await asyncio.gather(*workers)
        finally:
            asker.end_batch()
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        return reports

    async def _examine_trace(
        self, trace: Trace, metrics: list[str], asker: Asker, report: Report
    ) -> None:
        recipes = Recipes(trace, self._settings, asker)
        compact = self._compact_requests(trace, metrics, asker)

        async def find(metric: str) -> Finding:
            if metric in compact:
                report.compact.add(metric)
                try:
                    return await compact[metric].examine(metric)
                except TooLong:
                    report.compact.remove(metric)
            return await recipes.examine(metric)

        async def job(metric: str) -> None:
            try:
                report.findings[metric] = await find(metric)
            except (Failed, Postponed) as fault:
                report.findings[metric] = fault

        await together(*map(job, metrics))

    def _compact_requests(
        self, trace: Trace, metrics: list[str], asker: Asker
    ) -> dict[str, CompactRequest]:
        """The request that serves each metric: one for each model."""
        judge = self._settings.judge
        by_model: dict[str, list[str]] = {}
        for metric in metrics:
            if judge.prompts == "compact" and metric in RAG_METRICS:
                by_model.setdefault(judge.model_for(metric), []).append(metric)
        requests: dict[str, CompactRequest] = {}
        for model, shared in by_model.items():
            requests |= dict.fromkeys(shared, CompactRequest(trace, shared, model, asker))
        return requests


@contextmanager
def open_judge(settings: ScoringSettings, output: str | None, usage: Usage) -> Iterator[LlmJudge]:
    """The loop has a thread of its own, so a caller's running loop is left alone."""
    with start_blocking_portal() as portal:
        loop = portal.call(asyncio.get_running_loop)
        threads = _THREADS_FOR_S3 if output and output.startswith(S3) else _THREADS_FOR_A_FOLDER
        loop.set_default_executor(ThreadPoolExecutor(threads))
        judge = LlmJudge(settings, output, usage, portal)
        try:
            yield judge
        finally:
            judge.close()
