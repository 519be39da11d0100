"""The flows and their tasks, on a real Prefect server."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.commands import BAD, RAGVIGIL, record, rows, shell, write_records
from tests.support.prefect_api import PrefectApi
from tests.support.servers import serving_http
from tests.support.webhook import webhook

pytestmark = pytest.mark.usefixtures("configure")


@pytest.fixture
def api(prefect):
    return PrefectApi(prefect["PREFECT_API_URL"])


def python(code, prefect):
    done = shell(sys.executable, "-c", code, env=os.environ | prefect)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_prefects_graph_shows_the_real_order(prefect, api):
    write_records("traces/a.jsonl", [record(0, plan="free")])
    code = """
from ragvigil.flows import monitor, rescore
print(monitor(metrics=["faithfulness"], segments=["plan"]).run_id, rescore().run_id)
"""
    monitored, rescored = python(code, prefect).split()

    batch = ["extract", "validate", "plan", "score", "publish", "extract"]
    end = ["publish", "check", "expire", "alert", "report"]
    assert api.edges(monitored, "report") == {*pairwise(batch), *pairwise(end)}
    batch = ["extract", "plan", "score", "publish_judgements", "extract"]
    end = ["publish_judgements", "alert", "report"]
    assert api.edges(rescored, "report") == {*pairwise(batch), *pairwise(end)}
    assert [row["plan"] for row in rows("out", "scores")] == ["free"]
    assert len(rows("out", "judgements")) == 4


def test_the_documented_flow_of_ones_own(prefect, api):
    write_records("traces/a.jsonl", [record(0), record(1, BAD), record(1, BAD), record(2, "")])
    example = (ROOT / "docs/deployment.md").read_text().split("```python")[1].split("```")[0]
    call = """
state = failing_traces("traces", return_state=True)
print(state.state_details.flow_run_id, *state.result())
"""
    run_id, *failing = python(example + call, prefect).split()

    assert failing == ["t1"]
    assert api.edges(run_id, "score") == set(pairwise(["extract", "validate", "plan", "score"]))
    assert not Path("out").exists()


def test_a_parameter_imports_nothing(prefect):
    Path("acme.py").write_text("open('imported', 'w')")
    code = """
from ragvigil.flows import monitor, rescore
for flow in (monitor, rescore):
    print(flow(metrics=["acme:tone"], return_state=True).message)
"""
    assert python(code, prefect).count("takes names only") == 2
    assert not Path("imported").exists()


def test_a_run_of_a_deployment_chooses_no_settings_file_and_no_file_of_keys(prefect):
    write_records("traces/march/a.jsonl", [record(0)])
    Path("acme.py").write_text("open('imported', 'w')")
    Path("uploaded.toml").write_text('metrics = ["acme:tone"]')
    Path("keys.txt").write_text("key = hunter2")
    Path("deployed.toml").write_text('source = "traces"\noutput = "deployed"\nsample = 1e-9')
    code = """
import json
from prefect import get_client
from prefect.flow_engine import run_flow
from ragvigil.flows import monitor
deployment = monitor.to_deployment("locked", parameters={"config": "deployed.toml"}).apply()
for given in (
    {"config": "uploaded.toml"},
    {"source": "keys.txt"},
    {"source": "traces/../keys.txt", "config": None},
    {"source": "traces/march", "config": None},
):
    with get_client(sync_client=True) as client:
        flow_run = client.create_flow_run_from_deployment(deployment, parameters=given)
    state = run_flow(monitor, flow_run=flow_run, return_type="state")
    print(json.dumps([state.name, state.message]))
"""
    config, outside, around, inside = map(json.loads, python(code, prefect).splitlines())

    assert "cannot choose `config`" in config[1]
    assert all("outside the usual `source`" in message for _, message in (outside, around))
    assert not Path("imported").exists()
    assert inside[0] == "Completed"
    assert [(row["read"], row["quarantined"]) for row in rows("deployed", "runs")] == [(1, 0)]


def test_a_secret_comes_from_a_block(prefect, configure):
    write_records("traces/a.jsonl", [record(n, BAD) for n in range(30)])
    env = os.environ | prefect
    with webhook("/from-the-block") as hook:
        configure('[alerts]\nwebhook = "{{ prefect.blocks.secret.on-call }}"')
        missing = shell(RAGVIGIL, "test-alert", env=env)
        save = (
            f"from prefect.blocks.system import Secret; Secret(value={hook.url!r}).save('on-call')"
        )
        python(save, prefect)
        done = shell(RAGVIGIL, "run", "--json", env=env)

    assert (missing.returncode, "no Secret block named on-call" in missing.stderr) == (2, True)
    assert json.loads(done.stdout)["scored"] == 30
    assert [message["status"] for message in hook.messages] == ["firing"]
    assert "from-the-block" not in str([done, rows("out", "runs")])


def test_without_prefect_it_is_not_imported_and_the_process_is_left_as_it_was():
    write_records("traces/a.jsonl", [record(0, "")])
    code = """
import gc, os, sys
before = gc.get_threshold(), gc.get_freeze_count()
from ragvigil.flows.order import run_without_prefect
from ragvigil.pipeline.spec import RunSpec
from ragvigil.settings import load_settings
assert run_without_prefect(RunSpec(load_settings(), "scheduled")).counts.quarantined == 1
assert "great_expectations" in sys.modules and "prefect" not in sys.modules
assert (gc.get_threshold(), gc.get_freeze_count()) == before
print(os.environ["HF_HUB_DISABLE_TELEMETRY"], os.environ["GX_ANALYTICS_ENABLED"])
"""
    assert python(code, {"HF_HUB_DISABLE_TELEMETRY": "TRUE"}) == "TRUE false\n"


def test_the_tests_own_client_waits_for_a_busy_server():
    statuses = [503, 503, 200]

    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses.pop(0))
            self.end_headers()
            self.wfile.write(b"[]")

    with serving_http(Busy) as url:
        assert PrefectApi(url).finished_runs("scheduled") == []
    assert statuses == []
