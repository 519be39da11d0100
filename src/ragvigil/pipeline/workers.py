"""Where objects are read and traces are scored: in this process, or in a subclass's workers."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Self, TypeVar

from ragvigil.errors import RagvigilError, RunError, UnexpectedError, guarded
from ragvigil.judgement import Result, Usage
from ragvigil.metrics import Plan, Scorer
from ragvigil.metrics.isolation import score_confined
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.child import Child
from ragvigil.pipeline.isolation import UnfinishedRun, fatal_errors, without_fatal_traces
from ragvigil.pipeline.reading import End, ItemOrEnd, read_objects
from ragvigil.progress import Progress
from ragvigil.settings import Settings
from ragvigil.sources import UNREADABLE, Span, SpanBuffer
from ragvigil.store.files import SourceObject
from ragvigil.trace import Rejected

T = TypeVar("T")

_OBJECTS_TRIED_AT_ONCE = 100


class Workers:
    """Reads objects and scores traces for one run. With no `output`, no LLM reply is stored.

    After a run that was killed, or if `isolated`, it uses a child process: see isolation.py.
    """

    def __init__(
        self, settings: Settings, output: str | None = None, isolated: bool = False
    ) -> None:
        self._settings, self._output, self._always_isolated = settings, output, isolated
        self._resources = ExitStack()
        self._progress = self._resources.enter_context(Progress())
        self.scorer = self._resources.enter_context(Scorer(settings, output))
        self._unfinished = UnfinishedRun(output)
        self._child = self._resources.enter_context(closing(Child()))
        self._usage_of_child: list[Usage] = []
        # Set when the next run may meet the same fatal object or trace again.
        self._next_run_needs_child = False

    def __enter__(self) -> Self:
        return self

    @guarded
    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._resources.close()
        # A panic in a library's native code is no Exception, so no step has caught it.
        if isinstance(error, RagvigilError | None) and not self._next_run_needs_child:
            self._unfinished.end()

    @property
    def usage(self) -> Usage:
        return sum(self._usage_of_child, self.scorer.usage)

    def count(self) -> int:
        """How many processes score side by side."""
        return 1

    def read(self, objects: Sequence[SourceObject], now: datetime) -> Iterator[ItemOrEnd]:
        if objects and self._is_isolated():
            yield from self._read_after_child(objects, now)
            return
        try:
            yield from self._read(objects, now)
        except Exception as error:
            # Such as a lack of memory, or a Dask worker's death. The next run finds the object.
            is_known = isinstance(error, RagvigilError) and not isinstance(error, UnexpectedError)
            self._next_run_needs_child |= not is_known
            raise

    def screened(self, batch: Batch) -> Batch:
        """The batch without any trace whose validation would kill this process."""
        if not (batch.traces and self._is_isolated()):
            return batch
        screened = without_fatal_traces(batch, self._settings, self._child)
        self._next_run_needs_child |= len(screened.traces) < len(batch.traces)
        return screened

    def call(self, function: Callable[[], T]) -> T:
        return self._child.call(function) if self._is_isolated() else function()

    def score(self, plans: Sequence[Plan]) -> list[Result]:
        self._unfinished.begin()
        self._progress.expect(len(plans))
        score = partial(self._score, on_progress=self._progress.advance)
        return score_confined(plans, score, self._settings)

    def _is_isolated(self) -> bool:
        return self._always_isolated or self._unfinished.begin()

    def _read(self, objects: Sequence[SourceObject], now: datetime) -> Iterator[ItemOrEnd]:
        return read_objects(objects, self._settings, now)

    def _read_after_child(
        self, objects: Sequence[SourceObject], now: datetime
    ) -> Iterator[ItemOrEnd]:
        """Each object is read here only once the child has survived reading it."""

        def try_reading(some: Sequence[SourceObject]) -> None:
            self._child.call(partial(_read_and_discard, some, self._settings, now))

        for start in range(0, len(objects), _OBJECTS_TRIED_AT_ONCE):
            some = objects[start : start + _OBJECTS_TRIED_AT_ONCE]
            errors = fatal_errors(some, try_reading)
            self._next_run_needs_child |= any(errors)
            for error, group in groupby(zip(some, errors, strict=True), key=itemgetter(1)):
                alike = [obj for obj, _ in group]
                yield from _unreadable(alike[0], error) if error else self._read(alike, now)

    def _score(self, plans: Sequence[Plan], on_progress: Callable[[int], None]) -> list[Result]:
        if not self._is_isolated():
            return self.scorer.score(plans, on_progress)
        results, usage = self._child.call(partial(score_plans, plans, self._settings, self._output))
        self._usage_of_child.append(usage)
        on_progress(len(plans))
        return results


def _unreadable(obj: SourceObject, error: RunError) -> Iterator[ItemOrEnd]:
    yield Rejected(source=obj.uri, position=None, reason=f"{UNREADABLE} {error}")
    yield End(obj, whole=True)


def _read_and_discard(objects: Sequence[SourceObject], settings: Settings, now: datetime) -> None:
    spans = SpanBuffer(None, settings)
    for item in read_objects(objects, settings, now):
        if isinstance(item, Span):
            spans.add(item, now)
    deque(spans.drain(), maxlen=0)


def score_plans(
    plans: Sequence[Plan], settings: Settings, output: str | None = None
) -> tuple[list[Result], Usage]:
    """What a child process, or a Dask worker, runs."""
    with Scorer(settings, output) as scorer:  # The models stay loaded in the process.
        return scorer.score(plans), scorer.usage
