"""Spans that wait for the rest of their trace, within a run and from one run to the next."""

import math
from array import array
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import islice

import orjson

from ragvigil.errors import unforeseen
from ragvigil.settings.sources import SourceSettings
from ragvigil.sources.limits import MAX_BUFFER_BYTES, MAX_SPANS
from ragvigil.sources.reader import settings_version
from ragvigil.sources.spans.assembly import Assembly, assemble
from ragvigil.sources.spans.pending import PendingSpans
from ragvigil.sources.spans.span import Span
from ragvigil.trace import Ignored, Rejected, Trace

_CLOCK_SKEW = 300
_DAILY_EXPORT = 24 * 3600
_MAX_REMEMBERED = 250_000
_MAX_SET_ASIDE = 5_000
_MAX_FRESH_SPANS = 50_000


class SpanBuffer:
    """Groups spans by trace. Each trace that `add` opens comes out as exactly one item."""

    def __init__(self, state: bytes | None, settings: SourceSettings) -> None:
        self._settings = settings
        self._wait = settings.span_wait_minutes * 60
        self._version = settings_version(settings)
        self._waiting: dict[str, PendingSpans] = {}
        # Ignored or rejected traces, kept for a while since a late span may complete them.
        self._set_aside: dict[str, PendingSpans] = {}
        # Hashes of the ids of released traces, oldest first.
        self._released: dict[int, None] = {}
        self._fresh_spans = 0
        if state:
            self._load(state)

    def __len__(self) -> int:
        return len(self._waiting)

    def __contains__(self, trace_id: object) -> bool:
        return trace_id in self._waiting

    def add(self, span: Span, now: datetime) -> bool:
        """Take a span. True if it opens a trace."""
        waiting = self._waiting.get(span.trace_id)
        opens = waiting is None
        if waiting is None:
            waiting = self._open(span)
            if waiting is None:
                return False
            self._waiting[span.trace_id] = waiting
        if waiting.span_count <= MAX_SPANS:
            waiting.fresh.append(span)
            waiting.span_count += 1
        if span.arrived > waiting.arrived:
            waiting.arrived = min(span.arrived, now.timestamp())
        if span.parent_id is None and span.start and span.start < span.arrived + _CLOCK_SKEW:
            began = span.start - _CLOCK_SKEW
            waiting.began = began if waiting.began == -math.inf else min(began, waiting.began)
        waiting.is_unfinished = False
        self._fresh_spans += 1
        if self._fresh_spans == _MAX_FRESH_SPANS:
            self._pack()
        return opens

    def _pack(self) -> None:
        for waiting in self._waiting.values():
            waiting.pack()
        self._fresh_spans = 0

    def _open(self, span: Span) -> PendingSpans | None:
        earlier = self._set_aside.get(span.trace_id)
        if earlier is None:
            return None if _hash(span.trace_id) in self._released else PendingSpans()
        known = earlier.tree().by_id.get(span.span_id)
        if known and (known.output is not None or span.output is None):
            return None
        return self._set_aside.pop(span.trace_id)

    def release(
        self, now: datetime, unread_before: datetime | None
    ) -> Iterator[Trace | Ignored | Rejected]:
        """The traces that are finished, or have waited long enough.

        `unread_before` is when the newest object that is not yet fully read was written.
        """
        expired = now.timestamp() - self._wait
        unread = None if unread_before is None else unread_before.timestamp()
        for trace_id, waiting in list(self._waiting.items()):
            is_overdue = waiting.arrived <= expired
            if (unread is None or unread < waiting.began) and (
                is_overdue or not waiting.is_unfinished
            ):
                assembly = self._assemble(waiting, now)
                if assembly.awaits_export:
                    is_overdue = waiting.arrived <= expired - _DAILY_EXPORT
                if assembly.is_finished or is_overdue:
                    yield self._close(trace_id, assembly, may_reopen=not is_overdue)
                    continue
                waiting.is_unfinished = True
        self._pack()
        yield from self._make_room(now)
        self._forget(expired if unread is None else -math.inf)

    def drain(self) -> Iterator[Trace | Ignored | Rejected]:
        """Every trace, as it stands."""
        now = datetime.now(UTC)
        for trace_id, waiting in list(self._waiting.items()):
            yield self._close(trace_id, self._assemble(waiting, now), may_reopen=False)

    def _make_room(self, now: datetime) -> Iterator[Trace | Ignored | Rejected]:
        """Past the memory cap, release the oldest whole traces without awaiting unread objects."""
        size = sum(len(chunk) for waiting in self._waiting.values() for chunk in waiting.packed)
        if size <= MAX_BUFFER_BYTES:
            return
        for trace_id, waiting in list(islice(self._waiting.items(), len(self._waiting) // 2)):
            if not waiting.is_unfinished:
                assembly = self._assemble(waiting, now)
                waiting.is_unfinished = not assembly.is_finished
                if assembly.is_finished:
                    yield self._close(trace_id, assembly, may_reopen=True)

    def _assemble(self, waiting: PendingSpans, now: datetime) -> Assembly:
        tree = waiting.tree()
        first = tree.spans[0]
        if waiting.span_count <= MAX_SPANS:
            try:
                return assemble(tree, self._settings, now)
            except MemoryError:
                raise
            except Exception as error:
                reason = f"The spans could not be joined. {unforeseen(error)}"
        elif not any(span.kind == "retriever" for span in tree.spans):
            return Assembly(Ignored(source=first.source, reason="it is a bulk job"), True)
        else:
            reason = f"The trace has more than {MAX_SPANS:,} spans. Start one for each question."
        return Assembly(Rejected(source=first.source, position=first.position, reason=reason), True)

    def _close(
        self, trace_id: str, assembly: Assembly, *, may_reopen: bool
    ) -> Trace | Ignored | Rejected:
        waiting = self._waiting.pop(trace_id)
        if isinstance(assembly.item, Ignored):
            assembly.item.key = trace_id
        if may_reopen and not isinstance(assembly.item, Trace) and waiting.span_count <= MAX_SPANS:
            waiting.pack()
            self._set_aside[trace_id] = waiting
        else:
            self._released[_hash(trace_id)] = None
        return assembly.item

    def _forget(self, expired: float) -> None:
        surplus = len(self._set_aside) - _MAX_SET_ASIDE
        for index, (trace_id, waiting) in enumerate(list(self._set_aside.items())):
            if index < surplus or waiting.arrived <= expired:
                del self._set_aside[trace_id]
                self._released[_hash(trace_id)] = None
        for oldest in list(islice(self._released, max(0, len(self._released) - _MAX_REMEMBERED))):
            del self._released[oldest]

    def dump(self) -> bytes:
        """A line of JSON, then the hashes of the released traces."""
        state = {
            "version": self._version,
            "waiting": {key: waiting.as_data() for key, waiting in self._waiting.items()},
            "set_aside": {key: waiting.as_data() for key, waiting in self._set_aside.items()},
        }
        return orjson.dumps(state) + b"\n" + array("Q", self._released).tobytes()

    def _load(self, dumped: bytes) -> None:
        line, _, hashes = dumped.partition(b"\n")
        state = orjson.loads(line)
        self._waiting = {
            key: PendingSpans.from_data(*data) for key, data in state["waiting"].items()
        }
        # Under other settings, objects are read again so that their traces get a second chance.
        if state["version"] == self._version:
            self._set_aside = {
                key: PendingSpans.from_data(*data) for key, data in state["set_aside"].items()
            }
            self._released = dict.fromkeys(array("Q", hashes))


def rewrite_buffer(dumped: bytes, change: Callable[[list[Span]], list[Span]]) -> bytes:
    """A dump in which the spans of each trace have passed through `change`."""
    line, _, hashes = dumped.partition(b"\n")
    state = orjson.loads(line)
    for traces in (state["waiting"], state["set_aside"]):
        for key, data in traces.items():
            waiting = PendingSpans.from_data(*data)
            if (changed := change(spans := waiting.spans())) is not spans:
                waiting.fresh, waiting.packed = changed, []
                traces[key] = waiting.as_data()
    return orjson.dumps(state) + b"\n" + hashes


def _hash(trace_id: str) -> int:
    return int.from_bytes(blake2b(trace_id.encode(), digest_size=8).digest())
