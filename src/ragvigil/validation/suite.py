"""The one adapter to Great Expectations."""

import logging
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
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
from ragvigil.validation.rules import COLUMNS, RULES

# Its logs quote the values that failed.
logging.getLogger("great_expectations").setLevel(logging.CRITICAL + 1)

_ROW_BY_ROW = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)
_COLUMN_ARGUMENTS = ("column", "column_A", "column_B")
_NUMBERS = ("latency_ms", "input_tokens", "output_tokens")


def failures(traces: Sequence[Trace], settings: SourceSettings) -> dict[int, str]:
    """The reason for each trace that fails the suite, by its index."""
    own = own_expectations(settings)
    built_in = [
        gx.expectations.ExpectColumnValuesToBeBetween(
            column=rule.column, min_value=rule.low, max_value=rule.high
        )
        for rule in RULES
    ]
    expectations = [*built_in, *own]
    names = {name for expectation in expectations for name in _columns_of(expectation)}
    if any(expectation.row_condition for expectation in own):
        names |= {*COLUMNS, *settings.segments}
    frame = pd.DataFrame({name: _column(name, traces, settings) for name in names})

    reasons: dict[int, str] = {}
    for number, rows in sorted(_failing_rows(frame, expectations).items()):
        for row in rows:
            if row not in reasons:
                is_rule = number < len(RULES)
                reasons[row] = (
                    RULES[number].reason(traces[row]) if is_rule else _reason(expectations[number])
                )
    return reasons


def _failing_rows(frame: pd.DataFrame, expectations: list[Any]) -> dict[int, list[int]]:
    # A context that threads share gives wrong counts, so each call has its own.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("traces").add_dataframe_asset("traces")
    batch = asset.add_batch_definition_whole_dataframe("batch").get_batch({"dataframe": frame})
    for number, expectation in enumerate(expectations):
        expectation.meta = {"number": number}
    suite = gx.ExpectationSuite(name="traces", expectations=expectations)

    rows = {}
    for result in batch.validate(suite, result_format="COMPLETE").results:
        number = result.expectation_config.meta["number"]
        if "unexpected_index_list" not in result.result and not result.success:
            raise UsageError(
                f"Expectation {number - len(RULES) + 1} cannot be checked on the traces. "
                "Make its arguments fit the column's type."
            )
        if not result.success:
            rows[number] = result.result["unexpected_index_list"]
    return rows


def _column(name: str, traces: Sequence[Trace], settings: SourceSettings) -> Any:
    values = list(map(_getter(name, settings), traces))
    return pd.Series(values, dtype=float) if name in _NUMBERS else values


def _getter(name: str, settings: SourceSettings) -> Callable[[Trace], Any]:
    if name in COLUMNS:
        return COLUMNS[name]
    if name in settings.segments:
        return lambda trace: trace.segments.get(name)
    find = finder(name.removeprefix("metadata."))
    return lambda trace: find(trace.metadata)


def _reason(expectation: Any) -> str:
    return (
        f"The trace fails {expectation.expectation_type} on {', '.join(_columns_of(expectation))}. "
        "Mend the record, or that entry of `expectations`."
    )


def _columns_of(expectation: Any) -> list[str]:
    names = [getattr(expectation, argument, None) for argument in _COLUMN_ARGUMENTS]
    return [name for name in (*names, *getattr(expectation, "column_list", ())) if name]


def own_expectations(settings: SourceSettings) -> list[Any]:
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
            f"its arguments are wrong ({' '.join(str(error).split())[:300]}). Mend them."
        ) from None
    known = [*COLUMNS, *settings.segments]
    for name in _columns_of(expectation):
        if name not in known and not name.startswith("metadata."):
            raise ValueError(
                f"there is no column {name}. Use metadata.<key> or one of: {', '.join(known)}."
            )
    return expectation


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
    if not issubclass(kind, _ROW_BY_ROW):
        raise ValueError(
            f"{name} judges a whole table, not a trace. Use an expect_column_values_* type."
        )
    return kind
