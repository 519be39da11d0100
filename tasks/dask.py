"""Spreading a run's reading and local scoring over the workers of a Dask scheduler.

Workers only return results. The flow's process deduplicates, joins spans, asks the LLM judge and
commits, so a worker that dies loses nothing: Dask gives its chunk to another.
"""

from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from ragvigil.errors import RagvigilError, RunError, UsageError, guarded
from ragvigil.judgement import Result
from ragvigil.metrics import Plan
from ragvigil.pipeline.reading import ItemOrEnd, look_ahead, read_objects, read_or_report
from ragvigil.pipeline.workers import Workers, score_plans
from ragvigil.settings import Settings
from ragvigil.settings.secrets import without_secrets
from ragvigil.store.files import SourceObject
from ragvigil.tasks.steps import private_task

_TRACES_IN_A_CHUNK = 25
_OBJECTS_IN_A_CHUNK = 100
# A chunk's records are sent back in one piece. The flow's process reads a larger object itself.
_BYTES_IN_A_CHUNK = 16 * 2**20
_CHUNKS_READ_AHEAD = 4
_WAIT_SECONDS = 60


class Opaque:
    """Hides trace text from Dask, which logs arguments, and from Prefect, which walks them."""

    def __init__(self, content: Any) -> None:
        self.content = content


def work(job: Opaque) -> Opaque:
    try:
        return Opaque(guarded(job.content)())
    except RagvigilError as error:
        return Opaque(error)


class DaskWorkers(Workers):
    def __init__(self, settings: Settings, output: str) -> None:
        super().__init__(settings, output)
        self._address = settings.dask_scheduler
        self._work = private_task(work)
        # A task submitted from inside another would take along that one's arguments.
        self._flow_context = copy_context()
        self._settings_for_workers = without_secrets(settings)

    def count(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def _read(self, objects: Sequence[SourceObject], now: datetime) -> Iterator[ItemOrEnd]:
        def start(chunk: list[SourceObject]) -> Any:
            if chunk[0].size > _BYTES_IN_A_CHUNK:
                return read_or_report(chunk[0], self._settings, now)
            return self._submit(partial(_read, chunk, self._settings_for_workers, now))

        for reading in look_ahead(map(start, _chunks(objects)), _CHUNKS_READ_AHEAD):
            yield from reading if isinstance(reading, Iterator) else self._result(reading)

    def _score(self, plans: Sequence[Plan], on_progress: Callable[[int], None]) -> list[Result]:
        if self.scorer.needs_llm:
            return super()._score(plans, on_progress)
        size = _TRACES_IN_A_CHUNK
        chunks = (plans[start : start + size] for start in range(0, len(plans), size))
        jobs = (partial(score_plans, chunk, self._settings_for_workers) for chunk in chunks)
        futures = list(map(self._submit, jobs))
        results: list[Result] = []
        for scored, _ in map(self._result, futures):
            results += scored
            on_progress(len(scored))
        return results

    @cached_property
    def _client(self) -> Any:
        try:
            from prefect_dask.client import PrefectDaskClient
        except ImportError:
            raise UsageError(
                "`dask_scheduler` needs prefect-dask. Install the `dask` extra."
            ) from None
        try:
            client = PrefectDaskClient(self._address, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise RunError(
                f"No Dask scheduler answers at {self._address}. Start it, or fix `dask_scheduler`."
            ) from None
        self._resources.callback(client.close)
        return client

    def _submit(self, job: Callable[[], Any]) -> Any:
        return self._flow_context.run(self._client.submit, self._work, Opaque(job), pure=False)

    def _result(self, future: Any) -> Any:
        while True:
            try:
                outcome = future.result(timeout=_WAIT_SECONDS).content
            except TimeoutError:
                if self._client.nthreads():
                    continue
                raise RunError(f"Dask at {self._address} has no workers. Start some.") from None
            if isinstance(outcome, RagvigilError):
                raise outcome
            return outcome


def _read(objects: Sequence[SourceObject], settings: Settings, now: datetime) -> list[ItemOrEnd]:
    return list(read_objects(objects, settings, now))


def _chunks(objects: Sequence[SourceObject]) -> Iterator[list[SourceObject]]:
    chunk: list[SourceObject] = []
    size = 0
    for obj in objects:
        if chunk and (size + obj.size > _BYTES_IN_A_CHUNK or len(chunk) == _OBJECTS_IN_A_CHUNK):
            yield chunk
            chunk, size = [], 0
        chunk.append(obj)
        size += obj.size
    if chunk:
        yield chunk
