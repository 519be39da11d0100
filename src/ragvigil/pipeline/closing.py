"""The end of a run: its row in `runs`, the alert rules, and their messages."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from ragvigil import alerts
from ragvigil.errors import RagvigilError, UsageError, guarded
from ragvigil.pipeline.gating import NoEvidence
from ragvigil.pipeline.intake import BadInput
from ragvigil.pipeline.run import Run
from ragvigil.store.ledger import LostRace
from ragvigil.store.schemas import FORMAT_VERSION
from ragvigil.store.state import State
from ragvigil.store.tables import Tables


def close(run: Run) -> None:
    run.summary.usage = run.scorer.usage
    run.summary.objects_left = len(run.due) if run.stopped_by or run.error else 0
    try:
        if _never_began(run):
            return
        _until_committed(run, _record)
    except RagvigilError as error:
        _raise_the_alarm_without_state(run, error)
        raise
    if run.mode != "backfill":
        _send(run)


def _never_began(run: Run) -> bool:
    """A mistyped first command leaves no tables behind, and wakes nobody."""
    return isinstance(run.error, UsageError) and run.mode != "scheduled" and not run.tables.exist()


@guarded
def _until_committed(run: Run, commit: Callable[[Run], None]) -> None:
    # A race is lost only to a run that made progress, so this ends.
    while True:
        run.ledger.catch_up()
        run.count_waiting()
        try:
            return commit(run)
        except LostRace:
            continue


def _record(run: Run) -> None:
    state, now = _with_settings(run, run.ledger.state), run.clock()
    changes = []
    if run.mode != "backfill":
        state = state.but(bad_input=_bad_input(run, state))
        review = alerts.review(state.alerts, run.tables, _facts(run, state), run.settings, now)
        state, changes = state.but(alerts=review.state), review.changes
        run.summary.alerts = review.active
    run.ledger.commit(state, now, runs=[_run_row(run)], alerts=changes)


def _send(run: Run) -> None:
    """Send first and commit after: a crash may repeat a message, and never loses one."""
    delivery = alerts.deliver(
        run.ledger.state.alerts, run.settings, run.clock(), emit_event=run.emit_event
    )
    for problem in delivery.problems:
        run.note(problem)

    def mark(run: Run) -> None:
        state = run.ledger.state
        marked = alerts.mark_delivered(state.alerts, delivery.sent)
        run.ledger.commit(state.but(alerts=marked), run.clock())

    if delivery.sent:
        _until_committed(run, mark)


def _raise_the_alarm_without_state(run: Run, error: RagvigilError) -> None:
    """With `output` out of reach nothing can be remembered, so every such run sends its alert."""
    if run.mode == "backfill":
        return
    facts = replace(_facts(run, State()), error=_failure(run) or str(error))
    with tempfile.TemporaryDirectory() as nowhere:
        review = alerts.review({}, Tables(nowhere), facts, run.settings, run.clock())
    alerts.deliver(review.state, run.settings, run.clock(), emit_event=run.emit_event)


def _with_settings(run: Run, state: State) -> State:
    judges = run.scorer.judges
    fields = run.settings.model_dump(include={"fields", "golden"}, exclude_none=True)
    again = "A new `output` scores the past again."
    changed = [metric for metric, judge in judges.items() if state.judges.get(metric) != judge]
    if state.judges and changed:
        run.note(f"A new judge or metric applies from now on: {', '.join(changed)}. {again}")
    if state.fields is not None and state.fields != fields:
        run.note(f"A change of [fields] or `golden` applies from now on. {again}")
    removed_before = run.text_removed_before or state.text_removed_before
    return state.but(judges=judges, fields=fields, text_removed_before=removed_before)


def _failure(run: Run) -> str | None:
    return None if isinstance(run.error, NoEvidence) else run.summary.error


def _bad_input(run: Run, state: State) -> str | None:
    """A change of schema is over when good records come, not when an hour brings none."""
    if isinstance(run.error, BadInput):
        return str(run.error)
    return None if run.intake.new_good > run.intake.new_bad else state.bad_input


def _facts(run: Run, state: State) -> alerts.RunFacts:
    stop, intake = run.stopped_by, run.intake
    # An empty object is no arrival, but one that the run did not get to may be.
    arrival = run.newest_arrival if run.due else state.newest_arrival or run.newest_arrival
    return alerts.RunFacts(
        read=intake.new_good + intake.new_bad,
        quarantined=intake.new_bad,
        scored=run.summary.counts.scored,
        waiting_for_judge=len(state.pending),
        objects_left=run.summary.objects_left,
        newest_arrival=arrival,
        judge_problem=stop.reason if stop and stop.cause == "outage" else None,
        error=_failure(run) or state.bad_input,
    )


def _run_row(run: Run) -> dict[str, Any]:
    summary = run.summary
    return {
        "started_at": run.started_at,
        "finished_at": run.clock(),
        "mode": run.mode,
        "status": "failed" if _failure(run) else "ok",
        "error": _failure(run),
        **asdict(summary.counts),
        "objects_read": summary.objects_read,
        "objects_left": summary.objects_left,
        "newest_arrival": run.newest_arrival,
        **asdict(summary.usage),
        "settings": run.settings.model_dump_json(),
        "format_version": FORMAT_VERSION,
    }
