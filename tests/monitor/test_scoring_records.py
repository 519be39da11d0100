"""`ragvigil score`, `ragvigil inspect` and the Python functions."""

import asyncio
import json

import pandas as pd
import pytest
from ragas import EvaluationDataset

import ragvigil
from tests.support import CASES
from tests.support.commands import BAD, GOOD, cli, record, rows, run, write_records

ROWS = [
    json.loads(line)
    for name in ("textbook-rows.jsonl", "awkward-rows.jsonl", "chat-rows.jsonl")
    for line in (CASES / name).read_text(encoding="utf-8").splitlines()
]
KNOWN_MISSES = {
    "how-i-worked-it-out-1",
    "rule-applied-wrongly",
    "subject-swapped-from-question-1",
    "true-false-answer-1",
}
"""Chat rows that the shipped networks get wrong. The model card lists the kinds."""


def is_as_expected(scores, expect):
    def fits(score, bounds):
        if score is None:
            return bounds is None or expect.get("or_skipped", False)
        return bounds is not None and bounds[0] <= score <= bounds[1]

    return all(fits(scores[name], expect[name]) for name in expect if name != "or_skipped")


def test_the_flow_and_the_function_get_the_made_up_rows_right(configure):
    write_records("traces/a.jsonl", [row["record"] for row in ROWS])
    run()
    published = {row["trace_id"]: row for row in rows("out", "scores")}

    for row in ROWS:
        name, expect = row["record"]["trace_id"], row["expect"]
        if expect.get("quarantined"):
            assert name not in published
            with pytest.raises(ValueError, match="Record 1"):
                ragvigil.score(row["record"])
        else:
            scores = ragvigil.score(row["record"])["ragas_scores"]
            assert is_as_expected(scores, expect) or name in KNOWN_MISSES, (name, scores)
            assert scores == {metric: published[name][metric] for metric in scores}, name


def test_score_prints_the_same_records_with_their_scores():
    records = [record(0, extra={"kept": [1]}), record(1, BAD)]
    result = cli("score", input="\n".join(map(json.dumps, records)))
    printed = list(map(json.loads, result.stdout.splitlines()))
    scores = [line.pop("ragas_scores") for line in printed]

    assert (result.exit_code, printed) == (0, records)
    assert [(s["faithfulness"], s["context_recall"], s["passed"]) for s in scores] == [
        (1, None, True),
        (0, None, False),
    ]


def test_score_passes_on_what_json_allows():
    odd = record(0, GOOD + " \ud83d", big=2**80)
    printed = json.loads(cli("score", input=json.dumps(odd)).stdout)
    assert printed["ragas_scores"]["faithfulness"] == 1


def test_a_bad_record_is_named_and_the_rest_are_scored():
    lines = [json.dumps(record(0, "")), "{oops", json.dumps(record(2))]
    result = cli("score", input="\n".join(lines))

    assert result.exit_code == 2
    assert [line[:9] for line in result.stderr.splitlines()] == [
        "Record 1:",
        "Record 2:",
        "Error: 2 ",
    ]
    passed = [json.loads(line)["ragas_scores"]["passed"] for line in result.stdout.splitlines()]
    assert passed == [None, True]


def test_a_named_metric_whose_field_is_missing_is_an_error_but_in_the_flow(configure):
    with pytest.raises(ValueError, match=r"Record 2: context_recall .*reference"):
        ragvigil.evaluate([record(0, reference=GOOD), record(1)], metrics=["context_recall"])

    configure('metrics = ["context_recall"]')
    write_records("traces/a.jsonl", [record(0)])
    [skipped] = run()["unscored"]
    assert (skipped["status"], skipped["count"]) == ("skipped", 1)
    assert "reference" in skipped["reason"]


@pytest.mark.parametrize("container", [list, pd.DataFrame, EvaluationDataset.from_list])
def test_evaluate_takes_lists_frames_and_datasets_inside_an_event_loop(container):
    async def notebook_cell():
        return ragvigil.evaluate(container([record(0, reference=GOOD), record(1, BAD)]))

    result = asyncio.run(notebook_cell())
    frame = result.to_pandas()

    assert "faithfulness: 0.5000" in str(result)
    assert list(frame.response) == [GOOD, BAD]
    assert list(frame.faithfulness) == result["faithfulness"] == [1, 0]
    assert list(frame.context_recall.isna()) == [False, True]


def test_inspect_reports_the_plan_and_the_problems_and_writes_nothing(tmp_path):
    write_records("traces/a.jsonl", [record(0), record(1, reference=GOOD), record(2, "")])
    report = json.loads(cli("inspect", "traces", "--json").stdout)

    assert (report["read"], report["quarantined"], report["to_score"]) == (3, 1, 2)
    assert sum(row["traces"] for row in report["plan"] if row["metric"] == "context_recall") == 1
    assert "a.jsonl:3" in cli("inspect", "traces").stdout
    assert [path.name for path in tmp_path.iterdir()] == ["traces"]
