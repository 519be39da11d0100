"""Reading a source's objects, in order, as one stream of traces, spans and rejections."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from ragvigil.errors import RunError
from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import read_object
from ragvigil.sources.reader import Item
from ragvigil.store.files import SourceObject, cloud_of, storage_errors
from ragvigil.trace import Rejected

T = TypeVar("T")

_REQUESTS_AT_ONCE = 16
_FAULTS_OF_AN_OUTAGE = 3
_SMALL_OBJECT_BYTES = 256 * 2**10


@dataclass(frozen=True, slots=True)
class End:
    """Follows an object's last item. An object that is not `whole` is tried again next run."""

    object: SourceObject
    whole: bool
    fault: RunError | None = None
    """The error of the storage, if that is why it is not whole."""


ItemOrEnd = Item | End


def read_items(obj: SourceObject, settings: SourceSettings, now: datetime) -> Iterator[ItemOrEnd]:
    """An object's items and its `End`. An error of the storage is raised."""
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


def read_or_report(
    obj: SourceObject, settings: SourceSettings, now: datetime
) -> Iterator[ItemOrEnd]:
    """As `read_items`, but an error of the storage is in the `End`, so that reading can go on."""
    try:
        yield from read_items(obj, settings, now)
    except RunError as error:
        yield End(obj, whole=False, fault=error)


def read_objects(
    objects: Sequence[SourceObject], settings: SourceSettings, now: datetime
) -> Iterator[ItemOrEnd]:
    """Every object's items, in order. Small objects in a bucket are fetched ahead."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:

        def start(obj: SourceObject) -> Future[list[ItemOrEnd]] | Iterator[ItemOrEnd]:
            items = read_or_report(obj, settings, now)
            is_small_and_remote = cloud_of(obj.uri) and obj.size <= _SMALL_OBJECT_BYTES
            return threads.submit(list, items) if is_small_and_remote else items

        faults_in_a_row = 0
        for started in look_ahead(map(start, objects), _REQUESTS_AT_ONCE):
            for item in started.result() if isinstance(started, Future) else started:
                if type(item) is End:
                    faults_in_a_row = faults_in_a_row + 1 if item.fault else 0
                    if item.fault and faults_in_a_row == _FAULTS_OF_AN_OUTAGE:
                        raise item.fault
                yield item


def look_ahead(started: Iterable[T], count: int) -> Iterator[T]:
    """Stay `count` items ahead of the caller. Taking an item starts its work, so they overlap."""
    queue: deque[T] = deque()
    for item in started:
        queue.append(item)
        if len(queue) > count:
            yield queue.popleft()
    yield from queue
