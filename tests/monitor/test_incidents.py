"""Incidents from files to messages, with default rules."""

import gzip
import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from ragvigil.flows.order import run_without_prefect
from ragvigil.pipeline.spec import RunSpec
from ragvigil.settings import load_settings
from tests.support import ROOT, SHARED
from tests.support.commands import BAD, GOOD, cli, record, rows, run, write_records

RAGTRUTH = SHARED / "labelled" / "ragtruth_qa.jsonl.gz"
THIS_HOUR = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
OTHER_JUDGE = "judge.claim_threshold = 0.55\n"


def at(hours_ago):
    return (THIS_HOUR - timedelta(hours=hours_ago)).isoformat()


def write_hour(hours_ago, answer):
    records = [record(f"{hours_ago}-{n}", answer, timestamp=at(hours_ago)) for n in range(22)]
    write_records(f"traces/{hours_ago}.jsonl", records)


def statuses(hook):
    return [message["status"] for message in hook.messages]


@pytest.fixture
def with_hook(configure, hook):
    def write(more=""):
        configure(f'metrics = ["faithfulness"]\nalerts.webhook = "{hook.url}"\n{more}')

    write()
    return write


@pytest.mark.skipif(not RAGTRUTH.exists(), reason="The labelled answers are absent")
def test_a_scheduled_run_on_a_bucket_reports_a_switch_of_model_by_name(s3, configure, hook):
    configure(f'alerts.webhook = "{hook.url}"', source=f"{s3}/traces", output=f"{s3}/out")
    with gzip.open(RAGTRUTH, "rt", encoding="utf-8") as lines:
        answers = [row for row in map(json.loads, lines) if row["split"] == "test"]

    for model, first_hour in (("gpt-4-0613", 5), ("llama-2-7b-chat", 3)):
        kept = ("id", "user_input", "retrieved_contexts", "response", "model")
        records = [
            {key: row[key] for key in kept} | {"timestamp": at(first_hour - number / 50)}
            for number, row in enumerate([row for row in answers if row["model"] == model][:100])
        ]
        write_records(f"{s3}/traces/{model}.jsonl", records)
        summary = run_without_prefect(RunSpec(load_settings(), "scheduled"))

    [message] = hook.messages
    began = THIS_HOUR - timedelta(hours=3)
    assert message["title"] == "[Firing] flagged answers rise, with model = llama-2-7b-chat"
    assert message["text"].startswith(f"model = llama-2-7b-chat began at {began:%H:%M} UTC")
    assert [entry["state"] for entry in summary.alerts].count("firing") == 1


def test_accept_closes_the_whole_incident_and_the_level_stays_quiet(with_hook, hook):
    write_hour(5, GOOD)
    write_hour(4, BAD)
    [entry] = run()["alerts"]
    assert entry["alert_id"] in hook.messages[0]["text"]

    wrong = cli("accept", "nonesuch")
    assert (wrong.exit_code, entry["alert_id"] in wrong.stderr) == (2, True)
    assert cli("accept", entry["alert_id"]).exit_code == 0
    assert statuses(hook) == ["firing", "resolved"]

    write_hour(3, BAD)
    assert run()["alerts"] == []
    assert statuses(hook) == ["firing", "resolved"]
    changes = sorted(rows("out", "alerts"), key=lambda row: row["batch"])
    assert set({row["alert_id"]: row["state"] for row in changes}.values()) == {"resolved"}


def test_a_rescore_gives_a_new_judge_its_baseline_and_announces_nothing_past(with_hook, hook):
    for hours_ago, answer in ((9, GOOD), (8, BAD), (7, GOOD)):
        write_hour(hours_ago, answer)
    run()
    assert statuses(hook) == ["past"]

    with_hook(OTHER_JUDGE)
    assert cli("rescore", "--no-prefect").exit_code == 0
    assert run()["alerts"] == []
    write_hour(1, BAD)
    [entry] = run()["alerts"]
    assert statuses(hook) == ["past", "firing"]
    assert (entry["baseline"], entry["value"], entry["count"]) == (0, 1, 22)


def test_an_alert_that_format_1_left_open_stays_open_until_it_recovers(with_hook, hook):
    shutil.unpack_archive(ROOT / "tests/stores/format-1.tar.gz", filter="data")
    [opened] = [row for row in rows("out", "alerts") if row["metric"] and not row["segment"]]
    with_hook()

    # The archive ages, so a health alert for its silence may fire too.
    [entry] = [entry for entry in run()["alerts"] if entry["metric"]]
    assert (entry["alert_id"], entry["state"]) == (opened["alert_id"], "firing")
    assert [
        row["state"] for row in rows("out", "alerts") if row["alert_id"] == entry["alert_id"]
    ] == ["firing"]

    good = [record(f"new-{n}", model="small") for n in range(22)]
    write_records("traces/fixed.jsonl", good)
    assert run()["alerts"] == []
    assert statuses(hook) == ["firing", "resolved"]
