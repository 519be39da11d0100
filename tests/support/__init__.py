"""Parts that the tests and the benchmarks share."""

from datetime import UTC, datetime
from pathlib import Path

from ragvigil.trace import Trace

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
SHARED = ROOT.parent / "shared"
"""Other people's data, kept beside the checkout. Tests that need it skip when it is absent."""


def make_trace(**fields):
    defaults = {
        "trace_id": "depot",
        "timestamp": datetime(2026, 3, 2, 9, tzinfo=UTC),
        "user_input": "When does the depot open?",
        "retrieved_contexts": ["The depot opens at seven on weekdays.", "Parking costs two euros."],
        "response": "The depot opens at seven on weekdays.",
    }
    return Trace(**defaults | fields)
