"""Confining a failure to the item that causes it.

An item is blamed only if it fails twice by itself, and a harmless item succeeds in between.
A kill, an outage or a broken installation therefore blames nothing.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from ragvigil.errors import RagvigilError, RunError, UnexpectedError, unforeseen
from ragvigil.judgement import Result
from ragvigil.metrics.planning import Job, Plan, plan
from ragvigil.settings.judge import ScoringSettings
from ragvigil.trace import Trace

T = TypeVar("T")
R = TypeVar("R")

FAILED_ALONE = "The trace could not be scored."
"""How the reason begins for a trace that is blamed."""
_CHUNK = 32


class Died(RunError):
    """A child process ended in the middle of its work."""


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
    plans: Sequence[Plan],
    score: Callable[[Sequence[Plan]], list[Result]],
    settings: ScoringSettings,
) -> list[Result]:
    return each_confined(plans, score, lambda: score([plan(harmless_trace(), settings)]), _failed)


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


def _failed(blamed: Plan, error: RunError) -> Result:
    reason = f"{FAILED_ALONE} {error}"
    return [
        choice.judgement(status="failed", reason=reason) if isinstance(choice, Job) else choice
        for choice in blamed.choices
    ]


def harmless_trace() -> Trace:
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
