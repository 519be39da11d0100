"""`--fail-on-breach`."""

import pytest

from tests.support.commands import BAD, GOOD, record, run, write_records

RULE = '[[alerts.rules]]\nmetric = "faithfulness"\nbelow = 0.8\n'
GATE = "--fail-on-breach"


def test_the_gate_covers_what_the_source_holds_now(configure):
    configure(RULE)
    write_records("traces/a.jsonl", [record(0), record(1, BAD)])
    assert run()["breaches"] == []
    assert "is 0.500 on 2 traces, below 0.8" in run(GATE, exit_code=1)["breaches"][0]

    write_records("traces/a.jsonl", [record(0), record(1)])
    assert run(GATE)["scored"] == 1
    assert run(GATE)["read"] == 0


def test_a_mean_on_its_line_passes(configure):
    configure(RULE)
    write_records("traces/a.jsonl", [*map(record, range(4)), record(4, BAD)])
    assert run(GATE)["breaches"] == []


def test_by_default_each_metric_that_applies_is_gated(configure):
    write_records("traces/a.jsonl", [record(0)])
    run(GATE)
    write_records("traces/a.jsonl", [record(0, BAD)])
    assert any("faithfulness" in breach for breach in run(GATE, exit_code=1)["breaches"])


def test_only_a_rule_for_a_segment_gates_by_segment(configure):
    write_records(
        "traces/a.jsonl", [*(record(n, model="a") for n in range(9)), record(9, BAD, model="b")]
    )
    configure(f'segments = ["model"]\n{RULE}')
    run(GATE)
    configure(f'segments = ["model"]\n{RULE}segment = "model"')
    assert "where model is 'b'" in run(GATE, exit_code=1)["breaches"][0]


KOREAN = {
    "user_input": "창고는 몇 시에 문을 엽니까",
    "retrieved_contexts": ["창고는 평일 아침 일곱 시에 문을 엽니다."],
    "response": "창고는 평일에 아침 일곱 시에 엽니다.",
}


@pytest.mark.parametrize(
    "records",
    [
        pytest.param([record(0, retrieved_contexts=None)], id="no trace has the fields"),
        pytest.param([record(0), record(1), record(2) | KOREAN], id="too few could be judged"),
        pytest.param([record(0), "nonsense", "more nonsense"], id="most records are bad"),
    ],
)
def test_the_gate_never_passes_for_want_of_evidence(configure, records):
    configure(RULE)
    write_records("traces/a.jsonl", records)
    run(GATE, exit_code=3)
    assert "The gate cannot pass" in run(GATE, exit_code=3)["error"]


@pytest.mark.parametrize(("flagged", "exit_code"), [(4, 0), (5, 1)])
def test_by_default_the_share_of_flagged_answers_is_gated(configure, flagged, exit_code):
    configure('metrics = ["faithfulness"]\nthresholds.faithfulness = 1.0')
    slip = f"{GOOD} Parking costs two euros. Visitors get free soup."
    write_records("traces/a.jsonl", [record(n, slip if n < flagged else GOOD) for n in range(10)])
    assert run(GATE, exit_code=exit_code)["breaches"] == exit_code * [
        "Breach: the share of flagged answers is 50.0% on 10 traces, above 40%."
    ]
