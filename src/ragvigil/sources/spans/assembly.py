"""One trace from its spans, whatever dialect they were in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from ragvigil.sources.segments import segments_of
from ragvigil.sources.spans.retrieval import contexts_of, retrievals_in
from ragvigil.sources.spans.span import Span
from ragvigil.sources.spans.tree import Tree
from ragvigil.sources.values.payloads import Asked, answer_in, question_in
from ragvigil.sources.values.plain import raw_text
from ragvigil.sources.values.times import is_future
from ragvigil.trace import Ignored, Rejected, Trace

T = TypeVar("T")

_EDGE_OF_WINDOW = 300
_STRAGGLERS = 60
"""Seconds. A trace with no model call, this close to its export, may have more to come."""


@dataclass(slots=True)
class Assembly:
    item: Trace | Ignored | Rejected
    """What the spans come to, if no more of them arrive."""
    is_finished: bool


def assemble(tree: Tree, segments: Sequence[str], now: datetime) -> Assembly:
    retrievals = retrievals_in(tree)
    models = [span for span in tree.spans if span.kind == "model"]
    top = tree.summary or (tree.roots or tree.spans)[0]
    if not retrievals and tree.spans != [tree.summary]:
        # A root that asks and answers by itself has probably come before its children.
        is_bare = len(tree.spans) == 1 and not models and question_in(top.input) is not None
        ignored = Ignored(source=top.source, reason="it has no retrieval")
        return Assembly(ignored, tree.is_whole and not is_bare)

    parts = _Parts(tree, retrievals, models)
    is_finished = tree.is_whole and not _may_grow(tree, parts, now)
    asked, answer = parts.question(), parts.answer()
    if not tree.roots and not parts.is_enclosed:
        reason = (
            "The trace's root span never arrived, so its contexts may be incomplete. "
            "Export whole traces, or raise span_wait_minutes."
        )
        return Assembly(_rejected(tree, top, reason), is_finished)
    if not answer and (top.error or not models):
        reason = (
            "it failed before it answered" if top.error else "it has no answer and no model call"
        )
        return Assembly(Ignored(source=top.source, reason=reason), is_finished)
    if not asked or not answer:
        reason = (
            f"The spans hold no {'answer' if asked else 'question'}. Have the tracing record "
            f"inputs and outputs, or set {'answer' if asked else 'question'}_field under [fields]."
        )
        return Assembly(_rejected(tree, top, reason), is_finished)

    trace = _described(tree, top, parts, asked, answer, now)
    if segments:
        trace.segments = segments_of(trace, segments, {"name": top.name})
    return Assembly(trace, is_finished)


class _Parts:
    """The spans that hold a trace's question, contexts and answer."""

    def __init__(self, tree: Tree, retrievals: list[Span], models: list[Span]) -> None:
        last = retrievals[-1] if retrievals else tree.spans[0]
        self._around = [
            span
            for span in (*tree.ancestors(last), last)
            if span.kind in ("summary", "step", "model", None)
        ]
        generations = [span for span in models if (span.start or 0) >= (last.start or 0)]
        self.generation = generations[0] if generations else None
        self._answering, self._answer = self._outermost_answer()
        self.is_enclosed = self._answering is not None
        if self._answering and self._answering.parent_id and self._answering is not last:
            # A wrapper may hold other questions' retrievals too.
            if len(retrievals) > 1 and question_in(self._answering.input):
                retrievals = tree.inside(self._answering, retrievals)
        self._tree, self._retrievals, self.models = tree, retrievals, models
        self.contexts = contexts_of(tree, retrievals)

    def _outermost_answer(self) -> tuple[Span | None, str | None]:
        for span in self._around:
            # A step that ended before the model began has only laid out the documents.
            if self.generation and span.end and span.end < (self.generation.start or 0):
                continue
            if answer := answer_in(span.output):
                return span, answer
        return None, None

    def answer(self) -> str | None:
        if self._answer or not self.models:
            return self._answer or self._from_later_step()
        return (
            _first(answer_in(span.output) for span in reversed(self.models))
            or self._from_later_step()
        )

    def _from_later_step(self) -> str | None:
        after = max((span.end or 0 for span in self._retrievals), default=0)
        later = [
            span for span in self._tree.spans if span.kind == "step" and (span.start or 0) >= after
        ]
        return _first(answer_in(span.output) for span in reversed(self._tree.outermost(later)))

    def question(self) -> Asked | None:
        if asked := _first(question_in(span.input) for span in self._around):
            return asked
        # A model's input may be the filled-in prompt, and a retriever's a rewrite.
        prompt = _first(question_in(span.input) for span in reversed(self.models))
        query = _first(question_in(span.input) for span in self._retrievals)
        if (
            prompt
            and query
            and any(text.strip()[:60] in prompt[0] for text in self.contexts or [query[0]])
        ):
            return query[0], prompt[1]
        return prompt or query


def _first(values: Iterable[T | None]) -> T | None:
    return next(filter(None, values), None)


def _may_grow(tree: Tree, parts: _Parts, now: datetime) -> bool:
    """True where a span could yet arrive although none is visibly missing."""
    ended = max(span.end or span.start or 0 for span in tree.spans)
    window_end = max(span.window_end or 0 for span in tree.spans)
    if window_end and (ended > window_end or len(tree.spans) == 1):
        return True
    if parts.generation:
        return False
    return (
        ended > window_end - _EDGE_OF_WINDOW
        if window_end
        else abs(now.timestamp() - ended) < _STRAGGLERS
    )


def _described(
    tree: Tree, top: Span, parts: _Parts, asked: Asked, answer: str, now: datetime
) -> Trace:
    spans = [top, *tree.spans]
    calls = tree.innermost(
        [span for span in parts.models if span.input_tokens or span.output_tokens]
    )
    started = None if top.start is None else datetime.fromtimestamp(top.start, UTC)
    dated = started is not None and not is_future(started, now)
    ended = top.end or max(span.end or 0 for span in spans)
    reference = _first(span.reference for span in spans)
    return Trace(
        trace_id=_first(span.shown_id for span in spans) or top.trace_id,
        timestamp=started
        if started and dated
        else min(now, datetime.fromtimestamp(top.arrived, UTC)),
        dated=dated,
        user_input=asked[0],
        response=answer,
        retrieved_contexts=parts.contexts,
        reference=reference,
        reference_source="trace" if reference else None,
        history=asked[1],
        session_id=_first(span.session_id for span in spans),
        user_id=_first(span.user_id for span in spans),
        model=_first(span.model for span in (*reversed(parts.models), top)),
        latency_ms=round((ended - top.start) * 1000, 3)
        if top.start and ended >= top.start
        else None,
        input_tokens=_total(span.input_tokens for span in calls),
        output_tokens=_total(span.output_tokens for span in calls),
        error=_failed(tree, top),
        metadata=_metadata(tree, top),
        source=top.source,
        position=top.position,
    )


def _failed(tree: Tree, top: Span) -> bool:
    """An inner step's error, which its caller got over, is not the trace's."""
    outer = [span for span in tree.spans if span.parent_id in (None, top.span_id)]
    return any(span.error for span in (outer if tree.summary else [top]))


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _metadata(tree: Tree, top: Span) -> dict[str, Any]:
    """All spans' metadata. Where they differ, the earlier span is the outer one, and wins."""
    merged: dict[str, Any] = {}
    for span in (*reversed(tree.spans), top):
        if span.metadata:
            merged.update(span.metadata)
    return merged


def _rejected(tree: Tree, top: Span, reason: str) -> Rejected:
    spans = [
        {"name": span.name, "kind": span.kind, "input": span.input, "output": span.output}
        for span in tree.spans[:50]
    ]
    raw = raw_text({"trace_id": top.trace_id, "spans": spans})
    return Rejected(source=top.source, position=top.position, reason=reason, raw=raw)
