"""One trace from its spans, whatever dialect they were in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources.paths import segments_of
from ragvigil.sources.spans.parts import Parts, first
from ragvigil.sources.spans.retrieval import retrievals_in
from ragvigil.sources.spans.span import Span
from ragvigil.sources.spans.tree import Tree
from ragvigil.sources.values.context_lists import lacks_text
from ragvigil.sources.values.document_ids import apart
from ragvigil.sources.values.feedback import feedback_in_metadata, first_given
from ragvigil.sources.values.payloads import Asked, answer_in, question_in
from ragvigil.sources.values.plain import NAMES_LIKE_NULL, decoded, label, raw_text
from ragvigil.sources.values.times import is_future
from ragvigil.trace import Ids, Ignored, Rejected, Trace

# A trace with no model call may have more to come if it ended within so many seconds.
_NEAR_WINDOW_END = 300
_NEAR_NOW = 60
_MAX_METADATA_LENGTH = 500
_BULK_JOB = re.compile("index|ingest|embed", re.IGNORECASE)
_SESSION_KEYS = ("session_id", "thread_id", "conversation_id")

LEFT_THE_SOURCE = (
    "The trace had to wait with its text unstored, and the source no longer holds it. "
    "Keep objects in the source until their traces are scored."
)
_NO_ROOT = (
    "The trace's root span never arrived, so its contexts may be incomplete. "
    "Export whole traces, or raise span_wait_minutes."
)
_NO_TEXT = (
    "The spans hold no {0}. Have the tracing record inputs and outputs, "
    "or set {0}_field under [fields]."
)


@dataclass(slots=True)
class Assembly:
    item: Trace | Ignored | Rejected
    """The result if no more spans arrive."""
    is_finished: bool
    awaits_export: bool = False
    """True when the trace outlasts its export's window: the rest comes with the next export."""


def assemble(tree: Tree, settings: SourceSettings, now: datetime) -> Assembly:
    if not all(span.has_text for span in tree.spans):
        return Assembly(_rejected(tree, LEFT_THE_SOURCE), True)
    retrievals = retrievals_in(tree)
    window_end = max([span.window_end or 0 for span in tree.spans])
    is_summary_alone = len(tree.spans) == 1 and tree.summary is not None
    if not retrievals and not is_summary_alone:
        ignored = Ignored(source=tree.top.source, reason="it has no retrieval")
        is_cut = 0 < window_end < tree.ended
        return Assembly(ignored, tree.is_whole and not is_cut and not _is_early_root(tree), is_cut)

    parts = Parts(tree, retrievals)
    item = _outcome(tree, parts, now)
    if isinstance(item, Trace):
        if item.reference in NAMES_LIKE_NULL:
            item.earlier = replace(item, reference=None)
        if lacks_text(item.retrieved_contexts):
            item = replace(
                item,
                retrieved_contexts=None,
                context_ids=None,
                contexts_lack_text=True,
                earlier=item.earlier or item,
            )
        noted = feedback_in_metadata(item.metadata, settings.fields.feedback_field)
        item.feedback = first_given([*(span.feedback for span in (tree.top, *tree.spans)), noted])
        item.segments = segments_of(item, settings.segments, {"name": tree.top.name})
    if window_end:
        is_cut = tree.ended + (0 if parts.generation else _NEAR_WINDOW_END) > window_end
        return Assembly(item, tree.is_whole and not is_cut and not is_summary_alone, is_cut)
    may_grow = not parts.generation and abs(now.timestamp() - tree.ended) < _NEAR_NOW
    return Assembly(item, tree.is_whole and not may_grow)


def _is_early_root(tree: Tree) -> bool:
    """A lone span with a question and an answer has probably arrived before its children."""
    top = tree.top
    if len(tree.spans) > 1 or top.kind == "model" or _BULK_JOB.search(top.name):
        return False
    return bool(question_in(top.input) and answer_in(top.output))


def _outcome(tree: Tree, parts: Parts, now: datetime) -> Trace | Ignored | Rejected:
    if not tree.roots and not parts.is_enclosed:
        return _rejected(tree, _NO_ROOT)
    asked, answer = parts.question(), parts.answer()
    if not answer and _failed(tree):
        return _rejected(tree, "The request failed before it gave an answer. See its error.")
    if not answer and not parts.generation and not _is_hidden(tree.top):
        return Ignored(source=tree.top.source, reason="it retrieves and does not answer")
    if not asked or not answer:
        return _rejected(tree, _NO_TEXT.format("answer" if asked else "question"))
    return _trace(tree, parts, asked, answer, now)


def _is_hidden(span: Span) -> bool:
    return bool(span.output == "__REDACTED__")


def _trace(tree: Tree, parts: Parts, asked: Asked, answer: str, now: datetime) -> Trace:
    top = tree.top
    spans = [top, *tree.spans]
    calls = tree.innermost(
        [span for span in parts.models if span.input_tokens or span.output_tokens]
    )
    metadata = _metadata(spans)
    reference = first([span.reference for span in spans])
    contexts, context_ids = apart(parts.contexts)
    trace = Trace(
        trace_id=first([span.shown_id for span in spans]) or top.trace_id,
        timestamp=min(now, datetime.fromtimestamp(top.arrived, UTC)),
        user_input=asked[0],
        response=answer,
        retrieved_contexts=contexts,
        context_ids=context_ids,
        reference=reference,
        reference_source="trace" if reference else None,
        history=asked[1],
        session_id=first([span.session_id for span in spans])
        or label(first(map(metadata.get, _SESSION_KEYS))),
        user_id=first([span.user_id for span in spans]) or label(metadata.get("user_id")),
        model=first(
            [span.model for span in (*reversed(parts.models), *spans) if span.kind != "reranker"]
        ),
        input_tokens=_total([span.input_tokens for span in calls]),
        output_tokens=_total([span.output_tokens for span in calls]),
        error=_failed(tree),
        metadata=metadata,
        source=top.source,
        position=top.position,
        span_sources=tuple(sorted({span.source for span in spans})),
    )
    if top.start:
        started, ended = datetime.fromtimestamp(top.start, UTC), top.end or tree.ended
        if not is_future(started, now):
            trace.timestamp, trace.dated = started, True
        if ended > top.start:
            trace.latency_ms = round((ended - top.start) * 1000, 3)
    return trace


def _failed(tree: Tree) -> bool:
    """Only a top-level error fails the trace, since a caller may recover from an inner one."""
    if tree.summary is None:
        return bool(tree.top.error)
    return any(span.error for span in tree.spans if span.parent_id in (None, tree.summary.span_id))


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _metadata(outer_first: list[Span]) -> dict[str, Any]:
    """Without long texts, which are content rather than something to group by."""
    merged: dict[str, Any] = {}
    for span in reversed(outer_first):
        if span.metadata:
            merged.update(span.metadata)
    return {
        key: decoded(value)
        for key, value in merged.items()
        if value is not None and len(str(value)) <= _MAX_METADATA_LENGTH
    }


def _rejected(tree: Tree, reason: str) -> Rejected:
    spans = [
        {"name": span.name, "kind": span.kind, "input": span.input, "output": span.output}
        for span in tree.spans[:50]
    ]
    raw = raw_text({"trace_id": tree.top.trace_id, "spans": spans})
    top, ids = tree.top, ids_of(tree.spans)
    return Rejected(source=top.source, position=top.position, reason=reason, raw=raw, ids=ids)


def ids_of(spans: list[Span]) -> Ids:
    """One trace's trace, session and user ids, from whichever of its spans have arrived."""
    traces = {id_ for span in spans for id_ in (span.trace_id, span.shown_id) if id_}
    session, user = first([s.session_id for s in spans]), first([s.user_id for s in spans])
    return Ids.of(sorted(traces), session, user, _metadata(spans))
