import json
import subprocess
import sys
from functools import cache

import hypothesis
import pytest
from hypothesis import HealthCheck, given
from hypothesis import strategies as st

from ragvigil.errors import UsageError
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.selection import keep_valid
from ragvigil.settings.sources import SourceSettings
from ragvigil.validation import check_expectations, first_problem, schema, suite
from ragvigil.validation.schema import SCHEMA
from tests.sources.reading import ROW, read_rows
from tests.support import CASES, make_trace


def validate(traces, settings):
    batch = keep_valid(Batch(traces=traces), settings)
    return batch.traces, batch.rejected


def test_the_suite_and_the_quick_check_agree_on_the_awkward_rows():
    cases = list(map(json.loads, (CASES / "awkward-rows.jsonl").read_bytes().splitlines()))
    traces = read_rows(*(case["record"] for case in cases))
    valid, rejected = validate(traces, SourceSettings())
    expected = [at for at, case in enumerate(cases, 1) if case["expect"].get("quarantined")]
    assert [row.position for row in rejected] == expected
    assert [row.reason for row in rejected] == list(filter(None, map(first_problem, traces)))
    assert [json.loads(row.raw) for row in rejected] == [cases[at - 1]["record"] for at in expected]
    assert len(valid) == len(cases) - len(expected)


def around_the_limits(column, usual):
    limits = [
        limit
        for expectation in SCHEMA
        if expectation["kwargs"]["column"] == column
        for name, limit in expectation["kwargs"].items()
        if name != "column"
    ]
    near = [limit + step for limit in limits for step in (-1, 0, 1)]
    return st.one_of(st.just(usual), st.just(usual), st.sampled_from(near))


@cache
def letters(count):
    return "a" * count


@st.composite
def doubtful_traces(draw):
    def length(column):
        return letters(draw(around_the_limits(column, 5))) + draw(st.sampled_from(["", " \n"]))

    contexts = [letters(draw(around_the_limits("context_length", 5)))]
    trace = make_trace(
        user_input=length("question_length"),
        response=length("answer_length"),
        retrieved_contexts=contexts + [""] * (draw(around_the_limits("context_count", 1)) - 1),
        latency_ms=draw(st.none() | st.floats() | around_the_limits("latency_ms", 5)),
        input_tokens=draw(st.none() | around_the_limits("input_tokens", 2**62)),
        output_tokens=draw(st.none() | around_the_limits("output_tokens", 5)),
    )
    if missing := draw(st.sampled_from([None, None, "trace_id", "timestamp"])):
        setattr(trace, missing, None)
    return trace


@hypothesis.settings(
    max_examples=5, derandomize=True, deadline=None, suppress_health_check=HealthCheck
)
@given(
    st.lists(doubtful_traces(), min_size=1, max_size=3), st.lists(doubtful_traces(), min_size=30)
)
def test_the_quick_check_gives_the_reasons_that_great_expectations_does(few, many):
    """In a small batch, a column may hold nothing but missing values."""
    for traces in (few, many):
        assert schema.failures(traces) == suite.failures(traces, SourceSettings())


def test_every_bad_row_of_a_large_batch_is_found():
    traces = read_rows(*[ROW, ROW | {"response": " "}] * 400)
    valid, rejected = validate(traces, SourceSettings())
    assert (len(valid), [row.position for row in rejected]) == (400, list(range(2, 801, 2)))


def test_great_expectations_logs_nothing(caplog):
    validate(read_rows(ROW, ROW | {"response": " "}), SourceSettings())
    assert not [each for each in caplog.records if each.name.startswith("great_expectations")]


def test_a_renamed_field_is_pointed_out():
    [trace] = read_rows({"question": "Who?", "bot_said": "It is Ann."})
    assert "answer_field = 'bot_said'" in first_problem(trace)


@pytest.mark.parametrize(
    "expectation",
    [
        {"type": "expect_column_values_to_be_between", "column": "context_count", "min_value": 1},
        {
            "type": "ExpectColumnValuesToBeBetween",
            "kwargs": {"column": "latency_ms", "max_value": 9},
        },
        {
            "type": "expect_column_values_to_be_in_set",
            "column": "metadata.tenant",
            "value_set": ["a"],
        },
        {
            "type": "expect_column_values_to_not_match_regex",
            "column": "response",
            "regex": "secret",
        },
        {"type": "expect_column_values_to_be_null", "column": "model"},
    ],
    ids=lambda expectation: expectation["type"],
)
def test_a_users_expectation_rejects_rows_and_quotes_no_value(expectation):
    settings = SourceSettings(expectations=[expectation])
    check_expectations(settings)
    bad = {"question": "Who?", "answer": "secret", "latency_ms": 10, "model": "secret"}
    valid, [rejected] = validate(read_rows(ROW, bad | {"metadata": {"tenant": "secret"}}), settings)
    assert (len(valid), rejected.position) == (1, 2)
    assert "secret" not in rejected.reason


BETWEEN = "expect_column_values_to_be_between"


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        ({"type": "expect_column_values_to_be_betwen"}, f"Did you mean {BETWEEN}"),
        ({"type": BETWEEN, "column": "latency", "min_value": 1}, "no column latency"),
        ({"type": BETWEEN, "column": "latency_ms", "minimum": 1}, "arguments are wrong"),
        ({"type": BETWEEN, "column": "response", "min_value": 1}, "column's type"),
        ({"type": BETWEEN, "column": "latency_ms", "min_value": "slow"}, "Expectation 1"),
        ({"type": "expect_column_mean_to_be_between", "column": "latency_ms"}, "whole table"),
        (
            {"type": "expect_column_values_to_match_regex", "column": "model", "regex": "("},
            "Expectation 1",
        ),
    ],
)
def test_a_wrong_expectation_is_refused_before_anything_is_read(expectation, message):
    with pytest.raises(UsageError, match=message):
        check_expectations(SourceSettings(expectations=[expectation]))


def test_a_value_of_another_type_rejects_its_row_and_not_the_batch():
    settings = SourceSettings(
        expectations=[{"type": BETWEEN, "column": "metadata.k", "max_value": 5}]
    )
    check_expectations(settings)
    rows = [ROW | {"metadata": {"k": value}} for value in (3, "many", 9, None, [1])]
    _, rejected = validate(read_rows(*rows), settings)
    assert [row.position for row in rejected] == [2, 3, 5]


def test_importing_is_light():
    code = "import sys, ragvigil.sources, ragvigil.validation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow", "great_expectations", "google.protobuf"} & set(loaded)


def test_inspect_loads_neither_pandas_nor_great_expectations(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(ROW))
    code = (
        "import sys; from ragvigil.cli import main; "
        "main(['inspect', 'a.jsonl'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).split()
    assert "ragvigil.validation" in words
    assert not {"pandas", "great_expectations", "ragas"} & set(words)
