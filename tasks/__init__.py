"""One Prefect task for each step. docs/deployment.md shows them in a flow of your own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ragvigil.pipeline.extraction import Reader
from ragvigil.pipeline.selection import Planner
from ragvigil.pipeline.workers import Workers

if TYPE_CHECKING:
    from ragvigil.tasks.steps import *  # noqa: F403

_TASKS = (
    *("extract", "validate", "plan", "score", "publish", "publish_judgements"),
    *("check", "expire", "alert", "report", "write_back"),
)
__all__ = ["Planner", "Reader", "Workers", "without_prefect", *_TASKS]

_module = ContextVar("module", default="ragvigil.tasks.steps")


@contextmanager
def without_prefect() -> Iterator[None]:
    """Inside the block, `tasks.extract` and the rest are the functions that the tasks wrap."""
    token = _module.set("ragvigil.pipeline.steps")
    try:
        yield
    finally:
        _module.reset(token)


def __getattr__(name: str) -> Any:
    """Import Prefect, which takes seconds, only when a task is wanted."""
    if name in _TASKS:
        return getattr(import_module(_module.get()), name)
    raise AttributeError(f"module 'ragvigil.tasks' has no attribute {name!r}")
