"""The end of a run: its row in `runs`, the alert rules, and their messages."""

import dataclasses
import logging
import tempfile
from datetime import datetime
from typing import Any

from attrs import asdict, evolve

from ragvigil import alerts
from ragvigil.alerts.notify.channels import EmitEvent
from ragvigil.analysis.gate import NoEvidence
from ragvigil.errors import RagvigilError, UsageError
from ragvigil.metrics import judges_of
from ragvigil.pipeline import pending_text
from ragvigil.pipeline.changes import notes_on_changes
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.summary import BadInput, RunSummary, SourceCoverage
from ragvigil.settings import Settings
from ragvigil.store.ledger import Ledger
from ragvigil.store.rows import as_json
from ragvigil.store.schemas import FORMAT_VERSION
from ragvigil.store.staging import State
from ragvigil.store.tables import Tables

log = logging.getLogger(__name__)


def record_and_send(
    summary: RunSummary,
    coverage: SourceCoverage,
    spec: RunSpec,
    ledger: Ledger,
    emit_event: EmitEvent,
) -> RunSummary:
    try:
        is_mistake = isinstance(summary.failure, UsageError) and spec.mode != "scheduled"
        if is_mistake and not ledger.tables.exist():
            return summary  # A mistyped first command leaves no tables, and sends no alert.
        summary = ledger.until_committed(lambda: _record(summary, coverage, spec, ledger))
    except RagvigilError as error:
        if spec.notifies:
            facts = _facts(summary.with_failure(error), coverage, spec, State())
            facts = dataclasses.replace(facts, error=facts.error or str(error))
            alert_without_tables({}, facts, spec.settings, spec.clock(), emit_event)
        raise
    return _send(summary, spec, ledger, emit_event) if spec.notifies else summary


def alert_without_tables(
    state: dict[str, Any],
    facts: alerts.RunFacts,
    settings: Settings,
    now: datetime,
    emit_event: EmitEvent = lambda event: None,
) -> dict[str, Any]:
    """Send what the health rules call for, and return their next state, which is not stored."""
    with tempfile.TemporaryDirectory() as empty:
        state = alerts.review(state, Tables(empty), facts, settings, now).state
    delivery = alerts.deliver(state, settings, now, emit_event=emit_event)
    for problem in delivery.problems:
        log.warning("%s", problem)
    return alerts.mark_delivered(state, delivery.sent)


def _record(
    summary: RunSummary, coverage: SourceCoverage, spec: RunSpec, ledger: Ledger
) -> RunSummary:
    settings, now = spec.settings, spec.clock()
    state = ledger.state.but(
        judges={metric: judges_of(metric, settings)[0] for metric in settings.selected_metrics},
        fields=settings.model_dump(include={"fields", "golden"}, exclude_none=True),
        segments=alerts.segments_in_force(ledger.state.alerts, settings),
        format_version=FORMAT_VERSION,
        text_removed_before=summary.text_removed_before or ledger.state.text_removed_before,
    )
    summary = evolve(summary, segments=state.segments)
    if spec.mode == "rescore":
        state = ledger.state  # What has changed is for the monitor's next run to notice.
    else:
        summary = summary.with_notes(*notes_on_changes(ledger.state, state, settings))
        summary = evolve(summary, counts=summary.counts.with_pending(state.pending_count))
    state = pending_text.without_text_before(state, summary.text_removed_before)
    state = state.but(alerts=alerts.without_removed_quotes(state.alerts, ledger.tables))
    row, changes = _run_row(summary, coverage, spec), []
    if spec.notifies:
        state = state.but(bad_input=_bad_input(summary, state))
        facts = _facts(summary, coverage, spec, state)
        review = alerts.review(state.alerts, ledger.tables, facts, settings, now)
        state, changes = state.but(alerts=review.state), review.changes
        summary = evolve(summary, alerts=review.active)
        row["alerts"] = as_json(review.active)
    ledger.commit(state, now, runs=[row], alerts=changes)
    return summary


def _send(summary: RunSummary, spec: RunSpec, ledger: Ledger, emit_event: EmitEvent) -> RunSummary:
    """Send first and commit after: a crash may repeat a message, and never loses one."""
    delivery = alerts.deliver(
        ledger.state.alerts, spec.settings, spec.clock(), emit_event=emit_event
    )
    summary = summary.with_notes(*delivery.problems)

    def mark_delivered() -> None:
        marked = alerts.mark_delivered(ledger.state.alerts, delivery.sent)
        ledger.commit(ledger.state.but(alerts=marked), spec.clock())

    try:
        if delivery.sent:
            ledger.until_committed(mark_delivered)
    except RagvigilError as error:
        return summary.with_failure(error)
    return summary


def _failure(summary: RunSummary) -> str | None:
    """A gate that cannot pass fails the command, but the monitor itself is healthy."""
    return None if isinstance(summary.failure, NoEvidence) else summary.error


def _bad_input(summary: RunSummary, state: State) -> str | None:
    """The bad-input error stays until good records arrive: an empty run does not clear it."""
    if isinstance(summary.failure, BadInput):
        return summary.error
    return None if summary.new_records.good > summary.new_records.bad else state.bad_input


def _facts(
    summary: RunSummary, coverage: SourceCoverage, spec: RunSpec, state: State
) -> alerts.RunFacts:
    stop, new = summary.stopped_by, summary.new_records
    # An object counts as an arrival if it held records, or has not been read yet.
    arrival = None if coverage.unread_objects else state.newest_arrival
    return alerts.RunFacts(
        read=new.good + new.bad,
        quarantined=new.bad,
        ignored=summary.counts.ignored,
        new_traces=new.good,
        scheduled=spec.mode == "scheduled",
        scored=summary.counts.scored,
        pending=len(state.pending),
        objects_left=summary.objects_left,
        newest_arrival=arrival or coverage.newest_arrival,
        judge_problem=stop.reason if stop and stop.cause == "outage" else None,
        error=_failure(summary) or state.bad_input,
    )


def _run_row(summary: RunSummary, coverage: SourceCoverage, spec: RunSpec) -> dict[str, Any]:
    return {
        "started_at": spec.started_at,
        "finished_at": spec.clock(),
        "mode": spec.mode,
        "status": "failed" if _failure(summary) else "ok",
        "error": _failure(summary),
        **asdict(summary.counts),
        "left_out": summary.new_records.left_out,
        "objects_read": summary.objects_read,
        "objects_left": summary.objects_left,
        "newest_arrival": coverage.newest_arrival,
        **dataclasses.asdict(summary.usage),
        # A pattern to redact may itself be somebody's name.
        "settings": spec.settings.model_dump_json(exclude={"privacy": {"patterns"}}),
        "format_version": FORMAT_VERSION,
    }
