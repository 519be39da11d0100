"""The columns that expectations see, and the rules that every trace must meet."""

from collections.abc import Callable
from dataclasses import dataclass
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


@dataclass(frozen=True, slots=True)
class Rule:
    """A column's values lie between two bounds."""

    column: str
    low: int
    high: int
    too_high: str
    too_low: str = ""
    field: str = ""

    def holds(self, trace: Trace) -> bool:
        return bool(self.low <= COLUMNS[self.column](trace) <= self.high)

    def reason(self, trace: Trace) -> str:
        if COLUMNS[self.column](trace) > self.high:
            return self.too_high.format(f"{self.high:,}")
        record = trace.raw if isinstance(trace.raw, dict) else {}
        cells = [record[key] for key in usual_fields(record).get(self.field, ())]
        # An empty cell is plain to see. A field that is absent, or nested, needs a mapping.
        if record and all(isinstance(cell, dict) for cell in cells):
            return f"{self.too_low} {proposal(record)}"
        return self.too_low


RULES = (
    Rule(
        "question_length",
        low=1,
        high=1_000_000,
        field="user_input",
        too_low="The question (user_input) is missing or blank. Record it, or set question_field.",
        too_high="The question is longer than {} characters. Check question_field.",
    ),
    Rule(
        "answer_length",
        low=1,
        high=1_000_000,
        field="response",
        too_low="The answer (response) is missing or blank. Record it, or set answer_field.",
        too_high="The answer is longer than {} characters. Check answer_field.",
    ),
    Rule(
        "context_count",
        low=0,
        high=2_000,
        too_high="There are more than {} contexts. Record only those that the model was given.",
    ),
    Rule(
        "context_length",
        low=0,
        high=10_000_000,
        too_high="The contexts are longer than {} characters. Record only what the model saw.",
    ),
)


def first_problem(trace: Trace) -> str | None:
    """Why the built-in rules reject a trace, if they do. It needs no Great Expectations."""
    return next((rule.reason(trace) for rule in RULES if not rule.holds(trace)), None)
