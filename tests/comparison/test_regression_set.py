"""`ragvigil worst --regression-set`, and those that read it."""

import json
from pathlib import Path

import pytest
from ragas import EvaluationDataset

from ragvigil.sources import GoldenSet
from tests.comparison.answers import INVENTED, answer
from tests.dashboard.stores import Store
from tests.support import make_trace
from tests.support.commands import cli, record, write_records

REFUNDS = [f"How do I get a refund for order {n}?" for n in range(20)]
OTHERS = ["Why does the printer jam?", "Which vaccines does a kitten need?"]


def failure(question, tenant, number=0):
    segments = {"model": "small", "metadata.tenant": tenant}
    fields = {"metadata": {"tenant": tenant}, "model": "small", "user_id": "someone@a.example"}
    return answer(question, "f", f"{tenant}{number}", segments=segments, **fields)


@pytest.fixture
def export():
    Path("ragvigil.toml").write_text('output = "out"\nsegments = ["model", "metadata.tenant"]')
    failures = [failure(question, "north") for question in REFUNDS + OTHERS]
    failures += [failure(REFUNDS[7].upper(), "north", n) for n in range(1, 30)]
    failures += [failure(REFUNDS[3], "south"), answer("Is it open?", "g")]
    Store("out", segments=["model", "metadata.tenant"]).add(failures)

    def export(*options):
        assert cli("worst", "--regression-set", "set.jsonl", *options).exit_code == 0
        return list(map(json.loads, Path("set.jsonl").read_text().splitlines()))

    return export


def test_a_few_failures_cover_every_topic_and_segment_and_the_commonest_leads(export):
    records = export("-n", 4)
    questions = [record["user_input"].lower() for record in records]
    assert set(questions) == {text.lower() for text in (REFUNDS[7], REFUNDS[3], *OTHERS)}
    assert (questions[0], records[0]["regression"]["failures"]) == (REFUNDS[7].lower(), 30)
    assert {record["metadata"]["tenant"] for record in records} == {"north", "south"}
    assert "someone" not in Path("set.jsonl").read_text()


def test_it_holds_each_failed_question_once_and_is_never_overwritten(export):
    assert len(export("-n", 100)) == len(REFUNDS + OTHERS)
    assert "Name a new file" in cli("worst", "--regression-set", "set.jsonl").stderr
    assert cli("worst", "--regression-set", "x", "--metric", "answer_relevancy").exit_code == 2


def test_ragas_compare_and_golden_read_it(export):
    records = export("-n", 3)
    samples = EvaluationDataset.from_jsonl("set.jsonl").samples
    assert [sample.response for sample in samples] == [INVENTED] * 3
    write_records("new.jsonl", [record(1, user_input=records[0]["user_input"])])
    found = json.loads(cli("compare", "set.jsonl", "new.jsonl", "--json").stdout)
    assert found["paired"] == 1
    assert "is a regression set" in found["notes"][0]

    asked = make_trace(user_input=records[0]["user_input"])
    assert GoldenSet.load("set.jsonl").apply(asked).reference is None
    write_records("set.jsonl", [records[0] | {"reference": "Ask the shop."}, *records[1:]])
    assert GoldenSet.load("set.jsonl").apply(asked).reference == "Ask the shop."
