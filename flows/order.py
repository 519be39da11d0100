"""The order of the tasks. It imports no Prefect, so that `--no-prefect` can follow it too."""

from ragvigil import tasks
from ragvigil.errors import RagvigilError
from ragvigil.pipeline.ledger_reader import LedgerReader
from ragvigil.pipeline.rescoring import RescorePlanner, StoredReader
from ragvigil.pipeline.selection import Planner
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.summary import RunSummary, attempt
from ragvigil.pipeline.workers import Workers
from ragvigil.store.ledger import Ledger


def score_new_traces(spec: RunSpec, workers: Workers) -> RunSummary:
    """The monitor, and a backfill."""
    ledger = spec.open_ledger()
    reader = LedgerReader(spec, ledger, workers)
    planner = Planner(spec.settings, ledger, is_scheduled=spec.mode == "scheduled")
    summary = RunSummary(run_id=spec.run_id, source=spec.source, output=spec.output)

    try:
        with workers, reader:
            while batch := tasks.extract(reader, summary):
                valid = tasks.validate(batch, spec.settings)
                planned = tasks.plan(valid, planner)
                scored = tasks.score(planned, workers)
                summary = tasks.publish(scored, summary, spec, ledger)
            summary = tasks.check(summary, spec, ledger, reader)
    except RagvigilError as error:
        summary = summary.with_failure(error)

    # No alert must mean no problem, so each of these runs whatever failed before it.
    coverage, usage = reader.coverage(), workers.usage
    summary = attempt(tasks.expire, summary, spec, ledger)
    summary = attempt(tasks.alert, summary, spec, ledger, coverage, usage)
    return _finish(summary, spec, ledger)


def score_stored_traces(spec: RunSpec, workers: Workers) -> RunSummary:
    """A rescore. Its `alert` records the run, and sends nothing."""
    ledger = spec.open_ledger()
    reader, planner = StoredReader(spec, ledger, workers.scorer), RescorePlanner(spec.settings)
    summary = RunSummary(run_id=spec.run_id, source=spec.source, output=spec.output)

    try:
        with workers:
            while batch := tasks.extract(reader, summary):
                planned = tasks.plan(batch, planner)
                scored = tasks.score(planned, workers)
                summary = tasks.publish_judgements(scored, summary, spec, ledger)
    except RagvigilError as error:
        summary = summary.with_failure(error)

    summary = attempt(tasks.alert, summary, spec, ledger, reader.coverage(), workers.usage)
    return _finish(summary, spec, ledger)


def run_without_prefect(spec: RunSpec) -> RunSummary:
    order = score_stored_traces if spec.mode == "rescore" else score_new_traces
    with tasks.without_prefect():
        return order(spec, Workers(spec.settings, spec.output))


def _finish(summary: RunSummary, spec: RunSpec, ledger: Ledger) -> RunSummary:
    summary = attempt(tasks.report, summary, spec, ledger)
    if spec.settings.write_back.is_on:
        summary = attempt(tasks.write_back, summary, spec, ledger)
    summary.raise_for_failure()
    return summary
