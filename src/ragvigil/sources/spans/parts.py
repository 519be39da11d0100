"""Which spans of a trace hold its question, its contexts and its answer."""

from collections.abc import Iterable
from typing import TypeVar

from ragvigil.sources.spans.retrieval import contexts_of
from ragvigil.sources.spans.span import Span
from ragvigil.sources.spans.tree import Tree
from ragvigil.sources.values.payloads import Asked, answer_in, question_in

T = TypeVar("T")

_OPENING = 60
"""How much of a context is looked for in a prompt."""


def first(values: Iterable[T | None]) -> T | None:
    return next(filter(None, values), None)


class Parts:
    """The question and the answer are those of the outermost span around the retrieval."""

    def __init__(self, tree: Tree, retrievals: list[Span]) -> None:
        last = retrievals[-1] if retrievals else tree.spans[0]
        self._tree = tree
        self._around = [
            span
            for span in (*tree.ancestors(last), last)
            if span.kind in ("summary", "step", "model", None)
        ]
        self.models = [span for span in tree.spans if span.kind == "model"]
        self.generation = first(
            [span for span in self.models if (span.start or 0) >= (last.start or 0)]
        )

        answering, self._answer = self._outermost_answer()
        self.is_enclosed = answering is not None
        # An outer span with no question may hold the retrievals of other questions too.
        if answering and answering.parent_id and len(retrievals) > 1:
            outer = self._around[: self._around.index(answering)]
            if not first(question_in(span.input) for span in outer):
                retrievals = tree.inside(answering, retrievals) or retrievals
        self._retrievals = retrievals
        self.contexts = contexts_of(tree, retrievals)

    def _outermost_answer(self) -> tuple[Span | None, str | None]:
        generated = (self.generation and self.generation.start) or 0
        for span in self._around:
            # A step that ended before the model began has only formatted the documents.
            is_too_early = span.parent_id and span.end and span.end <= generated
            if not is_too_early and (answer := answer_in(span.output)):
                return span, answer
        return None, None

    def answer(self) -> str | None:
        if self._answer:
            return self._answer
        # A model that was called before the retrieval has only rewritten the question.
        searched = (self._retrievals[0].start or 0) if self._retrievals else 0
        models = [span for span in reversed(self.models) if (span.start or 0) >= searched]
        return first(answer_in(span.output) for span in models) or self._answer_of_later_step()

    def _answer_of_later_step(self) -> str | None:
        retrieved = max((span.end or 0 for span in self._retrievals), default=0)
        later = [
            span
            for span in self._tree.spans
            if span.kind == "step" and (span.start or 0) >= retrieved
        ]
        return first(answer_in(span.output) for span in reversed(self._tree.outermost(later)))

    def question(self) -> Asked | None:
        if asked := first(question_in(span.input) for span in self._around):
            return asked
        # A model's input may be the filled-in prompt, and a retriever's a rewrite.
        prompt = first(question_in(span.input) for span in reversed(self.models))
        query = first(question_in(span.input) for span in self._retrievals)
        if prompt and query:
            filling = [text.strip()[:_OPENING] for text in self.contexts or [query[0]]]
            if any(text in prompt[0] for text in filling):
                return query[0], prompt[1]
        return prompt or query
