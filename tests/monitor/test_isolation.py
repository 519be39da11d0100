"""One trace or object cannot stop the monitor, and a failure that is not its own never fails it."""

import errno
import itertools
import json
import os
import re
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from ragvigil.metrics import Scorer
from ragvigil.metrics.isolation import Died
from ragvigil.pipeline import isolation
from ragvigil.pipeline.child import Child
from ragvigil.sources import objects
from ragvigil.sources.flat import FlatParser
from tests.support.commands import (
    GOOD,
    age,
    cli,
    record,
    rows,
    run,
    trace_ids,
    write_records,
)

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
sys.addaudithook(lambda call, args: call == "open" and "/fatal." in str(args) and os._exit(9))
"""
BACKTRACKING = partial(re.match, "(a+)+$", "a" * 60 + "!")
"""It never ends and, like much native code, blocks other threads."""


@pytest.fixture(autouse=True)
def _one_metric(configure):
    configure('metrics = ["faithfulness"]')


def statuses(metric="faithfulness"):
    return {row["trace_id"]: row[f"{metric}_status"] for row in rows("out", "scores")}


def failing(monkeypatch, owner, name, when, error=MemoryError(POISON)):  # noqa: B008
    original = getattr(owner, name)

    def call(*arguments, **options):
        if when(*arguments):
            raise error
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, call)


def as_after_a_kill():
    FLAG.parent.mkdir(exist_ok=True)
    FLAG.write_text("left behind")


def test_a_trace_that_raises_fails_alone(monkeypatch):
    failing(monkeypatch, Scorer, "score", lambda _, plans, *__: POISON in str(plans))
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


def test_the_gate_and_inspect_outlive_an_object_that_kills_the_process(monkeypatch, tmp_path):
    Path("sitecustomize.py").write_text(FATAL_READER)
    monkeypatch.syspath_prepend(tmp_path)
    failing(monkeypatch, objects, "open_object", lambda obj: "/fatal." in obj.uri, SystemExit(9))
    write_records("traces/a.jsonl", map(record, range(30)))
    run()
    write_records("traces/fatal.jsonl", [record("fatal")])
    gate = ("run", "--no-prefect", "--fail-on-breach")
    assert cli(*gate).exit_code == 9

    [problem] = json.loads(cli("inspect", "--json").stdout)["problems"]
    assert "The process died" in problem["reason"]
    assert run(exit_code=3)["quarantined"] == 1  # It is all that is new.
    # Nothing is new now, but the gate reads the whole source.
    assert cli(*gate).exit_code == 0


def test_a_trace_that_kills_its_validation_is_quarantined(monkeypatch):
    def validate_and_plan(traces, settings):
        if "POISON" in str(traces):
            os._exit(9)
        isolation._validate_and_plan(traces, settings)  # The child has the real one.

    monkeypatch.setattr(isolation, "_validate_and_plan", validate_and_plan)
    monkeypatch.setattr("ragvigil.pipeline.workers.Workers.score", lambda _, plans: [[]] * 2)
    write_records("traces/a.jsonl", [record(0), record(1, POISON), record(2)])
    as_after_a_kill()

    summary = run()

    assert trace_ids("out") == ["t0", "t2"]
    assert "a.jsonl:2 is quarantined" in summary["notes"][0]
    assert FLAG.exists(), "the file may grow, and be read again"


def test_an_endless_loop_ends_the_child():
    with closing(Child()) as child, pytest.raises(Died, match="regular expression"):
        child.call(BACKTRACKING, cpu_seconds=0.1)


def test_the_child_is_killed_before_its_container_runs_out_of_memory(monkeypatch, tmp_path):
    """Files stand in for the container's cgroup."""
    monkeypatch.setattr("ragvigil.pipeline.child._CGROUP", tmp_path)
    Path("memory.max").write_text("1000\n")
    Path("memory.stat").write_text("anon 800\nfile 200\n")

    def grow():
        Path("more").write_text("anon 950\nfile 0\n")
        Path("more").replace("memory.stat")
        BACKTRACKING()

    with closing(Child()) as child:
        assert child.call(os.getpid) != os.getpid()
        with pytest.raises(Died, match="signal 9"):
            child.call(grow, cpu_seconds=30)


def test_score_goes_on_past_a_trace_that_raises(monkeypatch):
    failing(monkeypatch, Scorer, "score", lambda _, plans, *__: POISON in str(plans))
    write_records("a.jsonl", [record(0), record(1, POISON), record(2)])

    result = cli("score", "a.jsonl")

    printed = map(json.loads, result.stdout.splitlines())
    assert [row["ragas_scores"]["faithfulness"] is None for row in printed] == [False, True, False]
    assert result.stderr.startswith("Record 2: faithfulness failed. The trace could not be scored.")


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
