"""The one adapter to Great Expectations."""

import logging
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation import (
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    MulticolumnMapExpectation,
)

from ragvigil.errors import UsageError
from ragvigil.settings.sources import SourceSettings
from ragvigil.sources.paths import finder
from ragvigil.trace import Trace
from ragvigil.validation.schema import COLUMNS, SCHEMA, explain

# Its logs quote the values that failed. The second logger sets a level of its own.
for _logger in ("great_expectations", "great_expectations.data_context.types.base"):
    logging.getLogger(_logger).setLevel(logging.CRITICAL + 1)

_ROW_BY_ROW = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)
_COMPARES_ROWS = re.compile("Unique$|creasing|ZScores")
_COLUMN_ARGUMENTS = ("column", "column_A", "column_B")
_NUMBERS = ("latency_ms", "input_tokens", "output_tokens")


def failures(traces: Sequence[Trace], settings: SourceSettings) -> dict[int, str]:
    """The reason for each trace that fails the suite, by its index."""
    built_in = [_kind(entry["type"])(**entry["kwargs"]) for entry in SCHEMA]
    expectations = [*built_in, *_own_expectations(settings)]
    frame = _frame(traces, expectations, settings)

    reasons: dict[int, str] = {}
    results = zip(expectations, _failing_rows(frame, expectations), strict=True)
    for number, (expectation, rows) in enumerate(results):
        for row in _failing_by_type(frame, expectation) if rows is None else rows:
            is_built_in = number < len(SCHEMA)
            reason = explain(SCHEMA[number], traces[row]) if is_built_in else _reason(expectation)
            reasons.setdefault(row, reason)
    return reasons


def check_on(trace: Trace, settings: SourceSettings) -> None:
    """Some wrong arguments show only when an expectation meets a value."""
    expectations = _own_expectations(settings)
    results = _failing_rows(_frame([trace], expectations, settings), expectations)
    if None in results:
        raise UsageError(
            f"Expectation {results.index(None) + 1} cannot be checked. "
            "Fix its arguments, so that they fit the column's type."
        )


def _failing_rows(frame: pd.DataFrame, expectations: list[Any]) -> list[list[int] | None]:
    """For each expectation, the rows that fail it, or None if it could not be checked."""
    # A context that threads share gives wrong counts, so each call has its own.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("traces").add_dataframe_asset("traces")
    batch = asset.add_batch_definition_whole_dataframe("batch").get_batch({"dataframe": frame})
    for number, expectation in enumerate(expectations):
        expectation.meta = {"number": number}
    suite = gx.ExpectationSuite(name="traces", expectations=expectations)

    rows: list[list[int] | None] = [[] for _ in expectations]
    for result in batch.validate(suite, result_format="COMPLETE").results:
        if result.expectation_config and not result.success:
            rows[result.expectation_config.meta["number"]] = result.result.get(
                "unexpected_index_list"
            )
    return rows


def _failing_by_type(frame: pd.DataFrame, expectation: Any) -> list[int]:
    """A word among numbers stops a comparison. It must fail its own row, and not the batch."""
    types = frame[_columns_of(expectation)].map(lambda value: type(value).__name__)
    failing: list[int] = []
    for _, group in frame.groupby([types[name] for name in types]):
        [rows] = _failing_rows(group.infer_objects(), [expectation])
        failing += list(group.index) if rows is None else rows
    return failing


def _frame(
    traces: Sequence[Trace], expectations: list[Any], settings: SourceSettings
) -> pd.DataFrame:
    names = {name for expectation in expectations for name in _columns_of(expectation)}
    if any(expectation.row_condition for expectation in expectations):
        names |= {*COLUMNS, *settings.segments}
    return pd.DataFrame({name: _column(name, traces) for name in names})


def _column(name: str, traces: Sequence[Trace]) -> Any:
    values = list(map(_getter(name), traces))
    return pd.Series(values, dtype=float) if name in _NUMBERS else values


def _getter(name: str) -> Callable[[Trace], Any]:
    if name in COLUMNS:
        return COLUMNS[name]
    if not name.startswith("metadata."):
        return lambda trace: trace.segments.get(name)
    find = finder(name.removeprefix("metadata."))
    return lambda trace: find(trace.metadata)


def _reason(expectation: Any) -> str:
    return (
        f"The trace fails {expectation.expectation_type} on {', '.join(_columns_of(expectation))}. "
        "Fix the record, or that entry of `expectations`."
    )


def _columns_of(expectation: Any) -> list[str]:
    names = [getattr(expectation, argument, None) for argument in _COLUMN_ARGUMENTS]
    return [name for name in (*names, *getattr(expectation, "column_list", ())) if name]


def _own_expectations(settings: SourceSettings) -> list[Any]:
    expectations = []
    for number, entry in enumerate(settings.expectations, 1):
        try:
            expectations.append(_expectation(entry, settings))
        except ValueError as error:
            raise UsageError(f"Expectation {number}: {error}") from None
    return expectations


def _expectation(entry: dict[str, Any], settings: SourceSettings) -> Any:
    arguments = dict(entry)
    arguments |= arguments.pop("kwargs", {})
    kind = _kind(str(arguments.pop("type", None) or arguments.pop("expectation_type", "")))
    if arguments.get("mostly", 1) != 1:
        raise ValueError("`mostly` would make a trace's fate depend on its batch. Remove it.")
    try:
        expectation = kind(**arguments)
    except Exception as error:
        raise ValueError(
            f"its arguments are wrong ({' '.join(str(error).split())[:300]}). Fix them."
        ) from None
    known = [*COLUMNS, *settings.segments]
    for name in _columns_of(expectation):
        if name not in known and not name.startswith("metadata."):
            raise ValueError(
                f"there is no column {name}. Use metadata.<key> or one of: {', '.join(known)}."
            )
    return expectation


@cache
def _kind(name: str) -> Any:
    kinds = {
        re.sub(r"(?<=.)(?=[A-Z])", "_", title).lower(): kind
        for title, kind in vars(gx.expectations).items()
        if title.startswith("Expect") and isinstance(kind, type)
    }
    kind = kinds.get(name) or next((kind for kind in kinds.values() if kind.__name__ == name), None)
    if kind is None:
        nearest = get_close_matches(name, kinds, n=1) or ["expect_column_values_to_not_be_null"]
        raise ValueError(f"its `type` is missing or unknown. Did you mean {nearest[0]}?")
    if not issubclass(kind, _ROW_BY_ROW) or _COMPARES_ROWS.search(kind.__name__):
        raise ValueError(
            f"{name} judges a whole table, not a trace. Use one that tests each value alone."
        )
    return kind
