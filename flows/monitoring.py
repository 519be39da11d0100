"""The flows, whose parameters Prefect's UI shows as a form.

Prefect stores parameters, so none of them is a secret: those come from the settings.
"""

from datetime import datetime
from typing import Annotated, Any

from prefect import flow
from prefect.runtime import flow_run
from pydantic import BeforeValidator

from ragvigil import tasks
from ragvigil.flows.order import run_steps
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.run import Run
from ragvigil.pipeline.summary import RunSummary
from ragvigil.settings import Settings, load_settings

Place = Annotated[str, BeforeValidator(str)]
"""Text in the form. A caller in Python may give a Path."""


@flow(name="ragvigil-monitor", persist_result=False)
def monitor(
    source: Place | None = None,
    output: Place | None = None,
    config: Place | None = None,
    metrics: list[str] | None = None,
    score_threshold: float | None = None,
    sample: float | None = None,
    scheduled: bool = False,
    fail_on_breach: bool = False,
) -> RunSummary:
    """Score whatever is new in a source, publish the tables, and alert.

    Args:
        source: A file, folder, glob or s3:// prefix. Anything left empty comes from the settings.
        output: The folder or s3:// prefix that holds the tables.
        config: The settings file, on the machine that runs the flow.
        metrics: The metrics to score, where a trace's fields allow.
        score_threshold: The score that a trace needs on each metric to pass.
        sample: The share of traces to score.
        scheduled: Look back only `lookback_days`, not through the whole source.
        fail_on_breach: Fail the run if a mean is below its line.
    """
    settings = load_settings(
        config,
        source=source,
        output=output,
        metrics=metrics,
        score_threshold=score_threshold,
        sample=sample,
    )
    mode = "scheduled" if scheduled else "manual"
    return _run(settings, mode=mode, fail_on_breach=fail_on_breach)


@flow(name="ragvigil-backfill", persist_result=False)
def backfill(
    since: datetime,
    until: datetime,
    source: Place | None = None,
    output: Place | None = None,
    config: Place | None = None,
    sample: float | None = None,
) -> RunSummary:
    """Score the traces of a past period. Notifies nobody.

    Args:
        since: The start of the period, by the traces' own times.
        until: Its end, which is not included.
        source: A file, folder, glob or s3:// prefix. Anything left empty comes from the settings.
        output: The folder or s3:// prefix that holds the tables.
        config: The settings file, on the machine that runs the flow.
        sample: The share of traces to score.
    """
    settings = load_settings(config, source=source, output=output, sample=sample)
    return _run(settings, mode="backfill", period=Window.between(since, until))


def _run(settings: Settings, **options: Any) -> RunSummary:
    run = Run(
        settings,
        run_id=flow_run.id,
        workers=tasks.workers_for(settings),
        emit_event=tasks.emit_alert_event,
        **options,
    )
    return run_steps(run, tasks)
