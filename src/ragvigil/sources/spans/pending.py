"""The spans of one trace while it is pending, in memory and as they are stored."""

import base64
import math
from dataclasses import dataclass, field, fields
from operator import attrgetter

import orjson
import zstandard

from ragvigil.sources.spans.span import Span
from ragvigil.sources.spans.tree import Tree
from ragvigil.sources.values.document_ids import ids_in, with_ids

_FIELDS = [field.name for field in fields(Span)]
_values_of = attrgetter(*_FIELDS)


@dataclass(slots=True)
class PendingSpans:
    """One trace's spans. `SpanBuffer.release` compresses those that still wait, about tenfold."""

    fresh: list[Span] = field(default_factory=list)
    packed: list[bytes] = field(default_factory=list)
    span_count: int = 0
    arrived: float = 0
    """When the newest object that holds one of its spans was written."""
    began: float = -math.inf
    """No object written before this can hold one of its spans."""
    is_unfinished: bool = False
    """The trace was incomplete when last assembled, and no span has been added since."""

    def tree(self) -> Tree:
        return Tree(self.spans())

    def spans(self) -> list[Span]:
        chunks = map(orjson.loads, map(zstandard.decompress, self.packed))
        spans = [Span(*row) for rows in chunks for row in rows]
        for span in spans:
            if span.documents and span.document_ids:
                span.documents = with_ids(span.documents, span.document_ids)
        return spans + self.fresh

    def pack(self) -> None:
        if self.fresh:
            for span in self.fresh:
                span.document_ids = ids_in(span.documents)
            rows = orjson.dumps(list(map(_values_of, self.fresh)))
            self.packed.append(zstandard.compress(rows, 1))
            self.fresh = []

    def as_data(self) -> list[object]:
        self.pack()
        chunks = [base64.b64encode(chunk).decode() for chunk in self.packed]
        return [chunks, self.span_count, self.arrived, self.began]

    @classmethod
    def from_data(
        cls, chunks: list[str], span_count: int, arrived: float, began: float | None
    ) -> "PendingSpans":
        packed = list(map(base64.b64decode, chunks))
        return cls([], packed, span_count, arrived, -math.inf if began is None else began)
