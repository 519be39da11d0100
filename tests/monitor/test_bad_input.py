"""Each mistake ends in one line that names its cause, and nothing is marked as read."""

import json
import os
from pathlib import Path

import pytest

from ragvigil.settings import load_settings
from tests.support.commands import RAGVIGIL, cli, record, rows, run, shell, trace_ids, write_records
from tests.support.servers import free_port

PROGRESS = ("Published", "Preparing")


def error_of(result, exit_code):
    assert getattr(result, "exit_code", None) == exit_code or result.returncode == exit_code
    assert "Traceback" not in result.stderr
    [line] = [line for line in result.stderr.splitlines() if not line.startswith(PROGRESS)]
    return line


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("treshold = 0.5", "Unknown setting treshold. Did you mean thresholds?"),
        ("[judge]\nmax_worker = 2", "Did you mean judge.max_workers?"),
        ('question_field = "q"', "Did you mean fields.question_field?"),
        ('metrics = ["faithfullness"]', "faithfulness"),
        ("sample = 2", "Setting sample: Input should be less than or equal to 1."),
        ('golden = "https://me:hunter2@host/g.csv"', "with no credentials in it"),
        ('schedule = "hourly"', "give a cron expression"),
        ("sample = ", "ragvigil.toml is not valid TOML"),
        ('segments = ["faithfulness"]', "is also a column"),
        ('[[alerts.rules]]\nmetric = "faithful"\nbelow = 0.5', "faithful"),
    ],
)
def test_wrong_settings(configure, settings, expected):
    configure(settings)
    assert expected in error_of(cli("run"), 2)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["run"], "No source is given"),
        (["run", "nowhere", "--no-prefect"], "nowhere does not exist"),
        (["run", "*.jsonl", "--no-prefect"], "holds no files of traces"),
        (["run", "s3://key:hunter2@bucket/x"], "with no credentials in it"),
        (["run", "out/traces", "--output", "out"], "The source lies inside `output`"),
        (["run", "--config", "nowhere.toml"], "Cannot read nowhere.toml"),
        (["backfill", "x", "--since", "2026-03-02", "--until", "2026-03-01"], "period is empty"),
        (["worst"], "There is no output here yet"),
        (["worst", "--output", "nowhere"], "holds no tables"),
    ],
)
def test_wrong_usage_leaves_nothing_behind(args, expected):
    line = error_of(cli(*args), 2)
    assert expected in line
    assert "hunter2" not in line
    assert list(Path().iterdir()) == []


def test_flags_beat_variables_which_beat_the_file(configure, monkeypatch):
    configure("sample = 0.1\nbatch_size = 7\n[judge]\nmax_workers = 3\ntimeout = 9")
    monkeypatch.setenv("RAGVIGIL_SAMPLE", "0.2")
    monkeypatch.setenv("RAGVIGIL_SOURCE", "from-variable")
    monkeypatch.setenv("RAGVIGIL_JUDGE__MAX_WORKERS", "4")
    monkeypatch.setenv("RAGVIGIL_PORT", "tcp://set-by-kubernetes")

    settings = load_settings(source="from-flag")

    assert (settings.source, settings.sample, settings.batch_size) == ("from-flag", 0.2, 7)
    assert (settings.judge.max_workers, settings.judge.timeout) == (4, 9)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("RAGVIGIL_CONFIG", ""), ("RAGVIGIL_DASHBOARD_PORT", "tcp://set-by-kubernetes:8470")],
)
def test_a_variable_that_sets_nothing_is_no_mistake(monkeypatch, variable, value):
    usual = load_settings()
    monkeypatch.setenv(variable, value)
    assert load_settings() == usual


@pytest.mark.parametrize(
    ("variable", "nearest"),
    [
        ("RAGVIGIL_SAMPEL", "RAGVIGIL_SAMPLE"),
        ("RAGVIGIL_JUDGE__MODLE", "judge.model"),
        ("RAGVIGIL_JUDGE_MODEL", "RAGVIGIL_JUDGE__MODEL"),
    ],
)
def test_a_mistyped_variable(monkeypatch, variable, nearest):
    monkeypatch.setenv(variable, "1")
    assert f"Did you mean {nearest}?" in error_of(cli("run", "x"), 2)


@pytest.mark.parametrize("missing", ["source", "output"])
def test_a_missing_bucket(s3, configure, missing):
    write_records(f"{s3}/in/a.jsonl", [record(0)])
    configure(**{"source": f"{s3}/in", "output": f"{s3}/out", missing: "s3://no-such-bucket/x"})
    assert "s3://no-such-bucket/x does not exist" in error_of(cli("run", "--no-prefect"), 2)


def test_no_credentials(s3):
    without = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    result = shell(RAGVIGIL, "inspect", f"{s3}/in", env=without)
    assert "No AWS credentials" in error_of(result, 2)


def test_a_profile_serves_reading_and_writing(s3, moto, tmp_path):
    write_records(f"{s3}/in/a.jsonl", ["not json"])
    keys = "aws_access_key_id = a\naws_secret_access_key = b"
    Path("aws").write_text(f"[profile rag]\n{keys}\nendpoint_url = {moto}\n")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    variables |= {
        "AWS_PROFILE": "rag",
        "AWS_CONFIG_FILE": "aws",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    command = [RAGVIGIL, "run", f"{s3}/in", "--output", f"{s3}/out", "--no-prefect", "--json"]
    summary = json.loads(shell(*command, env=variables).stdout)

    assert (summary["quarantined"], summary["dashboard"]) == (1, f"{s3}/out/dashboard.html")


def test_an_output_out_of_reach_is_still_an_alert(hook, configure):
    write_records("traces/a.jsonl", [record(0)])
    configure(f'[alerts]\nwebhook = "{hook.url}"', output="s3://quality/bot")
    nothing_there = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}

    result = shell(RAGVIGIL, "run", "--no-prefect", env=os.environ | nothing_there)

    assert "AWS_ENDPOINT_URL" in error_of(result, 3)
    assert "Storage failed" in json.dumps(hook.messages)


def test_a_model_that_cannot_be_downloaded(configure, tmp_path):
    write_records("traces/a.jsonl", [record(0)])
    no_hub = {
        "HF_HOME": str(tmp_path / "hub"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
    }
    result = shell(RAGVIGIL, "run", "--no-prefect", env=os.environ | no_hub)

    assert "download-models" in error_of(result, 3)
    run()
    assert trace_ids("out") == ["t0"]


def test_a_prefect_server_that_is_down(configure):
    down = {"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"}
    assert "PREFECT_API_URL" in error_of(shell(RAGVIGIL, "run", env=os.environ | down), 3)


def test_an_unforeseen_error_is_named_and_not_quoted(configure, monkeypatch):
    def fail(traces, *_):
        raise KeyError(traces[0].response)

    monkeypatch.setattr("ragvigil.validation.failures", fail)
    write_records("traces/a.jsonl", [record(0, "A private answer.")])

    error = run(exit_code=3)["error"]

    assert error.startswith("Unexpected KeyError (test_bad_input.py:")
    assert "private" not in error


@pytest.mark.parametrize("command", [("--debug", "run"), ("run", "--debug")], ids=" ".join)
def test_debug_shows_its_message_on_standard_error_alone(command, configure, hook, monkeypatch):
    monkeypatch.setenv("RAGVIGIL_DEBUG", "0")  # So that the flag's value is undone afterwards.
    monkeypatch.setattr("ragvigil.validation.failures", lambda traces, *_: {}[traces[0].response])
    configure(f'alerts.webhook = "{hook.url}"')
    write_records("traces/a.jsonl", [record(0, "A private answer.")])

    result = cli(*command, "--no-prefect", "--json")

    assert "KeyError: 'A private answer.'" in result.stderr
    assert hook.messages
    assert "private" not in str([result.stdout, hook.messages, rows("out", "runs")])
