"""Starting a flow from a terminal, and showing how it went."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ragvigil.cli.display import print_json
from ragvigil.cli.display_results import print_run
from ragvigil.cli.importing import long_lived_imports
from ragvigil.errors import RunError, UsageError
from ragvigil.flows.order import run_steps
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.run import Mode, Run, UnsuccessfulRun
from ragvigil.pipeline.summary import RunSummary
from ragvigil.settings import Settings, load_settings


def launch(
    source: str | None,
    output: str | None,
    config: str | None,
    as_json: bool,
    no_prefect: bool,
    *,
    fail_on_breach: bool = False,
    period: Window | None = None,
) -> None:
    settings = load_settings(config, source=source, output=output)
    if no_prefect and settings.dask_scheduler:
        raise UsageError("`dask_scheduler` works through Prefect. Drop it, or --no-prefect.")
    # Made before Prefect starts, even where it is not used, so that wrong settings fail at once.
    mode: Mode = "backfill" if period else "manual"
    run = Run(settings, mode=mode, period=period, fail_on_breach=fail_on_breach)
    _log_progress()
    try:
        if no_prefect:
            summary = run_steps(run)
        else:
            with through_prefect():
                with long_lived_imports():
                    from ragvigil.deployments.temporary import start_temporary_server
                    from ragvigil.flows import backfill, monitor

                start_temporary_server()
                if period:
                    summary = backfill(period.since, period.until, source, output, config)
                else:
                    summary = monitor(source, output, config, fail_on_breach=fail_on_breach)
    except UnsuccessfulRun as failure:
        if failure.summary and (as_json or failure.summary.dashboard):
            _show(failure.summary, settings, as_json)
        if failure.summary and (problem := failure.summary.commonest_problem):
            raise RunError(f"{failure} The commonest reason: {problem}") from None
        raise
    _show(summary, settings, as_json)


@contextmanager
def through_prefect(log_level: str = "CRITICAL") -> Iterator[None]:
    """Prefect would print a traceback for every error, so it keeps its log to its server."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", log_level)
    os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_ENABLED", "true")
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")
    import httpx

    try:
        yield
    except (httpx.HTTPError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("API|[Ss]erver", str(error)):
            raise
        print(
            "Error: The Prefect server did not answer. Start it or mend PREFECT_API_URL, and run "
            "again; `ragvigil run --no-prefect` needs none.",
            file=sys.stderr,
            flush=True,
        )
        # On a normal exit Prefect retries each event that it could not send, for many minutes.
        os._exit(RunError.exit_code)


def _log_progress() -> None:
    """Where there is no terminal to show a bar, a line for each batch shows progress."""
    log = logging.getLogger("ragvigil")
    log.setLevel(logging.WARNING if os.isatty(2) else logging.INFO)
    log.handlers = [logging.StreamHandler()]
    log.propagate = False


def _show(summary: RunSummary, settings: Settings, as_json: bool) -> None:
    if as_json:
        print_json(summary.to_dict())
    else:
        print_run(summary, settings)
