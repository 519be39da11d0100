"""A run reads what is new, once, and accounts for all of it."""

import gzip
import json
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ragvigil.flows.order import run_without_prefect
from ragvigil.pipeline.spec import RunSpec
from ragvigil.settings import load_settings
from ragvigil.store.files import write_bytes
from tests.support.commands import BAD, age, cli, record, rows, run, trace_ids, write_records
from tests.support.spans import retrieval_span, root_span

pytestmark = pytest.mark.usefixtures("configure")


def scheduled_run():
    return run_without_prefect(RunSpec(load_settings(), mode="scheduled")).to_dict()


def test_a_rerun_reads_nothing_and_adds_no_row():
    write_records("traces/a.jsonl", map(record, range(3)))
    assert run()["scored"] == 3
    assert run()["read"] == 0
    assert trace_ids("out") == ["t0", "t1", "t2"]
    assert len(rows("out", "judgements")) == 3 * 4
    assert [row["status"] for row in rows("out", "runs")] == ["ok", "ok"]


def test_late_and_changed_objects_are_read():
    write_records("traces/a.jsonl", [record(0), "not json", record(1)])
    run()
    write_records("traces/a.jsonl", [record(0), "not json", record(1), record(2)])
    write_records("traces/late.jsonl", [record(3)])
    age("traces/late.jsonl", days=400)

    summary = run()

    assert (summary["scored"], summary["duplicates"]) == (2, 2)
    assert trace_ids("out") == ["t0", "t1", "t2", "t3"]
    assert [(row["position"], row["raw"]) for row in rows("out", "quarantine")] == [(2, "not json")]


@pytest.mark.parametrize("time_field", [{}, {"timestamp": "2026-03-02T09:00:00Z"}], ids=str)
def test_the_same_id_with_a_new_answer_is_a_new_row(time_field):
    write_records("traces/a.jsonl", [record(0, **time_field)] * 2)
    assert run()["duplicates"] == 1
    write_records("traces/b.jsonl", [record(0, **time_field), record(0, BAD, **time_field)])
    assert run()["duplicates"] == 1
    assert trace_ids("out") == ["t0", "t0"]


def test_the_newest_objects_are_published_first_batch_by_batch(configure):
    configure("batch_size = 2")
    for day in range(3):
        write_records(f"traces/{day}.jsonl", [record(f"{day}a"), record(f"{day}b")])
        age(f"traces/{day}.jsonl", days=day)
    run()
    assert {row["trace_id"][:2]: row["batch"] for row in rows("out", "scores")} == {
        "t0": 1,
        "t1": 2,
        "t2": 3,
    }


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", ["t0", "t1", "t2"]),
        ("/", ["t0", "t1", "t2"]),
        ("/a[1].jsonl", ["t0"]),
        ("/*.jsonl", ["t0"]),
        ("/**/*.gz", ["t2"]),
        ("/day=*", ["t1", "t2"]),
    ],
)
@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_a_source_is_a_file_folder_glob_or_prefix(source, expected, place, request):

    root = "traces" if place == "folder" else f"{request.getfixturevalue('s3')}/bot"
    write_records(f"{root}/a[1].jsonl", [record(0)])
    write_records(f"{root}/day=1/b.jsonl", [record(1)])
    write_bytes(f"{root}/day=2/c.jsonl.gz", gzip.compress(json.dumps(record(2)).encode()))
    write_records(f"{root}/day=2/_SUCCESS", ["done"])
    write_records(f"{root}-v2/other.jsonl", [record(9)])

    result = cli("inspect", root + source, "--jsonl")

    assert sorted(json.loads(line)["trace_id"] for line in result.stdout.splitlines()) == expected


def test_an_output_inside_the_source_is_not_read(configure):
    configure(output="traces/quality")
    write_records("traces/a.jsonl", [record(0)])
    run()
    assert run()["read"] == 0


def test_a_schedule_leaves_old_objects_to_backfill(hook, configure):
    configure(f'[alerts]\nwebhook = "{hook.url}"')
    now = datetime.now(UTC)
    old = now - timedelta(days=30)
    write_records(f"traces/{now:year=%Y/month=%m/day=%d}/new.jsonl", [record("new")])
    write_records(
        f"traces/{old:year=%Y/month=%m/day=%d}/a.jsonl", [record("a", timestamp=str(old))]
    )
    write_records("traces/b.jsonl", [record(n, BAD, timestamp=str(old)) for n in range(30)])
    age("traces/b.jsonl", days=29)

    summary = scheduled_run()

    assert trace_ids("out") == ["tnew"]
    assert "1 unread object(s) and 1 date folder(s)" in summary["notes"][0]
    assert run("--since", (old - timedelta(days=1)).date(), command="backfill")["scored"] == 31
    assert hook.messages == []
    assert run()["read"] == 0


def test_a_backfill_leaves_the_rest_of_an_object_for_later():
    write_records(
        "traces/a.jsonl", [record(d, timestamp=f"2026-03-0{d}T12:00Z") for d in (1, 2, 3)]
    )
    assert run("--since", "2026-03-02", "--until", "2026-03-03", command="backfill")["read"] == 1
    assert trace_ids("out") == ["t2"]
    run()
    assert trace_ids("out") == ["t1", "t2", "t3"]


def test_a_larger_sample_holds_the_smaller_whatever_the_order(configure):
    write_records("traces/a.jsonl", map(record, range(200)))
    write_records("other/a.jsonl", map(record, reversed(range(200))))
    configure("sample = 0.1")
    assert 165 < run()["sampled_out"] < 195
    configure("sample = 0.3", source="other", output="more")
    run()
    assert set(trace_ids("out")) < set(trace_ids("more"))


def test_a_changed_schema_fails_the_run_until_fields_maps_it(configure):
    moved = [{"id": n, "in": {"x": "When does it open?"}, "out": {"y": "At 7."}} for n in range(5)]
    write_records("traces/moved.jsonl", moved)
    write_records("traces/fine.jsonl", [record(0), record(1), record(2, "")])

    assert "Most of what was read is bad" in run(exit_code=3)["error"]
    assert trace_ids("out") == ["t0", "t1"]
    assert run()["read"] == 0

    fields = 'question_field = "in.x || user_input"\nanswer_field = "out.y || response"'
    configure(f'[fields]\n{fields}\nid_field = "id"')
    summary = run()

    assert (summary["scored"], summary["duplicates"]) == (5, 2)
    assert len(trace_ids("out")) == 7


def test_an_unreadable_object_blocks_no_other():
    write_records("traces/a.jsonl", map(record, range(3)))
    Path("traces/b.jsonl.gz").write_bytes(b"\x1f\x8b\x08 and then nonsense")
    assert run()["scored"] == 3
    [row] = rows("out", "quarantine")
    assert (Path(row["source"]).name, row["position"]) == ("b.jsonl.gz", None)


@pytest.mark.parametrize("root_first", [False, True])
def test_a_trace_split_across_runs_is_scored_once_and_whole(root_first):
    root = root_span("When does it open?", "At 7.", time.time() - 90)
    child = retrieval_span("It opens at 7.", time.time() - 90)
    first, second = (root, child) if root_first else (child, root)

    write_records("traces/1.json", [first])
    assert run()["pending"] == 1
    write_records("traces/2.json", [second])
    summary = run()
    write_records("traces/3.json", [first, second])
    run()

    assert (summary["carried_in"], summary["scored"], summary["pending"]) == (1, 1, 0)
    assert [row["retrieved_contexts"] for row in rows("out", "scores")] == [["It opens at 7."]]


def test_a_golden_set_gives_references(configure):
    write_records(
        "golden.jsonl", [{"question": "when does  the DEPOT open?", "reference": "At 7."}]
    )
    write_records("traces/a.jsonl", [record(0)])
    configure('golden = "golden.jsonl"')
    run()
    [row] = rows("out", "scores")
    assert (row["reference_source"], row["context_recall_status"]) == ("golden", "scored")
