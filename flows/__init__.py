"""The Prefect flows: `monitor`, `backfill` and `rescore`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ragvigil.flows.monitoring import backfill, monitor, rescore

__all__ = ["backfill", "monitor", "rescore"]


def __getattr__(name: str) -> Any:
    """Import Prefect on first use, so that `order` can run without it."""
    if name in __all__:
        return getattr(import_module("ragvigil.flows.monitoring"), name)
    raise AttributeError(f"module 'ragvigil.flows' has no attribute {name!r}")
