"""The same answer at another time, or in another day's file, is traffic. A copy is not."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from ragvigil.trace import Trace
from tests.support import ROOT
from tests.support.commands import BAD, GOOD, age, cli, record, rows, run, write_records


@pytest.fixture(autouse=True)
def _one_metric(configure):
    configure('metrics = ["faithfulness"]\nbatch_size = 4')


def anonymous(*tickets):
    """Records with no id and no time. The same ticket gives the same record."""
    return [record(0, f"{GOOD} Ticket {ticket}.", trace_id=None) for ticket in tickets]


def probe(day, answer=GOOD):
    return [record(n, answer, timestamp=f"2026-03-0{day}T02:00:00Z") for n in range(3)]


def deliver(name, records, days_ago=0):
    """Write a file, and return how many traces the next run scores."""
    write_records(f"traces/{name}", records)
    age(f"traces/{name}", days_ago)
    return run()["scored"]


def test_cached_answers_in_another_days_file_are_traffic():
    assert deliver("monday.jsonl", anonymous(*"abcdeaX"), days_ago=2) == 7
    assert deliver("tuesday.jsonl", anonymous(*"abcdeaY"), days_ago=1) == 7
    assert deliver("wednesday.jsonl", anonymous(*"ba")) == 2
    assert len({row["trace_key"] for row in rows("out", "scores")}) == 16


def test_a_file_that_is_replaced_each_day_is_traffic_and_one_that_is_edited_is_not():
    assert deliver("latest.jsonl", anonymous(*"abX"), days_ago=1) == 3
    assert deliver("latest.jsonl", anonymous(*"abY")) == 3
    assert deliver("latest.jsonl", anonymous(*"bZ")) == 1


def test_a_copied_or_grown_file_adds_only_what_is_new():
    assert deliver("a.jsonl", anonymous(*"abcab"), days_ago=2) == 5
    assert deliver("a.jsonl", anonymous(*"abcabaX"), days_ago=1) == 2
    assert deliver("backup.jsonl", anonymous(*"abc")) == 0
    assert deliver("b.jsonl", anonymous(*"abcabaXbY")) == 2

    Path("traces/b.jsonl.1.gz").write_bytes(gzip.compress(Path("traces/b.jsonl").read_bytes()))
    assert (run()["duplicates"], len(rows("out", "scores"))) == (9, 9)


def test_a_run_a_dry_run_and_the_gate_agree_on_files_that_arrive_together():
    for name, tickets in {"a": "abcdeX", "copy": "abcdeX", "b": "abcdeY"}.items():
        write_records(f"traces/{name}.jsonl", anonymous(*tickets))
    assert json.loads(cli("inspect", "--json").stdout)["to_score"] == 12
    assert run()["scored"] == 12

    Path("ragvigil.toml").write_text(
        Path("ragvigil.toml").read_text() + "\n[[alerts.rules]]\nmetric = 'faithfulness'\nbelow = 1"
    )
    shutil.move("traces", "moved")
    write_records("moved/bad.jsonl", [record(1, BAD)])
    summary = run("moved", "--fail-on-breach", exit_code=1)
    assert summary["scored"] == 1
    assert "on 13 traces" in summary["breaches"][0]


def test_an_equal_record_in_files_that_have_differed_is_no_copy():
    deliver("monday.jsonl", anonymous("X"), days_ago=3)
    deliver("monday.jsonl", anonymous("X", "a"), days_ago=2)
    assert deliver("tuesday.jsonl", anonymous("Y", "a")) == 2


def test_a_probe_with_fixed_ids_is_scored_each_night():
    assert [deliver("probe.jsonl", probe(day)) for day in (1, 2, 2)] == [3, 3, 0]
    assert deliver("all.jsonl", probe(1) + probe(2) + probe(3)) == 3


def test_a_time_in_the_future_does_not_make_a_trace_new_each_time():
    records = [record(n, timestamp="2999-01-01T00:00:00Z") for n in range(3)]
    assert deliver("a.jsonl", records[:2], days_ago=1) == 2
    assert deliver("a.jsonl", records) == 1


def test_a_conversation_that_is_exported_again_adds_only_its_new_turn():
    turns = [
        {"role": role, "content": text, "contexts": [GOOD]}
        for n in range(3)
        for role, text in (("user", f"When does depot {n} open?"), ("assistant", GOOD))
    ]
    for count in (1, 2, 3):
        chat = {"id": "c", "timestamp": f"2026-03-02T09:0{count}Z", "messages": turns[: 2 * count]}
        assert deliver(f"{count}.jsonl", [chat]) == 1


def test_the_rows_of_format_1_stay_duplicates():
    """Version 0.1 wrote this output in a bucket, from the files beside it.

    Monday's tickets are `abcaX`. Tuesday's are `abYc`, of which it scored only `Y`.
    """
    shutil.unpack_archive(ROOT / "tests/monitor/format-1-repeats.tar.gz", filter="data")
    shutil.copytree("traces", "traces/copies")
    first, second = run(), run()
    assert first["scored"] == 0
    assert "now in format 2" in str(first["notes"])
    assert "now in format 2" not in str(second["notes"])

    def grow(name, records):
        return deliver(name, [*Path("traces", name).read_text().splitlines(), *records])

    assert grow("monday.jsonl", anonymous("a", "Z")) == 2
    assert grow("copies/tuesday.jsonl", anonymous("W")) == 1
    assert grow("probe.jsonl", probe(2)) == 3
    assert grow("undated.jsonl", [record("new")]) == 1
    assert deliver("wednesday.jsonl", anonymous(*"abcV")) == 4


def test_rows_that_version_0_1_read_differently_stay_duplicates(configure, monkeypatch):
    configure('metrics = ["answer_relevancy"]')
    asked = {"question": "When does it open?", "answer": "At seven."}
    files = {
        "reference.jsonl": [asked | {"id": 1, "gt_answer": "Seven."}],
        "names.jsonl": [asked | {"ts": 1772442000, "retriever_resources": [{"content": "At 7."}]}],
        "ids.jsonl": [asked | {"contexts": ["doc_04"]}] * 2,
        "postgres.csv": ["question,answer,contexts", 'Who?,Ann.,"{""It is Ann."",""Bo is off.""}"'],
        "spark.csv": ["question,answer", 'Where?,"In C:\\\\temp."'],
    }
    for name, records in files.items():
        write_records(f"traces/{name}", records)
    with monkeypatch.context() as as_then:
        as_then.setattr("ragvigil.sources.flat._corrections", lambda *_: {})
        as_then.setattr(Trace, "key", property(lambda trace: trace.content_key))
        assert run()["scored"] == 6

    for name, records in files.items():
        new = {"ids.jsonl": [records[0]], "spark.csv": ['What?,"A \\"gate\\"."']}.get(name, [])
        write_records(f"traces/{name}", records + new)
        write_records(f"traces/copy-of-{name}", records)
    assert run()["scored"] == 2
