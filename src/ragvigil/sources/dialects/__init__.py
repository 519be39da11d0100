"""Tracing tools' exports. Each module recognises its records by their keys, and yields spans."""

from collections.abc import Iterable, Set
from typing import Protocol

from ragvigil.sources.dialects import langfuse, langsmith, mlflow, otlp, phoenix
from ragvigil.sources.paths import Record
from ragvigil.sources.spans.span import Span


class Dialect(Protocol):
    NAME: str
    READS: dict[str, str]
    """Where the question, contexts and answer come from, for `ragvigil inspect`."""

    def fits(self, keys: Set[str]) -> bool: ...

    def spans(self, record: Record, source: str) -> Iterable[Span]: ...


_DIALECTS: tuple[Dialect, ...] = (otlp, langsmith, langfuse, mlflow, phoenix)


def dialect_of(keys: Set[str]) -> Dialect | None:
    return next((dialect for dialect in _DIALECTS if dialect.fits(keys)), None)
