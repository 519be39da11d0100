"""Starting a flow from a terminal, and showing how it went."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ragvigil.cli.display import print_json
from ragvigil.cli.display_results import print_run
from ragvigil.errors import RunError, UsageError
from ragvigil.flows.order import run_without_prefect
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.spec import Mode, RunSpec
from ragvigil.pipeline.summary import RunSummary, UnsuccessfulRun
from ragvigil.settings import Settings, load_settings

_PREFECT_DEFAULTS = {
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}


def launch(
    mode: Mode,
    source: str | None,
    output: str | None,
    config: str | None,
    as_json: bool,
    no_prefect: bool,
    *,
    fail_on_breach: bool = False,
    period: Window | None = None,
) -> None:
    configure_prefect(log_level="CRITICAL")
    settings = load_settings(config, source=source, output=output)
    if no_prefect and settings.dask_scheduler:
        raise UsageError("`dask_scheduler` works through Prefect. Drop it, or --no-prefect.")
    # The flow makes its own spec. This one lets wrong settings fail before Prefect starts.
    spec = RunSpec(settings, mode, period, fail_on_breach)
    _log_progress()
    try:
        summary = (
            run_without_prefect(spec) if no_prefect else _run_flow(spec, source, output, config)
        )
    except UnsuccessfulRun as failure:
        if failure.summary and (as_json or failure.summary.dashboard):
            _show(failure.summary, settings, as_json)
        if failure.summary and (problem := failure.summary.commonest_problem):
            raise RunError(f"{failure} The commonest reason: {problem}") from None
        raise
    _show(summary, settings, as_json)


def _run_flow(
    spec: RunSpec, source: str | None, output: str | None, config: str | None
) -> RunSummary:
    with exit_if_prefect_is_down():
        from ragvigil.deployments.servers import start_temporary_server
        from ragvigil.flows import backfill, monitor, rescore

        start_temporary_server()
        if spec.period is None:
            return monitor(source, output, config, fail_on_breach=spec.fail_on_breach)
        if spec.mode == "rescore":
            return rescore(spec.period.since, spec.period.until, spec.output, config)
        return backfill(spec.period.since, spec.period.until, source, output, config)


def configure_prefect(log_level: str) -> None:
    """Call before importing Prefect. Its log is kept quiet, or every error prints a traceback."""
    defaults = _PREFECT_DEFAULTS | {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": log_level}
    os.environ.update({name: value for name, value in defaults.items() if name not in os.environ})


@contextmanager
def exit_if_prefect_is_down() -> Iterator[None]:
    import httpx

    try:
        yield
    except (httpx.HTTPError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("API|[Ss]erver", str(error)):
            raise
        print(
            "Error: The Prefect server did not answer. Start it or fix PREFECT_API_URL, and run "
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
