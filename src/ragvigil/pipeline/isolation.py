"""Finding the object or trace that kills the process.

A process that dies cannot say why. So a run keeps a file in `output` while it works, and a run that
finds one left behind first tries its work in a child process, whose death it can watch.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ragvigil.errors import RagvigilError, RunError
from ragvigil.metrics import plan
from ragvigil.metrics.isolation import each_confined, harmless_trace
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.child import Child
from ragvigil.pipeline.selection import keep_valid
from ragvigil.settings import Settings
from ragvigil.store.files import locate, storage_errors, write_bytes
from ragvigil.trace import Trace

T = TypeVar("T")

NOT_VALIDATED = "The trace could not be validated."
"""How the reason begins for a trace that is blamed before it is scored."""
_FILE = "_unfinished-run"
_CPU_SECONDS_TO_VALIDATE = 120
"""A batch takes a few, but a regular expression in `expectations` may never end."""


class UnfinishedRun:
    """The file that shows that a run is at work, or was killed. It is no lock: nothing waits."""

    def __init__(self, output: str | None) -> None:
        self._uri = f"{output}/{_FILE}" if output else None
        self._was_there: bool | None = None

    def begin(self) -> bool:
        """True if another run had left the file, whether it is dead or still working."""
        if self._was_there is None and self._uri:
            fs, path = locate(self._uri)
            with storage_errors(self._uri.removesuffix(f"/{_FILE}")):
                was_there = fs.isfile(path)
                write_bytes(self._uri, b"A run is at work, or was killed. Safe to delete.\n")
            self._was_there = was_there
        return bool(self._was_there)

    def end(self) -> None:
        if self._was_there is not None and self._uri:
            fs, path = locate(self._uri)
            # If the file stays, the next run only works through a child process.
            with suppress(RagvigilError), storage_errors(self._uri):
                fs.rm_file(path)


def has_unfinished_run(output: str) -> bool:
    """For a command that writes nothing, and may have no access to `output`."""
    with suppress(RagvigilError), storage_errors(output):
        fs, path = locate(f"{output}/{_FILE}")
        return bool(fs.isfile(path))
    return False


def fatal_errors(
    items: Sequence[T], try_in_child: Callable[[Sequence[T]], object], harmless: Sequence[T] = ()
) -> list[RunError | None]:
    """For each item, the error that it causes, if any."""

    def work(some: Sequence[T]) -> list[RunError | None]:
        try_in_child(some)
        return [None] * len(some)

    return each_confined(items, work, lambda: try_in_child(harmless), lambda _, error: error)


def without_fatal_traces(batch: Batch, settings: Settings, child: Child) -> Batch:
    """Those that the child cannot validate, redact and plan are moved to `rejected`."""

    def try_in_child(traces: Sequence[Trace]) -> None:
        child.call(partial(_validate_and_plan, traces, settings), _CPU_SECONDS_TO_VALIDATE)

    errors = fatal_errors(batch.traces, try_in_child, [harmless_trace()])
    reasons = {index: f"{NOT_VALIDATED} {error}" for index, error in enumerate(errors) if error}
    return batch.rejecting(reasons)


def _validate_and_plan(traces: Sequence[Trace], settings: Settings) -> None:
    for trace in keep_valid(Batch(traces=traces), settings, quick=True).traces:
        plan(trace, settings)
