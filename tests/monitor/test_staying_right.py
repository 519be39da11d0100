"""Runs over time: changed settings, files that grow, quiet hours and backfills."""

import gzip
import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from ragvigil import tasks
from ragvigil.flows.order import run_without_prefect, score_new_traces
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import load_settings
from ragvigil.store.files import write_bytes
from tests.support.commands import BAD, GOOD, cli, record, rows, run, trace_ids, write_records
from tests.support.spans import retrieval_span, root_span

pytestmark = pytest.mark.usefixtures("configure")

EVER = ("--since", "2020-01-01")


def statuses(hook):
    return [message["status"] for message in hook.messages]


def split_trace():
    then = time.time() - 90
    first, second = retrieval_span("It opens at 7.", then), retrieval_span("It shuts at 9.", then)
    second["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["spanId"] = f"{3:016x}"
    return first, second, root_span("When does it open?", "At 7.", then)


def contexts_scored():
    return [sorted(row["retrieved_contexts"]) for row in rows("out", "scores")]


def test_a_column_that_delta_would_refuse_is_never_committed(configure):
    configure('segments = ["Plan"]')
    write_records("traces/a.jsonl", [record(0, Plan="free")])
    run()
    configure('segments = ["plan"]')
    write_records("traces/b.jsonl", [record(1, Plan="free")])
    assert "clashes with the column Plan" in run(exit_code=2)["error"]

    configure('segments = ["Plan", "error", "@.source"]')
    write_records("traces/c.jsonl", [record(2, source="web", error=True)])
    assert run()["scored"] == 2
    assert {row["@.source"] for row in rows("out", "scores")} == {None, "web"}


def test_a_schema_change_in_a_growing_file_fires_until_good_records_come(configure, hook):
    configure(f'[alerts]\nwebhook = "{hook.url}"')
    lines = list(map(record, range(40)))
    write_records("traces/a.jsonl", lines)
    run()
    lines += [{"maria_lopez": n} for n in range(6)]
    write_records("traces/a.jsonl", lines)

    assert "maria_lopez" in run(exit_code=3)["commonest_problem"]
    run()
    assert statuses(hook) == ["firing"]
    assert "maria_lopez" not in str([hook.messages, rows("out", "runs")])

    write_records("traces/a.jsonl", [*lines, record(40)])
    run()
    assert statuses(hook) == ["firing", "resolved"]


def test_one_bad_record_in_a_quiet_hour_wakes_nobody():
    write_records("traces/a.jsonl", [record(0, "")])
    summary = run_without_prefect(RunSpec(load_settings(), mode="scheduled"))
    assert (summary.counts.quarantined, summary.alerts) == (1, [])


def test_empty_exports_are_no_arrivals(configure):
    configure('[alerts]\nquiet_after = "1h"')
    write_records("traces/a.jsonl", [record(0)])
    run()
    later = datetime.now(UTC) + timedelta(hours=2)
    write_bytes("traces/b.jsonl.gz", gzip.compress(b""))
    os.utime("traces/b.jsonl.gz", (later.timestamp(), later.timestamp()))

    summary = run_without_prefect(RunSpec(load_settings(), clock=lambda: later))

    assert [alert["rule"] for alert in summary.alerts] == ["no new traces"]


def test_a_backfill_leaves_a_waiting_trace_to_the_monitor():
    first, second, root = split_trace()
    write_records("traces/1.json", [first])
    run()
    write_records("traces/2.json", [second, root])
    assert run(*EVER, command="backfill")["scored"] == 0
    run()
    assert contexts_scored() == [["It opens at 7.", "It shuts at 9."]]


def test_a_rejected_trace_is_tried_again_with_all_its_spans(configure):
    first, second, root = split_trace()
    write_records("traces/1.json", [first])
    write_records("traces/2.json", [second, root])
    three = 'type = "expect_column_values_to_be_between"\ncolumn = "context_count"\nmin_value = 3'
    configure(f"[[expectations]]\n{three}")
    run(exit_code=3)
    configure()
    run()
    assert contexts_scored() == [["It opens at 7.", "It shuts at 9."]]


def test_a_backfill_is_not_failed_by_the_few_bad_lines_of_a_large_file():
    days = [record(n, timestamp=f"2026-03-{1 + n % 20:02}T12:00Z") for n in range(20)]
    write_records("traces/a.jsonl", [*days, "{", "}"])
    summary = run("--since", "2026-03-02", "--until", "2026-03-03", command="backfill")
    assert summary["scored"] == 1


def test_a_backfill_scores_what_a_smaller_sample_left(configure):
    write_records("traces/a.jsonl", map(record, range(30)))
    configure("sample = 0.2")
    run()
    configure()
    run(*EVER, command="backfill")
    assert trace_ids("out") == sorted(f"t{n}" for n in range(30))
    assert run(*EVER, command="backfill")["read"] == 0


def test_a_gate_without_scores_for_a_new_golden_set_fails_and_wakes_nobody(configure, hook):
    write_records("traces/a.jsonl", [record(0)])
    run()
    write_records("golden.jsonl", [{"question": record(0)["user_input"], "reference": BAD}])
    configure(f'golden = "golden.jsonl"\n[alerts]\nwebhook = "{hook.url}"')
    assert "context_recall" in run("--fail-on-breach", exit_code=3)["error"]
    assert hook.messages == []


def test_another_output_inside_the_source_is_not_read():
    write_records("traces/a.jsonl", [record(0)])
    run("--output", "traces/first")
    assert run("--output", "traces/second")["read"] == 1


def test_score_writes_json_for_a_nan():
    printed = cli("score", input=json.dumps(record(0, GOOD, reference=float("nan")))).stdout
    assert json.loads(printed)["reference"] is None


def test_a_run_that_loses_a_race_plans_again_and_counts_only_its_own(configure):
    configure('metrics = ["faithfulness"]\nbatch_size = 2')
    write_records("traces/a.jsonl", map(record, range(4)))
    spec, batches = RunSpec(load_settings()), []

    class Overtaken(Workers):
        def score(self, plans):
            batches.append(len(plans))
            if len(batches) == 2:
                assert run()["scored"] == 2
                write_records("traces/b.jsonl", [record(4)])
            return super().score(plans)

    with tasks.without_prefect():
        summary = score_new_traces(spec, Overtaken(spec.settings))

    assert (batches, summary.counts.read, summary.counts.scored) == ([2, 2, 1], 3, 3)
    assert trace_ids("out") == [f"t{n}" for n in range(5)]
