"""Importing large libraries without paying the garbage collector for them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived_imports() -> Iterator[None]:
    """Modules last as long as the process, yet scanning them costs a fifth of an idle run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
