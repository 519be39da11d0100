"""The spans of one trace, as a call tree."""

from collections.abc import Iterable
from dataclasses import fields

from ragvigil.sources.spans.span import Span

_FIELDS = [field.name for field in fields(Span)]


class Tree:
    def __init__(self, spans: Iterable[Span]) -> None:
        self.by_id: dict[str, Span] = {}
        for span in spans:
            known = self.by_id.setdefault(span.span_id, span)
            if known is not span:
                self.by_id[span.span_id] = _merged(known, span)
        # In an order that does not depend on how the spans were spread over files.
        self.spans = sorted(self.by_id.values(), key=_start_order)
        self.roots = [span for span in self.spans if span.parent_id is None]
        self.summary = next((span for span in self.roots if span.kind == "summary"), None)
        self.top = self.summary or (self.roots or self.spans)[0]

    @property
    def ended(self) -> float:
        return max(span.end or span.start or 0 for span in self.spans)

    @property
    def is_whole(self) -> bool:
        """True when every span has ended, and has its parent here."""
        for span in self.spans:
            if span.running or not (span.parent_id is None or span.parent_id in self.by_id):
                return False
        return bool(self.roots)

    def ancestors(self, span: Span) -> list[Span]:
        """Outermost first."""
        found = {span.span_id: span}
        while (parent := self.by_id.get(span.parent_id or "")) and parent.span_id not in found:
            span = found[parent.span_id] = parent
        if self.summary:
            found.setdefault(self.summary.span_id, self.summary)
        return list(found.values())[:0:-1]

    def outermost(self, spans: list[Span]) -> list[Span]:
        """Those of `spans` that lie inside none of the others."""
        if len(spans) < 2:
            return spans
        inside = self._below(spans)
        return [span for span in spans if span.span_id not in inside]

    def innermost(self, spans: list[Span]) -> list[Span]:
        """Those of `spans` that hold none of the others."""
        if len(spans) < 2:
            return spans
        above: set[str] = set()
        for span in spans:
            while span.parent_id in self.by_id and span.parent_id not in above:
                span = self.by_id[span.parent_id]
                above.add(span.span_id)
        return [span for span in spans if span.span_id not in above]

    def inside(self, outer: Span, spans: list[Span]) -> list[Span]:
        below = self._below([outer])
        return [span for span in spans if span.span_id in below]

    def _below(self, spans: list[Span]) -> set[str]:
        children: dict[str | None, list[str]] = {}
        for span in self.spans:
            children.setdefault(span.parent_id, []).append(span.span_id)
        below: set[str] = set()
        waiting = [span.span_id for span in spans]
        while waiting:
            found = children.pop(waiting.pop(), [])
            below.update(found)
            waiting += found
        return below


def _start_order(span: Span) -> tuple[float, float, str]:
    return span.start or 0, -(span.end or 0), span.span_id


def _merged(first: Span, second: Span) -> Span:
    """One span from two records of it, such as its start and its end. The later record wins."""
    if (first.arrived, first.position) > (second.arrived, second.position):
        first, second = second, first
    running = first.running and second.running
    for name in _FIELDS:
        if getattr(second, name) in (None, ""):
            setattr(second, name, getattr(first, name))
    second.running = running
    second.window_end = max(first.window_end or 0, second.window_end or 0) or None
    return second
