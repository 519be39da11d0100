"""Taking the text out of pending traces when it may not be stored, and reading it back.

The state then holds only a stub, which says where the trace is in the source, and the next run
reads it from there.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from ragvigil.pipeline.batch import Batch, Counts
from ragvigil.pipeline.reading import ItemOrEnd, read_items
from ragvigil.settings import Settings
from ragvigil.settings.sections import PrivacySettings
from ragvigil.sources import LEFT_THE_SOURCE, Span, SpanBuffer, ids_of, rewrite_buffer
from ragvigil.store.files import SourceObject, locate, storage_errors
from ragvigil.store.forgotten import Forgotten
from ragvigil.store.staging import PendingTrace, State
from ragvigil.trace import Rejected, Trace, key_at_time, key_in_file

Spans = list[Span]


def as_stored(state: State, privacy: PrivacySettings, forgotten: Forgotten) -> State:
    """Spans are not redacted, since a trace's key comes from its text as it was written."""
    if privacy.redact or not privacy.keep_text:
        return without_text(state, lambda trace: not privacy.keep_text, lambda spans: True)
    return without_forgotten(state, forgotten) if forgotten else state


def without_forgotten(state: State, forgotten: Forgotten) -> State:
    """A forgotten trace that waits for spans is passed over once it is whole."""
    pending = [
        entry.model_copy(update={"trace": forgotten.without_turns(entry.trace)})
        for entry in state.pending
        if not forgotten.covers(entry.trace)
    ]

    def is_touched(spans: Spans) -> bool:
        ids = ids_of(spans)
        return forgotten.has_ids(ids) or forgotten.has_turns_of(next(iter(ids.sessions), None))

    return without_text(state.but(pending=pending), lambda trace: False, is_touched)


def without_text_before(state: State, time: datetime | None) -> State:
    if time is None:
        return state
    return without_text(
        state,
        lambda trace: trace.timestamp < time,
        lambda spans: min(span.start or span.arrived for span in spans) < time.timestamp(),
    )


def without_text(
    state: State, of_trace: Callable[[Trace], bool], of_spans: Callable[[Spans], bool]
) -> State:
    """The state without the text of the pending traces that these functions choose."""
    pending = [_stub_of(entry) if of_trace(entry.trace) else entry for entry in state.pending]
    spans = state.spans and rewrite_buffer(
        state.spans, lambda spans: list(map(_stub_of_span, spans)) if of_spans(spans) else spans
    )
    return state.but(pending=pending, spans=spans)


def count_with_text(state: State) -> int:
    with_text = sum(entry.has_text for entry in state.pending)
    return with_text + len({span.trace_id for span in _spans_in(state.spans) if span.has_text})


def pending_batch(pending: Sequence[PendingTrace], settings: Settings, now: datetime) -> Batch:
    """The pending traces, with their text. One that the source has lost is quarantined."""
    stubs = [entry.trace for entry in pending if not entry.has_text]
    found = _find_again(stubs, settings, now)
    lost = [
        Rejected(source=stub.source, position=stub.position, reason=LEFT_THE_SOURCE)
        for stub in stubs
        if stub.key not in found
    ]
    return Batch(
        traces=[*(entry.trace for entry in pending if entry.has_text), *found.values()],
        rejected=lost,
        counts=Counts(quarantined=len(lost)),
        tries={entry.trace.key: entry.tries for entry in pending},
    )


def span_buffer(dumped: bytes | None, settings: Settings, now: datetime) -> SpanBuffer:
    """The pending spans, with their text."""
    stubs = {_identity(span): span for span in _spans_in(dumped) if not span.has_text}
    if not dumped or not stubs:
        return SpanBuffer(dumped, settings)
    found = defaultdict(list)
    for item in _read({span.source for span in stubs.values()}, settings, now):
        if isinstance(item, Span) and (stub := stubs.get(_identity(item))):
            found[_identity(item)].append(replace(item, arrived=stub.arrived))

    def restore(spans: Spans) -> Spans:
        # A span may have a record of its start, and another of its end.
        missing = dict.fromkeys(_identity(span) for span in spans if not span.has_text)
        again = (span for key in missing for span in found.get(key, [stubs[key]]))
        return [*again, *(span for span in spans if span.has_text)]

    return SpanBuffer(rewrite_buffer(dumped, restore), settings)


def _stub_of(entry: PendingTrace) -> PendingTrace:
    trace = entry.trace
    stub = Trace(
        trace_id=trace.trace_id,
        key_as_read=trace.key,
        timestamp=trace.timestamp,
        is_anonymous=trace.is_anonymous,
        ends_conversation=trace.ends_conversation,
        user_input="",
        response="",
        source=trace.source,
        position=trace.position,
        span_sources=trace.span_sources,
    )
    return PendingTrace(trace=stub, tries=entry.tries, has_text=False)


def _stub_of_span(span: Span) -> Span:
    stub = {name: getattr(span, name) for name in ("source", "position", "arrived")}
    return Span(span.trace_id, span.span_id, has_text=False, **stub)


def _identity(span: Span) -> tuple[str, str, str]:
    return span.source, span.trace_id, span.span_id


def _spans_in(dumped: bytes | None) -> Spans:
    found: Spans = []

    def collect(spans: Spans) -> Spans:
        found.extend(span if not span.has_text else Span(span.trace_id, "") for span in spans)
        return spans

    if dumped:
        rewrite_buffer(dumped, collect)
    return found


def _find_again(stubs: Sequence[Trace], settings: Settings, now: datetime) -> dict[str, Trace]:
    """By key, those whose objects still hold the same content."""
    by_id = defaultdict(list)
    for stub in stubs:
        by_id[stub.trace_id].append(stub)
    sources = {uri for stub in stubs for uri in stub.span_sources or [stub.source]}
    found = {}
    for trace in _traces_in(sources, settings, now):
        for stub in by_id.get(trace.trace_id, ()):
            content, time = trace.content_key, stub.timestamp
            in_file = key_in_file(content, stub.source, time)
            if stub.key in (trace.key, content, key_at_time(content, time), in_file):
                found[stub.key] = replace(trace, key_as_read=stub.key, timestamp=time)
    return found


def _traces_in(uris: Collection[str], settings: Settings, now: datetime) -> Iterator[Trace]:
    buffer = SpanBuffer(None, settings)
    for item in _read(uris, settings, now):
        if isinstance(item, Span):
            buffer.add(item, now)
        elif isinstance(item, Trace):
            yield item
    yield from (item for item in buffer.drain() if isinstance(item, Trace))


def _read(uris: Collection[str], settings: Settings, now: datetime) -> Iterator[ItemOrEnd]:
    for uri in sorted(uris):
        fs, path = locate(uri)
        with storage_errors(uri), suppress(FileNotFoundError):
            yield from read_items(SourceObject.listed(uri, fs.info(path)), settings, now)
