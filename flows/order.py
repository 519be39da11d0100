"""The order of the steps."""

from types import ModuleType

from ragvigil.pipeline import steps as plain_steps
from ragvigil.pipeline.run import Run
from ragvigil.pipeline.summary import RunSummary


def run_steps(run: Run, steps: ModuleType = plain_steps) -> RunSummary:
    """Run the steps as plain functions or, given `ragvigil.tasks`, as Prefect tasks."""
    with run:
        with run.surviving_errors():
            while batch := steps.extract(run):
                steps.validate(run, batch)
                steps.plan(run, batch)
                steps.score(run, batch)
                steps.publish(run, batch)
            steps.check(run)

        # Silence means healthy, so each of these runs whatever failed before it.
        for step in (steps.expire, steps.alert, steps.report):
            with run.surviving_errors():
                step(run)
    return run.conclude()
