"""What is stored: readable without ragvigil, kept for as long as asked, and versioned."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from ragas import EvaluationDataset

import ragvigil
from tests.support.commands import (
    BAD,
    GOOD,
    cli,
    delta_table,
    record,
    rows,
    run,
    trace_ids,
    write_records,
)

TABLES = ("scores", "judgements", "quarantine", "runs", "alerts")


def test_duckdb_reads_every_table_in_a_bucket(s3, configure):
    configure('segments = ["model", "metadata.tenant"]', source=f"{s3}/in", output=f"{s3}/out")
    tagged = [record(n, answer, metadata={"tenant": n}) for n, answer in enumerate([GOOD, BAD])]
    write_records(f"{s3}/in/a.jsonl", tagged)
    run()

    database = duckdb.connect()
    for name in TABLES:
        database.register(name, delta_table(f"{s3}/out", name).to_pyarrow_dataset())

    in_map = "SELECT trace_id FROM scores WHERE segments['metadata.tenant'] = '1'"
    assert database.sql(in_map).fetchall() == [("t1",)]
    query = 'SELECT "metadata.tenant", faithfulness, passed FROM scores ORDER BY 1'
    assert database.sql(query).fetchall() == [("0", 1, True), ("1", 0, False)]
    assert database.sql("SELECT count(*) FROM quarantine").fetchall() == [(0,)]
    assert list(ragvigil.load_scores(f"{s3}/out").trace_id.sort_values()) == ["t0", "t1"]


def test_a_new_metric_or_segment_applies_from_then_on(configure):
    configure('metrics = ["faithfulness"]')
    write_records("traces/a.jsonl", [record(0, plan="free")])
    run()
    configure('metrics = ["faithfulness", "context_relevance"]\nsegments = ["plan"]')
    write_records("traces/b.jsonl", [record(1, plan="paid")])

    assert "applies from now on: context_relevance. `ragvigil rescore`" in run()["notes"][0]
    found = {
        row["trace_id"]: (row["plan"], row["context_relevance"]) for row in rows("out", "scores")
    }
    assert found == {"t0": (None, None), "t1": ("paid", 1)}


def test_later_commands_use_the_default_output_last_written():
    write_records("one/a.jsonl", [record(1)])
    write_records("two/a.jsonl", [record(2), record(3, BAD + "\x1b[2J[bold]")])
    outputs = [run(source)["output"] for source in ("one", "two")]

    assert outputs[0] != outputs[1]
    assert run()["output"] == outputs[1]
    assert sorted(ragvigil.load_scores().trace_id) == ["t2", "t3"]
    shown = cli("worst", "--metric", "faithfulness", "-n", 1).stdout
    assert "unsupported" in shown
    assert "[2J[bold]" in shown
    assert "\x1b" not in shown


def test_the_worst_rows_load_as_a_ragas_dataset(configure):
    write_records("traces/a.jsonl", [record(0), record(1, BAD)])
    summary = cli("run", "--no-prefect").stdout
    Path("worst.jsonl").write_text(cli("worst", "--jsonl").stdout)

    assert [sample.response for sample in EvaluationDataset.from_jsonl("worst.jsonl")] == [
        BAD,
        GOOD,
    ]
    assert "t1" in summary
    assert "soup" not in summary, "text is for terminals only"


def test_a_sheet_to_label_never_replaces_a_file(configure):
    write_records("traces/a.jsonl", [record(0, BAD)])
    run()
    assert cli("worst", "--sheet", "labels.csv").exit_code == 0
    assert "soup" in Path("labels.csv").read_text()
    assert cli("worst", "--sheet", "labels.csv").exit_code == 2


def test_small_files_are_merged_and_no_row_changes(configure):
    configure("batch_size = 1")
    write_records("traces/a.jsonl", map(record, range(45)))
    run()
    assert trace_ids("out") == sorted(f"t{n}" for n in range(45))
    assert len(delta_table("out", "scores").file_uris()) < 10
    assert len(list(Path("out/_staging").iterdir())) == 1


def all_text_under(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    tables = [pq.read_table(path) for path in files if path.suffix == ".parquet"]
    return str([table.to_pylist() for table in tables]) + str([path.read_bytes() for path in files])


def test_retention_removes_old_text_from_every_file_and_keeps_the_scores(configure):
    old = str(datetime.now(UTC) - timedelta(days=40))
    expired = record(0, "Aardvarks run the depot.", timestamp=old, metadata={"note": "Aardvarks"})
    write_records("traces/a.jsonl", [expired, record(1, "Zebras run the depot.")])
    run()
    before = {row["trace_id"]: row["faithfulness"] for row in rows("out", "scores")}
    assert "Aardvarks" in all_text_under("out")

    configure("retention_days = 30")
    run()

    assert "Aardvarks" not in all_text_under("out")
    assert "Zebras" in all_text_under("out")
    assert {row["trace_id"]: row["faithfulness"] for row in rows("out", "scores")} == before
    assert "removed by `retention_days`" in cli("worst").stdout
    write_records("traces/again.jsonl", [expired])
    assert run()["duplicates"] == 1


def test_a_newer_format_is_refused(configure):
    write_records("traces/a.jsonl", [record(0)])
    run()
    Path("out/ragvigil.json").write_text('{"format_version": 3}')

    assert "written in format 3" in run(exit_code=2)["error"]
    with pytest.raises(ValueError, match="Upgrade ragvigil"):
        ragvigil.load_scores("out")


def test_a_run_says_once_which_segments_it_chose(configure):
    configure('metrics = ["faithfulness"]')
    write_records("traces/a.jsonl", [record(n, model="small") for n in range(30)])
    first, second = run(), run()
    assert first["notes"] == ["Following the segments model. `segments = []` turns that off."]
    assert (second["notes"], second["segments"]) == ([], ["model"])
