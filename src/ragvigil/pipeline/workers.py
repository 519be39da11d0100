"""Where objects are read and traces are scored: in this process, unless a subclass spreads them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import Self, TypeVar

from ragvigil.errors import guarded
from ragvigil.metrics import Plan, Scorer
from ragvigil.pipeline.batch import Result
from ragvigil.progress import Progress
from ragvigil.settings import Settings
from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import Span, read_object
from ragvigil.store.files import SourceObject, cloud_of, storage_errors
from ragvigil.trace import Ignored, Rejected, Trace

T = TypeVar("T")

_REQUESTS_AT_ONCE = 16
_SMALL_OBJECT_BYTES = 256 * 2**10


@dataclass(frozen=True, slots=True)
class End:
    """Follows an object's last item. An object that is not `whole` is tried again next run."""

    object: SourceObject
    whole: bool


Item = Trace | Span | Rejected | Ignored | End


def read_items(obj: SourceObject, settings: SourceSettings, now: datetime) -> Iterator[Item]:
    whole = False
    with storage_errors(obj.uri):
        try:
            yield from read_object(obj, settings, now=now)
            whole = True
        except PermissionError:
            reason = "Access is denied, or the object is archived. Grant access, or restore it."
            yield Rejected(source=obj.uri, position=None, reason=reason)
        except OSError as error:
            deleted_or_replaced = type(error).__name__ in ("FileNotFoundError", "FileExpired")
            if not deleted_or_replaced:
                raise
    yield End(obj, whole)


def read_objects(
    objects: Sequence[SourceObject], settings: SourceSettings, now: datetime
) -> Iterator[Item]:
    """Every object's items, in order. Small objects in a bucket are fetched ahead."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:

        def start(obj: SourceObject) -> Future[list[Item]] | Iterator[Item]:
            items = read_items(obj, settings, now)
            is_small_and_remote = cloud_of(obj.uri) and obj.size <= _SMALL_OBJECT_BYTES
            return threads.submit(list, items) if is_small_and_remote else items

        for reading in look_ahead(map(start, objects), _REQUESTS_AT_ONCE):
            yield from reading.result() if isinstance(reading, Future) else reading


def look_ahead(started: Iterable[T], count: int) -> Iterator[T]:
    """Draw `count` items ahead of the caller, so that the work which drawing starts overlaps."""
    queue: deque[T] = deque()
    for item in started:
        queue.append(item)
        if len(queue) > count:
            yield queue.popleft()
    yield from queue


class Workers:
    """Holds the judges for the length of a run. With no `output`, their replies are not stored."""

    def __init__(self, settings: Settings, output: str | None = None) -> None:
        self._settings = settings
        self._resources = ExitStack()
        self._progress = self._resources.enter_context(Progress())
        self.scorer = self._resources.enter_context(Scorer(settings, output))

    def __enter__(self) -> Self:
        return self

    @guarded
    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def count(self) -> int:
        """How many processes score side by side."""
        return 1

    def read(self, objects: Sequence[SourceObject], now: datetime) -> Iterator[Item]:
        return read_objects(objects, self._settings, now)

    def score(self, plans: Sequence[Plan]) -> list[Result]:
        self._progress.expect(len(plans))
        return self._score(plans, self._progress.advance)

    def _score(self, plans: Sequence[Plan], on_progress: Callable[[int], None]) -> list[Result]:
        return self.scorer.score(plans, on_progress)
