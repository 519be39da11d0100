"""One run of the monitor: what it was asked for, what it holds open, and how it ended."""

import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, Self

from ragvigil.alerts import check_rules, lines
from ragvigil.errors import RagvigilError, UsageError
from ragvigil.judgement import Deferred
from ragvigil.metrics import Scorer
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.intake import Intake
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.summary import RunSummary
from ragvigil.pipeline.workers import Workers
from ragvigil.progress import Progress
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of, source_of
from ragvigil.sources import GoldenSet
from ragvigil.store.files import SourceObject
from ragvigil.store.ledger import Ledger
from ragvigil.store.schemas import scores_schema
from ragvigil.store.tables import Tables
from ragvigil.validation import check_expectations

Mode = Literal["manual", "scheduled", "backfill"]


class UnsuccessfulRun(RagvigilError):
    """The run failed, or its gate did. `summary` says what it did all the same."""

    def __init__(self, message: str, exit_code: int = 3, summary: RunSummary | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.summary = summary


class Run:
    def __init__(
        self,
        settings: Settings,
        *,
        mode: Mode = "manual",
        period: Window | None = None,
        fail_on_breach: bool = False,
        run_id: str | None = None,
        workers: Workers | None = None,
        emit_event: Callable[[dict[str, Any]], None] = lambda event: None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        check_rules(settings)
        check_expectations(settings)
        if fail_on_breach and not lines(settings):
            raise UsageError("The gate has no line to test. Add a rule with `below`.")
        if mode == "scheduled" and not settings.output:
            raise UsageError("A scheduled run may start in any folder. Set `output`.")
        self.settings = settings
        self.mode = mode
        self.period = period
        """The traces' times that a backfill covers."""
        self.fail_on_breach = fail_on_breach
        self.workers = workers or Workers()
        self.emit_event = emit_event
        self.clock = clock
        self.started_at = clock()

        self.source, self.output = source_of(settings), output_of(settings)
        if f"{self.source}/".startswith(f"{self.output}/"):
            raise UsageError("The source lies inside `output`. Name another folder as `output`.")
        run_id = run_id or str(uuid.uuid4())
        self.tables = Tables(self.output)
        schema = scores_schema(settings.selected_metrics, settings.segments)
        self.ledger = Ledger(self.tables, run_id, schema)

        self.batches: Generator[Batch] | None = None
        self.due: dict[str, SourceObject] = {}
        """The objects that are still to be read, by URI."""
        self.retries: dict[str, set[int | None]] = {}
        """For each unchanged object among them, the positions to take. None stands for all."""
        self.newest_arrival: datetime | None = None
        self.stopped_by: Deferred | None = None
        """The outage, or the budget, that made the run stop reading."""
        self.intake = Intake()
        self.text_removed_before: datetime | None = None

        self.summary = RunSummary(run_id=run_id, source=self.source, output=self.output)
        self.error: RagvigilError | None = None
        self._resources = ExitStack()
        self._resources.callback(self.workers.close)
        self.progress = self._resources.enter_context(Progress())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_reading()
        self._resources.close()

    @cached_property
    def scorer(self) -> Scorer:
        return self._resources.enter_context(Scorer(self.settings, self.output))

    @cached_property
    def golden(self) -> GoldenSet | None:
        return GoldenSet.named_in(self.settings)

    def stop_reading(self) -> None:
        if self.batches is not None:
            self.batches.close()

    def note(self, text: str) -> None:
        if text not in self.summary.notes:
            self.summary.notes.append(text)

    def count_waiting(self) -> None:
        """Square the counts with the ledger, whose state another run may have moved."""
        counts, waiting = self.summary.counts, self.ledger.state.waiting
        counts.carried_in += max(waiting - counts.pending, 0)
        counts.duplicates += max(counts.pending - waiting, 0)
        counts.pending = waiting

    @contextmanager
    def surviving_errors(self) -> Iterator[None]:
        """Keep the first error for the end, so that the steps after the block still run."""
        try:
            yield
        except RagvigilError as error:
            self.error = self.error or error
            self.summary.error = str(self.error)

    def conclude(self) -> RunSummary:
        if self.error:
            raise UnsuccessfulRun(str(self.error), self.error.exit_code, self.summary)
        if self.summary.breaches:
            raise UnsuccessfulRun(" ".join(self.summary.breaches), 1, self.summary)
        return self.summary
