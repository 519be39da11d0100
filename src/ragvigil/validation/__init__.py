"""Which traces are fit to score. Great Expectations loads when there is something to check."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources.values.plain import raw_text
from ragvigil.trace import Rejected, Trace
from ragvigil.validation import schema


def failures(
    traces: Sequence[Trace], settings: SourceSettings, quick: bool = False
) -> dict[int, str]:
    """By its index, why each trace fails the schema or the user's expectations.

    With `quick`, Great Expectations is loaded only for the user's own expectations.
    """
    if not traces or (quick and not settings.expectations):
        return schema.failures(traces)
    from ragvigil.validation import suite

    return suite.failures(traces, settings)


def first_problem(trace: Trace) -> str | None:
    """Why the schema rejects a trace, if it does."""
    return schema.failures([trace]).get(0)


def check_expectations(settings: SourceSettings) -> None:
    """Raise a UsageError for a wrong entry of `expectations`, before anything is read."""
    if not settings.expectations:
        return
    from ragvigil.validation.suite import check_on

    trace = Trace(
        trace_id="a", timestamp=datetime.now(UTC), user_input="a", response="a", error=False
    )
    trace.reference = trace.session_id = trace.user_id = trace.model = "a"
    trace.latency_ms = trace.input_tokens = trace.output_tokens = 1
    trace.segments = dict.fromkeys(settings.segments, "a")
    check_on(trace, settings)


def rejection(trace: Trace, reason: str) -> Rejected:
    # A trace that was put together from spans has no one record.
    record = asdict(trace) if trace.raw is None else trace.raw
    raw = raw_text(record)
    return Rejected(
        source=trace.source, position=trace.position, reason=reason, raw=raw, ids=trace.ids
    )
