"""One trace or object cannot stop the monitor, and a failure that is not its own never fails it."""

import errno
import itertools
import json
from pathlib import Path

import pytest

from ragvigil.metrics import Scorer
from ragvigil.sources import objects
from ragvigil.sources.flat import FlatParser
from tests.support.commands import GOOD, age, cli, record, rows, run, trace_ids, write_records

FLAG = Path("out/_unfinished-run")
POISON = f"{GOOD} POISON"

FATAL_METRIC = """
import os, signal
from ragas.metrics import numeric_metric

@numeric_metric(name="tone", allowed_values=(0, 1))
def tone(response: str) -> float:
    print(response, flush=True)
    if "POISON" in response:
        os.kill(os.getpid(), signal.SIGKILL)
    return 1.0
"""
FATAL_READER = """
import os, sys
sys.addaudithook(lambda call, args: call == "open" and "/fatal." in str(args) and os._exit(1))
"""


@pytest.fixture(autouse=True)
def _one_metric(configure):
    configure('metrics = ["faithfulness"]')


def statuses(metric="faithfulness"):
    return {row["trace_id"]: row[f"{metric}_status"] for row in rows("out", "scores")}


def failing(monkeypatch, owner, name, when, error=MemoryError(POISON)):  # noqa: B008
    original = getattr(owner, name)

    def call(*arguments):
        if when(*arguments):
            raise error
        return original(*arguments)

    monkeypatch.setattr(owner, name, call)


def as_after_a_kill():
    FLAG.parent.mkdir(exist_ok=True)
    FLAG.write_text("left behind")


def test_a_trace_that_raises_fails_alone(monkeypatch):
    failing(monkeypatch, Scorer, "score", lambda _, plans, __: POISON in str(plans))
    write_records("traces/a.jsonl", [record(n, POISON if n == 33 else GOOD) for n in range(40)])

    summary = run()

    assert [name for name, status in statuses().items() if status != "scored"] == ["t33"]
    assert "Trace t33 (" in summary["notes"][0]
    assert "a.jsonl:34" in summary["notes"][0]
    assert "POISON" not in json.dumps([summary, rows("out", "judgements")], default=str)
    assert not FLAG.exists()


@pytest.mark.parametrize("failures", [1, 2, 3, 100])
def test_a_failure_that_is_no_traces_fault_fails_none(failures, monkeypatch):
    calls = itertools.count()
    write_records("traces/a.jsonl", map(record, range(2)))
    with monkeypatch.context() as patch:
        failing(patch, Scorer, "score", lambda *_: next(calls) < failures)
        run(exit_code=0 if failures < 3 else 3)
    run()
    assert statuses() == {"t0": "scored", "t1": "scored"}


def test_a_run_that_is_cut_short_leaves_its_flag(monkeypatch):
    write_records("traces/a.jsonl", [record(0)])
    failing(monkeypatch, Scorer, "score", lambda *_: True, SystemExit(9))
    assert cli("run", "--no-prefect").exit_code == 9
    assert FLAG.exists()


def test_a_trace_that_kills_the_process_fails_alone(configure, monkeypatch, tmp_path):
    Path("fatal_metric.py").write_text(FATAL_METRIC)
    monkeypatch.syspath_prepend(tmp_path)
    configure('metrics = ["fatal_metric:tone"]')
    write_records("traces/a.jsonl", [record(0), record(1, POISON)])
    as_after_a_kill()

    summary = run()

    assert statuses("tone") == {"t0": "scored", "t1": "failed"}
    assert "Trace t1 (" in summary["notes"][0]
    assert "signal 9" in summary["notes"][0]
    assert not FLAG.exists()


def test_an_object_that_kills_the_process_is_quarantined(monkeypatch, tmp_path):
    Path("sitecustomize.py").write_text(FATAL_READER)
    monkeypatch.syspath_prepend(tmp_path)  # Only a new process imports it.
    write_records("traces/fatal.jsonl", [record(0)])
    write_records("traces/other.jsonl", [{"question": "Who?", "answer": "Ann.", "id": "t1"}])
    as_after_a_kill()
    monkeypatch.setattr("ragvigil.pipeline.workers.Workers.score", lambda _, plans: [[]])

    summary = run()

    assert trace_ids("out") == ["t1"]
    assert "fatal.jsonl is quarantined" in summary["notes"][0]
    assert run()["read"] == 0


@pytest.mark.parametrize(("owner", "name"), [(FlatParser, "traces"), (objects, "open_container")])
def test_an_unexpected_error_in_reading_is_confined(owner, name, monkeypatch):
    failing(monkeypatch, owner, name, lambda *given: "odd" in str(given[1]), KeyError(POISON))
    write_records("traces/a.jsonl", map(record, range(2)))
    write_records("traces/odd.jsonl", [record("odd")])
    assert run()["scored"] == 2
    [row] = rows("out", "quarantine")
    assert "KeyError" in row["reason"]
    assert "POISON" not in row["reason"]


def test_an_object_that_the_storage_cannot_serve_waits_and_blocks_no_other(monkeypatch):
    for days, name in enumerate(["a", "damaged", "z"]):
        write_records(f"traces/{name}.jsonl", [record(name)])
        age(f"traces/{name}.jsonl", days)
    with monkeypatch.context() as patch:
        error = OSError(errno.EIO, "Input/output error")
        failing(patch, objects, "open_object", lambda obj: "damaged" in obj.uri, error)
        assert "damaged.jsonl" in run(exit_code=3)["error"]
        assert trace_ids("out") == ["ta", "tz"]
    assert run()["scored"] == 1
