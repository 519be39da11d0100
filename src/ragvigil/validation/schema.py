"""The schema of a trace: suite.json, a Great Expectations suite, and the columns that it sees."""

import json
from collections.abc import Callable, Sequence
from importlib.resources import files
from math import inf
from operator import attrgetter
from typing import Any

from ragvigil.sources.names import usual_fields
from ragvigil.sources.proposal import proposal
from ragvigil.trace import Trace

_OWN_FIELDS = (
    *("trace_id", "timestamp", "user_input", "response", "reference", "session_id", "user_id"),
    *("model", "latency_ms", "input_tokens", "output_tokens", "error", "source"),
)

# Great Expectations cannot look into lists, so it is given their measures.
COLUMNS: dict[str, Callable[[Trace], Any]] = {
    **{name: attrgetter(name) for name in _OWN_FIELDS},
    "question_length": lambda trace: len(trace.user_input.strip()),
    "answer_length": lambda trace: len(trace.response.strip()),
    "context_count": lambda trace: len(trace.retrieved_contexts or ()),
    "context_length": lambda trace: sum(map(len, trace.retrieved_contexts or ())),
    "history_length": lambda trace: len(trace.history),
}

SCHEMA: list[dict[str, Any]] = json.loads((files(__package__) / "suite.json").read_bytes())[
    "expectations"
]


def explain(expectation: dict[str, Any], trace: Trace) -> str:
    """The cause and the remedy, for a trace that fails one of the schema's expectations."""
    meta, arguments = expectation["meta"], expectation["kwargs"]
    most = arguments.get("max_value")
    if most and COLUMNS[arguments["column"]](trace) > most:
        return str(meta["too_high"].format(f"{most:,}"))
    if "field" in meta and trace.raw and isinstance(trace.raw, dict):
        cells = [trace.raw[key] for key in usual_fields(trace.raw).get(meta["field"], ())]
        # An empty cell needs no hint. For a field that is absent or nested, propose a mapping.
        if all(isinstance(cell, dict) for cell in cells):
            return f"{meta['reason']} {proposal(trace.raw)}"
    return str(meta["reason"])


def failures(traces: Sequence[Trace]) -> dict[int, str]:
    """The reason for each trace that fails the schema, by its index, without Great Expectations.

    A run uses the library. `inspect`, `score` and the gate cannot: none of its expectations can be
    imported without the whole of it, which takes longer than all of `inspect`.
    A property test checks that the two agree, on values at and around every limit in suite.json.
    """
    reasons: dict[int, str] = {}
    for expectation in SCHEMA:
        arguments, holds = dict(expectation["kwargs"]), _CHECKS[expectation["type"]]
        column = COLUMNS[arguments.pop("column")]
        for row, trace in enumerate(traces):
            if row not in reasons and not holds(column(trace), **arguments):
                reasons[row] = explain(expectation, trace)
    return reasons


def _is_between(value: float | None, min_value: float = -inf, max_value: float = inf) -> bool:
    return value is None or not (value < min_value or value > max_value)  # NaN counts as missing.


_CHECKS: dict[str, Callable[..., bool]] = {
    "expect_column_values_to_be_between": _is_between,
    "expect_column_values_to_not_be_null": lambda value: value is not None,
}
