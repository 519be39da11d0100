"""The flows on a real Prefect server: by schedule, by worker, by hand and on Dask."""

import gzip
import json
import os
import shutil
import signal
import sys
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import httpx
import pytest
import s3fs
from deltalake import DeltaTable

from tests.support import ROOT, SHARED
from tests.support.cluster import dask_cluster
from tests.support.commands import (
    BAD,
    PREFECT,
    RAGVIGIL,
    record,
    rows,
    run,
    shell,
    trace_ids,
    write_records,
)
from tests.support.prefect_api import PrefectApi
from tests.support.servers import (
    answers,
    free_port,
    moto_server,
    relay,
    running,
    seaweedfs_server,
    wait_until,
)

MTRAG = SHARED / "labelled" / "mtrag_human.jsonl.gz"


def real_answers():
    if not MTRAG.exists():
        return [record(n, BAD) for n in range(40)]
    with gzip.open(MTRAG, "rt", encoding="utf-8") as file:
        labelled = [row for row in map(json.loads, file) if row["retrieved_contexts"]]
    kept = ("id", "user_input", "retrieved_contexts", "response", "model")
    return [{key: row[key] for key in kept} for row in labelled[::11]][:40]


@pytest.fixture(params=["moto", "seaweedfs"])
def s3_server(request, tmp_path):
    """An S3 server of this test's own: its URL, and a client for it."""
    if request.param == "seaweedfs" and not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    port = free_port()
    weed = request.param == "seaweedfs"
    server = seaweedfs_server(tmp_path, port) if weed else moto_server(port)
    with server as url:
        client = s3fs.S3FileSystem(endpoint_url=url, use_listings_cache=False)
        client.call_s3("create_bucket", Bucket="acme")
        yield url, client


def test_a_schedule_takes_traces_from_a_bucket_to_tables_and_an_alert(
    s3_server, prefect, hook, configure, request
):
    url, client = s3_server
    traces = real_answers()
    client.pipe("acme/in/traces.jsonl", "\n".join(map(json.dumps, traces)).encode())
    port, name = free_port(), request.node.callspec.id
    rule = '[[alerts.rules]]\nmetric = "faithfulness"\nbelow = 0.99'
    more = f'[dashboard]\nport = {port}\n[alerts]\nwebhook = "{hook.url}"\n{rule}'
    configure(f'schedule = "0 0 1 7 *"\n{more}', source="s3://acme/in", output="s3://acme/out")
    env = os.environ | prefect | {"AWS_ENDPOINT_URL": url, "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    api, scheduled = PrefectApi(prefect["PREFECT_API_URL"]), f"{name}-scheduled"

    with running([RAGVIGIL, "serve", "--name", name], port, env=env):
        assert wait_until(lambda: api.finished_runs(scheduled), "a run") == ["COMPLETED"]
        api.trigger(scheduled)
        wait_until(lambda: len(api.finished_runs(scheduled)) == 2, "the next run")
        assert "faithfulness" in httpx.get(f"http://127.0.0.1:{port}/metrics").text

    client.get("acme/out", "copy", recursive=True)
    assert sorted((row["read"], row["status"]) for row in rows("copy", "runs")) == [
        (0, "ok"),
        (len(traces), "ok"),
    ]
    scores = DeltaTable("copy/scores").to_pyarrow_dataset()
    assert scores.to_table().to_pandas().faithfulness.count() > len(traces) / 2
    assert duckdb.from_arrow(scores).count("*").fetchall() == [(len(traces),)]
    assert [message["status"] for message in hook.messages] == ["firing"]

    assert api.deployment(scheduled)["schedules"][0]["schedule"]["cron"] == "0 0 1 7 *"
    form = api.deployment(f"{name}-backfill")["parameter_openapi_schema"]["properties"]
    assert form["since"]["format"] == "date-time"
    assert any("40 scored" in artifact["data"] for artifact in api.post("/artifacts/filter"))
    assert api.post("/events/filter", filter={"event": {"name": ["ragvigil.alert.firing"]}})[
        "total"
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="The server's process is found through /proc")
def test_serve_starts_a_prefect_server_restarts_it_and_stops_it(configure, hook):
    write_records("traces/a.jsonl", [record(0)])
    port, prefect_port = free_port(), free_port()
    configure(f'schedule = "0 0 1 7 *"\nalerts.webhook = "{hook.url}"\ndashboard.port = {port}')
    api = PrefectApi(f"http://127.0.0.1:{prefect_port}/api")

    with running([RAGVIGIL, "serve", "--prefect-port", prefect_port], prefect_port) as serve:
        wait_until(lambda: api.finished_runs("scheduled"), "the first run")
        assert answers(f"http://127.0.0.1:{port}/")
        assert httpx.get(f"http://127.0.0.1:{prefect_port}/", follow_redirects=True).is_success
        assert any(Path(os.environ["PREFECT_HOME"], "ui").rglob("index.html"))

        write_records("traces/b.jsonl", [record(1)])
        children = Path(f"/proc/{serve.pid}/task/{serve.pid}/children").read_text().split()
        [server] = [
            pid for pid in children if "server\0start" in Path(f"/proc/{pid}/cmdline").read_text()
        ]
        api.take_slot("scheduled")
        os.kill(int(server), signal.SIGKILL)
        wait_until(lambda: len(api.finished_runs("scheduled")) == 2, "a run on the new server")

    assert serve.returncode == 0
    assert not answers(api.url)
    assert trace_ids("out") == ["t0", "t1"]
    assert [message["status"] for message in hook.messages] == ["firing", "resolved"]


def test_serve_keeps_its_schedule_and_says_so_while_prefect_is_down(prefect, configure, hook):
    write_records("traces/a.jsonl", [record(0)])
    port = free_port()
    configure(f'schedule = "* * * * *"\nalerts.webhook = "{hook.url}"\ndashboard.port = {port}')
    api = PrefectApi(prefect["PREFECT_API_URL"])

    def health():
        return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).status_code

    with relay(urlsplit(api.url).port) as (relayed, cut):
        env = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{relayed}/api"}
        with running([RAGVIGIL, "serve", "--name", "cut"], port, env=env):
            wait_until(lambda: api.finished_runs("cut-scheduled"), "the first run")
            assert health() == 200

            cut()
            wait_until(lambda: hook.messages and health() == 503, "the alert")
            write_records("traces/b.jsonl", [record(1)])
            wait_until(lambda: trace_ids("out") == ["t0", "t1"], "a run without Prefect")

            with relay(urlsplit(api.url).port, relayed):
                wait_until(lambda: len(hook.messages) > 1 and health() == 200, "the recovery")

    assert [message["status"] for message in hook.messages] == ["firing", "resolved"]
    assert "Prefect server does not answer" in json.dumps(hook.messages[0])


def test_prefect_deploy_and_a_worker_run_the_deployments(prefect, configure, tmp_path):
    write_records("traces/a.jsonl", [record(d, timestamp=f"2026-03-0{d}T12:00Z") for d in (1, 2)])
    configure(source=tmp_path / "traces", output=tmp_path / "out")
    env = os.environ | prefect | {"RAGVIGIL_CONFIG": str(tmp_path / "ragvigil.toml")}
    api = PrefectApi(prefect["PREFECT_API_URL"])
    shutil.copy(ROOT / "deployments" / "prefect.yaml", "deploy.yaml")
    pool = ROOT / "deployments" / "work-pool.json"
    for command in (
        ["work-pool", "create", "ragvigil", "--type", "process", "--base-job-template", pool],
        ["--no-prompt", "deploy", "--prefect-file", "deploy.yaml", "--all"],
    ):
        done = shell(PREFECT, *command, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
    assert api.deployment("scheduled")["parameters"] == {"scheduled": True}
    form = api.deployment("manual")["parameter_openapi_schema"]["properties"]
    assert form["source"]["anyOf"][0] == {"type": "string"}

    with pytest.raises(httpx.HTTPStatusError, match="Client error"):
        api.trigger("manual", job_variables={"command": "true"})
    api.trigger("backfill", since="2026-03-02T00:00Z", until="2026-03-03T00:00Z")
    with running([PREFECT, "worker", "start", "--pool", "ragvigil"], env=env):
        assert wait_until(lambda: api.finished_runs("backfill"), "the backfill") == ["COMPLETED"]
    assert "t2" in trace_ids("out")


def test_the_flow_runs_inside_an_event_loop(prefect):
    write_records("traces/a.jsonl", [record(0)])
    cell = (
        "import asyncio, pathlib, ragvigil\n"
        "async def cell(): print(ragvigil.flows.monitor(pathlib.Path('traces'), 'out'))\n"
        "asyncio.run(cell())"
    )
    done = shell(sys.executable, "-c", cell, env=os.environ | prefect)
    assert done.stdout == "<RunSummary: 1 read, 1 scored>\n", done.stderr


def test_the_demo_finds_and_names_its_regression():
    shutil.copytree(ROOT / "examples", "examples")
    done = shell(RAGVIGIL, "run", "--config", "examples/ragvigil.toml")

    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[1].startswith("Flagged answers: ")
    [firing] = [line for line in done.stdout.splitlines() if line.startswith("FIRING")]
    assert "prompt = v13 began" in firing
    assert "flagged answers went from" in firing
    assert Path(done.stdout.split("Dashboard:")[1].strip()).exists()


def comparable(output, table):
    varying = ("run_id", "batch", "written_at")
    return sorted(
        str({k: v for k, v in row.items() if k not in varying}) for row in rows(output, table)
    )


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are held to a core by taskset")
def test_dask_gives_the_same_tables_though_a_worker_is_killed(prefect, configure):
    shutil.copytree(ROOT / "examples/traces", "traces", ignore=shutil.ignore_patterns("*-pm.*"))
    configure("batch_size = 25")
    run("--output", "alone")

    with dask_cluster(2, os.environ | prefect) as (address, workers):
        env = os.environ | prefect | {"RAGVIGIL_DASK_SCHEDULER": address}
        with running([RAGVIGIL, "run"], env=env) as flow:
            wait_until(lambda: any(Path("out").glob("scores/*.parquet")) or flow.poll(), "a batch")
            workers[0].kill()
            assert len(trace_ids("out")) < len(trace_ids("alone")), "it was killed too late"
            assert flow.wait(300) == 0

    for table in ("scores", "judgements", "quarantine"):
        assert comparable("out", table) == comparable("alone", table)
