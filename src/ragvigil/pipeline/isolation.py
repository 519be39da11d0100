"""Confining a failure to the trace or object that causes it, even one that kills the process.

A process that dies cannot say why. So a run keeps a file in `output` while it works, and a run that
finds one left behind does its reading and scoring in a child process, whose death it can watch.

Something is blamed only if it fails twice by itself, and a harmless stand-in succeeds in between.
A kill, an outage or a broken installation therefore blames nothing.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from ragvigil.errors import RagvigilError, RunError, UnexpectedError, unforeseen
from ragvigil.metrics import Job, Plan, plan
from ragvigil.pipeline.batch import Result
from ragvigil.settings import Settings
from ragvigil.store.files import locate, storage_errors, write_bytes
from ragvigil.trace import Trace

T = TypeVar("T")
R = TypeVar("R")

FAILED_ALONE = "The trace could not be scored."
"""How the reason begins for a trace that is blamed."""
_CHUNK = 32
_FLAG = "_unfinished-run"


class Died(RunError):
    """The child process ended in the middle of its work."""


class UnfinishedRun:
    """The file that shows that a run is at work, or was killed. It is no lock: nothing waits."""

    def __init__(self, output: str | None) -> None:
        self._uri = f"{output}/{_FLAG}" if output else None
        self._was_there: bool | None = None

    def begin(self) -> bool:
        """True if another run had left the file, whether it is dead or still working."""
        if self._was_there is None and self._uri:
            fs, path = locate(self._uri)
            with storage_errors(self._uri.removesuffix(f"/{_FLAG}")):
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


def each_confined(
    items: Sequence[T],
    work: Callable[[Sequence[T]], Sequence[R]],
    control: Callable[[], object],
    blamed: Callable[[T, RunError], R],
) -> list[R]:
    """`work`'s result for each item, or `blamed`'s for one that makes it fail."""
    results = _attempt(work, items)
    if not isinstance(results, RunError):
        return list(results)
    if len(items) > 1:
        size = _CHUNK if len(items) > _CHUNK else 1
        parts = (items[start : start + size] for start in range(0, len(items), size))
        return [result for part in parts for result in each_confined(part, work, control, blamed)]
    control()
    results = _attempt(work, items)
    return [blamed(items[0], results)] if isinstance(results, RunError) else list(results)


def score_confined(
    plans: Sequence[Plan], score: Callable[[Sequence[Plan]], list[Result]], settings: Settings
) -> list[Result]:
    return each_confined(plans, score, lambda: score([plan(_harmless(), settings)]), _failed)


def _attempt(
    work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]
) -> Sequence[R] | RunError:
    try:
        return work(items)
    except (Died, UnexpectedError) as error:
        return error
    except RagvigilError:
        raise  # A known cause, such as storage or a setting, which is no item's fault.
    except Exception as error:
        return unforeseen(error)


def _failed(culprit: Plan, error: RunError) -> Result:
    reason = f"{FAILED_ALONE} {error}"
    return [
        step.judgement(status="failed", reason=reason) if isinstance(step, Job) else step
        for step in culprit.steps
    ]


def _harmless() -> Trace:
    fact = "The library opens at nine."
    return Trace(
        trace_id="control",
        timestamp=datetime.now(UTC),
        user_input="When does the library open?",
        response=fact,
        retrieved_contexts=[fact],
        reference=fact,
        reference_contexts=[fact],
        ends_conversation=True,
    )
