"""The flows, whose parameters Prefect's UI shows as a form. order.py has their tasks."""

from datetime import datetime
from typing import Annotated, Any
from uuid import uuid4

from prefect import flow
from prefect.runtime import flow_run
from pydantic import BeforeValidator

from ragvigil.flows.order import score_new_traces, score_stored_traces
from ragvigil.flows.parameters import settings_for
from ragvigil.pipeline.partitions import Window
from ragvigil.pipeline.spec import Mode, RunSpec
from ragvigil.pipeline.summary import RunSummary
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import Settings
from ragvigil.tasks.dask import DaskWorkers

PathOrUri = Annotated[str, BeforeValidator(str)]
"""Text in the form. A caller in Python may give a Path."""


@flow(name="ragvigil-monitor", persist_result=False)
def monitor(
    source: PathOrUri | None = None,
    output: PathOrUri | None = None,
    config: PathOrUri | None = None,
    metrics: list[str] | None = None,
    score_threshold: float | None = None,
    sample: float | None = None,
    scheduled: bool = False,
    fail_on_breach: bool = False,
    segments: list[str] | None = None,
    thresholds: dict[str, float] | None = None,
    lookback_days: float | None = None,
    batch_size: int | None = None,
) -> RunSummary:
    """Score whatever is new in a source, publish the tables, and alert.

    Args:
        source: A file, folder, glob or bucket prefix. Anything left empty comes from the settings.
        output: The folder or bucket prefix that holds the tables.
        config: The settings file. A run of a deployment cannot change it.
        metrics: The metrics to score, by name, where a trace's fields allow.
        score_threshold: The score that a trace needs on each metric to pass.
        sample: The share of traces to score.
        scheduled: Look back only `lookback_days`, not through the whole source.
        fail_on_breach: Fail the run if the scores fail the gate.
        segments: What to break scores down by, such as `model` or `metadata.tenant`.
        thresholds: The score needed to pass, for single metrics.
        lookback_days: How far back a scheduled run looks.
        batch_size: How many traces are scored between two commits.
    """
    settings = settings_for(
        config,
        metrics,
        source=source,
        output=output,
        score_threshold=score_threshold,
        sample=sample,
        segments=segments,
        thresholds=thresholds,
        lookback_days=lookback_days,
        batch_size=batch_size,
    )
    spec = _spec(settings, "scheduled" if scheduled else "manual", fail_on_breach=fail_on_breach)
    return score_new_traces(spec, _workers(spec))


@flow(name="ragvigil-backfill", persist_result=False)
def backfill(
    since: datetime,
    until: datetime,
    source: PathOrUri | None = None,
    output: PathOrUri | None = None,
    config: PathOrUri | None = None,
    sample: float | None = None,
    metrics: list[str] | None = None,
    segments: list[str] | None = None,
) -> RunSummary:
    """Score the traces of a past period. Notifies nobody.

    Args:
        since: The start of the period, by the traces' own times.
        until: Its end, which is not included.
        source: A file, folder, glob or bucket prefix. Anything left empty comes from the settings.
        output: The folder or bucket prefix that holds the tables.
        config: The settings file. A run of a deployment cannot change it.
        sample: The share of traces to score.
        metrics: The metrics to score, by name, where a trace's fields allow.
        segments: What to break scores down by, such as `model` or `metadata.tenant`.
    """
    settings = settings_for(
        config, metrics, source=source, output=output, sample=sample, segments=segments
    )
    spec = _spec(settings, "backfill", period=Window.between(since, until))
    return score_new_traces(spec, _workers(spec))


@flow(name="ragvigil-rescore", persist_result=False)
def rescore(
    since: datetime | None = None,
    until: datetime | None = None,
    output: PathOrUri | None = None,
    config: PathOrUri | None = None,
    sample: float | None = None,
    metrics: list[str] | None = None,
) -> RunSummary:
    """Score stored traces with the present judge and metrics. Notifies nobody.

    Args:
        since: The start of the period, by the traces' own times. Left empty, it has none.
        until: Its end, which is not included.
        output: The folder or bucket prefix that holds the tables.
        config: The settings file. A run of a deployment cannot change it.
        sample: The share of traces to score.
        metrics: The metrics to score, by name, where a trace's fields allow.
    """
    settings = settings_for(config, metrics, output=output, sample=sample)
    spec = _spec(settings, "rescore", period=Window.between(since, until))
    return score_stored_traces(spec, _workers(spec))


def _spec(settings: Settings, mode: Mode, **options: Any) -> RunSpec:
    # `monitor.fn(...)` runs outside a flow run, which then has no id.
    return RunSpec(settings, mode, run_id=flow_run.id or str(uuid4()), **options)


def _workers(spec: RunSpec) -> Workers:
    kind = DaskWorkers if spec.settings.dask_scheduler else Workers
    return kind(spec.settings, spec.output)
