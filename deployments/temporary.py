"""The temporary server that Prefect starts for a flow when no other is set."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from prefect.settings import get_current_settings

_SLOW_TO_IMPORT = ("ragvigil.validation.suite", "ragvigil.ragas_adapter.formulas")


def start_temporary_server() -> None:
    """It takes seconds, in a process of its own. The run's slow imports fit in that time."""
    settings = get_current_settings()
    if settings.api.url or not settings.server.ephemeral.enabled:
        return
    # Imported here, not in the thread: two threads that import one library can see half of it.
    from prefect.server.api.server import SubprocessASGIServer

    with ThreadPoolExecutor(1) as thread:
        starting = thread.submit(SubprocessASGIServer().start)
        for module in _SLOW_TO_IMPORT:
            import_module(module)
        starting.result()
