"""ragvigil watches the quality of a RAG application in production."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ragvigil.api import compare, evaluate, load_scores, score, why

__all__ = ["compare", "evaluate", "load_scores", "score", "why"]
__version__ = "0.2.0.dev0"

# These libraries report usage unless told otherwise before they are imported.
# A variable that the user has set is left as it is.
_NO_TELEMETRY = {
    "RAGAS_DO_NOT_TRACK": "true",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}
os.environ.update({name: off for name, off in _NO_TELEMETRY.items() if name not in os.environ})


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "flows"})


def __getattr__(name: str) -> Any:
    """Load the scoring stack on first use, so that `ragvigil --help` stays quick."""
    if name in __all__:
        return getattr(import_module("ragvigil.api"), name)
    if name == "flows":
        return import_module("ragvigil.flows")
    raise AttributeError(f"module 'ragvigil' has no attribute {name!r}")
