"""What a run does when its LLM judge is down, faulty or costly. The judge is a stand-in."""

import json
import re

import pytest

from tests.support.commands import BAD, GOOD, cli, record, rows, run, trace_ids, write_records
from tests.support.stand_in import StandIn, error


@pytest.fixture
def judge():
    with StandIn() as judge:
        yield judge


@pytest.fixture
def use_judge(judge, configure):
    def write(top="", more=""):
        server = f'model = "stand-in"\nbase_url = "{judge.base_url}"\nmax_retries = 0'
        configure(f'metrics = ["faithfulness"]\n{top}\n[judge]\n{server}\n{more}')

    write()
    return write


def distinct(count):
    return [record(n, f"{GOOD} Ticket {n}.") for n in range(count)]


def test_an_outage_uses_up_no_tries_and_is_an_alert(judge, use_judge, hook):
    use_judge("batch_size = 2", f'[alerts]\nwebhook = "{hook.url}"')
    write_records("traces/a.jsonl", distinct(5))
    judge.go_away()
    for _ in range(5):
        summary = run(exit_code=3)
        assert (summary["pending"], summary["scored"], summary["objects_left"]) == (2, 0, 1)
    assert "base_url" in summary["error"]

    judge.come_back()

    assert run()["scored"] == 5
    assert {row["status"] for row in rows("out", "judgements")} == {"scored"}
    assert [message["status"] for message in hook.messages] == ["firing", "resolved"]


def test_a_trace_that_keeps_meeting_a_fault_ends_as_failed(judge, use_judge):
    write_records("traces/a.jsonl", [*distinct(3), record("x", BAD)])
    judge.intercept = lambda request: error(500) if "soup" in request.prompt else None

    assert [run()["pending"] for _ in range(3)] == [1, 1, 0]

    [failed] = [row for row in rows("out", "scores") if row["trace_id"] == "tx"]
    assert (failed["faithfulness_status"], failed["faithfulness"], failed["passed"]) == (
        "failed",
        None,
        None,
    )


def test_a_cap_that_binds_names_a_sample_that_fits(judge, use_judge):
    write_records("traces/a.jsonl", distinct(100))
    use_judge("batch_size = 20", "daily_tokens = 60000")
    first = run()
    assert 0 < first["scored"] < 100
    assert judge.tokens <= 60000
    assert rows("out", "runs")[0]["requests"] == len(judge.requests)

    [sample] = re.findall(r"`(sample = [\d.]+)` would fit", first["notes"][0])
    use_judge(sample, "daily_tokens = 60000")
    again = run("--output", "fresh")

    assert again["scored"] + again["pending"] == pytest.approx(first["scored"], rel=0.4)


def test_an_uncapped_run_of_over_10000_requests_makes_none(judge, use_judge):
    write_records("traces/a.jsonl", distinct(5100))
    assert json.loads(cli("inspect", "--json").stdout)["usage"]["requests"] == 10_200

    assert "judge.daily_tokens" in run(exit_code=2)["error"]
    assert judge.requests == []

    use_judge("sample = 0.002")
    assert run()["read"] == 5100
    assert 0 < len(trace_ids("out")) < 30
