"""Errors that a user can act on.

A message is one line that names the cause and the remedy. It never quotes trace text or a secret,
because Prefect stores exception messages.
"""

import os
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

DEBUG_VARIABLE = "RAGVIGIL_DEBUG"


class RagvigilError(Exception):
    exit_code = 3


class UsageError(RagvigilError, ValueError):
    """Wrong usage, settings or input. A rerun does not help until it is fixed."""

    exit_code = 2


class RunError(RagvigilError):
    """The run could not finish. Nothing is lost, and a rerun carries on."""


class UnexpectedError(RunError):
    """An error that nothing foresaw."""


def is_debugging() -> bool:
    return os.environ.get(DEBUG_VARIABLE, "").lower() not in ("", "0", "false", "no", "off")


def print_if_debugging(error: BaseException) -> None:
    """In debug mode the whole traceback goes to standard error, and nowhere else."""
    if is_debugging():
        traceback.print_exception(error)


def unforeseen(error: Exception) -> RunError:
    """Names an error's type and place. Its message is left out, since it may quote a trace."""
    print_if_debugging(error)
    frames = reversed(traceback.extract_tb(error.__traceback__)[1:][-4:])
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return UnexpectedError(
        f"Unexpected {type(error).__name__} ({places}). Run again with --debug, or "
        f"{DEBUG_VARIABLE}=1, to see its message, and report it as a bug."
    )


def guarded(function: Callable[P, T]) -> Callable[P, T]:
    """Let only RagvigilErrors out."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except RagvigilError:
            raise
        except Exception as error:
            raise unforeseen(error) from None

    return call
