"""The steps of `ragvigil.pipeline`, as Prefect sees them."""

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from ragvigil.pipeline import steps
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.run import Run
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import Settings
from ragvigil.tasks.artifact import publish_artifact

# Arguments and results hold trace text, so Prefect must neither hash nor store them. Nor does it
# retry: each outside call has its own retries, and the next run carries on.
step = task(cache_policy=NO_CACHE, persist_result=False)

extract = step(steps.extract)
validate = step(steps.validate)
plan = step(steps.plan)
score = step(steps.score)
check = step(steps.check)
expire = step(steps.expire)
alert = step(steps.alert)


@step
def publish(run: Run, batch: Batch) -> None:
    steps.publish(run, batch)
    get_run_logger().info("So far: %s.", run.summary.counts.describe())


@step
def report(run: Run) -> None:
    with run.surviving_errors():
        steps.report(run)
    for note in run.summary.notes:
        get_run_logger().warning(note)
    publish_artifact(run.summary)


def workers_for(settings: Settings) -> Workers:
    if settings.dask_scheduler is None:
        return Workers()
    from ragvigil.tasks.dask import DaskWorkers

    return DaskWorkers(settings, as_task=step)
