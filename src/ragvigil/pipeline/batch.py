"""The unit of work: what is read, scored and committed together."""

from collections import Counter
from collections.abc import Collection

from ragvigil.judgement import Deferred, Judgement
from ragvigil.pipeline.summary import Counts
from ragvigil.store.files import SourceObject
from ragvigil.trace import Rejected, Trace


class Batch:
    """Each step narrows `traces`, and counts what it took out.

    A plain class, because Prefect walks through dataclasses that are passed to a task.
    """

    def __init__(self) -> None:
        self.traces: list[Trace] = []
        self.rejected: list[Rejected] = []
        self.counts = Counts()
        self.outside_period = 0
        """Good records that a backfill passed over. They are in none of the counts."""
        self.results: list[list[Judgement] | Deferred] = []
        """One for each of `traces`, once they are scored."""

        self.objects: list[SourceObject] = []
        """The objects that have been read to their end once this batch is committed."""
        self.sources_of_spans: Collection[str] = ()
        """The URIs of the objects that have held spans so far."""
        self.spans: tuple[bytes, int] | None = None
        """The buffer of waiting spans to commit with those objects, and its number of traces."""
        self.tries: Counter[str] | None = None
        """In a batch of traces that earlier runs left pending: the tries of each, by its key."""

    def count_what_it_holds(self) -> None:
        """For a reading that keeps no waiting spans, and so counts a trace only once released."""
        self.counts.read = len(self.traces) + len(self.rejected) + self.counts.ignored
