"""Every real file is read once, and what is not read is named."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from ragvigil.pipeline.listing import list_source
from ragvigil.pipeline.partitions import Window
from tests.support.commands import cli, record, rows, run, trace_ids, write_records

pytestmark = pytest.mark.usefixtures("configure")


def inspected(*arguments):
    return json.loads(cli("inspect", *arguments, "--json").stdout)


def listed(source):
    return sorted(os.path.relpath(obj.uri) for obj in list_source(source).objects)


def test_links_are_followed_and_each_real_file_is_read_once():
    for name in ("traces/z/real.jsonl", "elsewhere/a.jsonl", "elsewhere/deep/b.jsonl"):
        write_records(name, [record(name)])
    links = {
        "traces/latest.jsonl": "z/real.jsonl",
        "traces/again": "z",
        "traces/a.jsonl": "../elsewhere/a.jsonl",
        "traces/mounted": "../elsewhere",
        "elsewhere/deep/back": "../../traces",
        "traces/up": "..",
        "traces/broken": "nowhere",
        "traces/loop": "loop",
    }
    for link, target in links.items():
        Path(link).symlink_to(target)

    assert listed("traces") == listed("traces/**/*.jsonl")
    assert len(listed("traces")) == 3
    assert "traces/z/real.jsonl" in listed("traces")
    assert listed("traces/mounted/*/*.jsonl") == ["traces/mounted/deep/b.jsonl"]
    assert list_source("traces").passed_over == {
        "a broken link": ["broken", "loop"],
        "a link to a folder above it": ["up"],
    }


def test_hard_links_to_one_file_are_listed_once():
    for name in ("traces/a.jsonl", "traces/copy.jsonl"):
        write_records(name, [record(0)])
    Path("traces/b.jsonl").hardlink_to("traces/a.jsonl")
    Path("traces/latest.jsonl").symlink_to("a.jsonl")
    assert listed("traces") == listed("traces/*.jsonl") == ["traces/b.jsonl", "traces/copy.jsonl"]


def test_a_linked_file_that_grows_is_read_again():
    write_records("elsewhere/a.jsonl", [record(0)])
    Path("traces").mkdir()
    Path("traces/a.jsonl").symlink_to("../elsewhere/a.jsonl")
    Path("traces/tables").symlink_to("../out")
    run()
    write_records("elsewhere/a.jsonl", [record(0), record(1)])
    assert run()["quarantined"] == 0
    assert trace_ids("out") == ["t0", "t1"]


def test_only_what_holds_no_traces_is_passed_over_and_it_is_named():
    data = ("_raw/a.jsonl", "manifests/b.jsonl", "_c.jsonl.gz", "notice.jsonl")
    for number, name in enumerate(data):
        write_records(f"traces/{name}", [record(number)])
    write_records("traces/notice.csv", ["question,answer", "Who?,Ann."])
    for name in ("manifests/2026-03-02T09-00-00.json", "_SUCCESS", ".git/config"):
        write_records(f"traces/{name}", ["{}"])
    Path("traces/new.jsonl").touch()

    report, summary = inspected(), run()

    assert report["to_score"] == summary["scored"] == 5
    assert {entry["reason"]: entry["first"] for entry in report["passed_over"]} == {
        "a manifest": ["manifests/2026-03-02T09-00-00.json"],
        "a writer's marker or checksum": ["_SUCCESS"],
        "empty": ["new.jsonl"],
        "hidden": [".git/"],
    }
    assert report["notes"][0] in summary["notes"]
    assert "_SUCCESS (a writer's marker" in cli("inspect").stdout


def test_a_source_with_nothing_to_read_says_what_it_has():
    write_records("traces/a.jsonl.tmp", [record(0)])
    assert "a.jsonl.tmp (temporary)" in cli("inspect").stderr


def test_a_name_that_is_not_utf8_is_read():
    write_records(
        os.fsdecode(b"traces/\xe9t\xe9/caf\xe9.jsonl"), [record(0), "not JSON", record(1)]
    )
    write_records(os.fsdecode(b"traces/caf\xe9.pdf"), ["text"])
    assert inspected()["to_score"] == run()["scored"] == 2
    assert rows("out", "scores")[0]["source"].endswith("/\\xe9t\\xe9/caf\\xe9.jsonl")
    assert run()["read"] == 0


@pytest.mark.parametrize("prefix", ["", "/otel"])
def test_a_schedule_finds_keys_with_empty_folder_names(prefix, s3):
    keys = ["/year=2026/month=03/day=02/a", "x//b", "year=2026/month=03/day=02//c", "d"]
    for key in [*keys, "/year=2020/month=03/day=02/old"]:
        write_records(f"{s3}{prefix}/{key}", [record(key)])
    source = f"{s3}{prefix}"

    listing = list_source(source, window=Window(datetime(2026, 3, 1, tzinfo=UTC)))

    assert sorted(obj.uri for obj in listing.objects) == sorted(f"{source}/{key}" for key in keys)
    assert listing.folders_outside_window == 1
    assert inspected(source)["to_score"] == 5


def test_what_the_traces_lack_gets_a_note(configure):
    configure('segments = ["metadata.tenant", "metadata.tennant"]')
    with_ids = record(1, retrieved_contexts=["doc_04"])
    write_records("traces/a.jsonl", [record(0, metadata={"tenant": "north"}), with_ids])
    for notes in (inspected()["notes"], run()["notes"]):
        assert [note[:32] for note in notes] == [
            "1 trace(s) have document ids, or",
            "The segment metadata.tennant mat",
        ]


def test_inspect_names_the_traces_that_the_judge_would_skip():
    finnish = "Varikko avataan arkisin kello seitsemältä, ja pysäköinti maksaa kaksi euroa."
    texts = {"user_input": "Milloin varikko avataan arkisin?", "retrieved_contexts": [finnish]}
    write_records("traces/a.jsonl", [record(0), record(1, finnish, **texts)])
    [skipped] = inspected()["skipped_by_judge"]
    assert [name.split()[1] for name in skipped["first"]] == ["t1"]
    assert "The judge would skip 1:" in cli("inspect").stdout


def test_inspect_shows_the_first_trace_as_its_proposal_reads_it():
    write_records("traces/a.jsonl", [{"ask": "When does it open?", "reply": "At seven sharp."}])
    shown = cli("inspect").stdout
    assert "answer_field = 'reply'" in shown
    assert "At seven sharp." in shown


def test_a_mapping_takes_every_row_of_a_file_that_was_one_bad_record(configure):
    listed_rows = [{"ask": f"When does gate {n} open?", "reply": "At seven."} for n in range(3)]
    write_records("traces/a.json", [{"rows": listed_rows}])
    assert "question_field = 'ask'" in run(exit_code=3)["commonest_problem"]
    configure('[fields]\nquestion_field = "ask"\nanswer_field = "reply"')
    assert run()["scored"] == 3
