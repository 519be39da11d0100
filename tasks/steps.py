"""The steps of `ragvigil.pipeline`, as Prefect tasks."""

from typing import Any

from prefect import get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.events import Event

from ragvigil.judgement import Usage
from ragvigil.pipeline import steps
from ragvigil.pipeline.batch import ScoredBatch
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.summary import RunSummary, SourceCoverage, attempt
from ragvigil.store.ledger import Ledger
from ragvigil.tasks.artifact import publish_artifact

# Arguments and results hold trace text, so Prefect must neither hash nor store them. Nor does it
# retry: each outside call has its own retries, and the next run carries on.
private_task = task(cache_policy=NO_CACHE, persist_result=False)

extract = private_task(steps.extract)
validate = private_task(steps.validate)
plan = private_task(steps.plan)
score = private_task(steps.score)
publish_judgements = private_task(steps.publish_judgements)
check = private_task(steps.check)
expire = private_task(steps.expire)


@private_task
def publish(scored: ScoredBatch, summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """Commit a batch to the tables."""
    summary = steps.publish(scored, summary, spec, ledger)
    get_run_logger().info("So far: %s.", summary.counts.describe())
    return summary


@private_task
def alert(
    summary: RunSummary, spec: RunSpec, ledger: Ledger, coverage: SourceCoverage, usage: Usage
) -> RunSummary:
    """Record the run, test the rules, and send what they call for, as Prefect events too."""
    return steps.alert(summary, spec, ledger, coverage, usage, _emit_event)


@private_task
def report(summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """Write the dashboard, and the run's artifact."""
    summary = attempt(steps.report, summary, spec, ledger)
    for note in summary.notes:
        get_run_logger().warning(note)
    return publish_artifact(summary)


@private_task
def write_back(summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    """Send new scores to the tracing tools."""
    written = steps.write_back(summary, spec, ledger)
    for note in written.notes[len(summary.notes) :]:
        get_run_logger().warning(note)
    return written


def _emit_event(event: dict[str, Any]) -> None:
    """Posted and awaited: Prefect's own `emit_event` only queues, and would hide a failure."""
    with get_client(sync_client=True) as client:
        client.request("POST", "/events", json=[Event(**event).model_dump(mode="json")])
