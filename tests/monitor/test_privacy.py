"""Where text and secrets go: not to Prefect, and to no server but their own.

tests/privacy searches the files of an output under each of the privacy settings.
"""

import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.sources import exports
from tests.support.commands import BAD, RAGVIGIL, record, rows, run, shell, trace_ids, write_records
from tests.support.markers import files_with, sent
from tests.support.servers import relay
from tests.support.stand_in import StandIn, error
from tests.support.webhook import webhook

MARKER = "MARKER"
JUDGE = (
    'metrics = ["faithfulness"]\n[judge]\nmodel = "stand-in"\nbase_url = "{}"\nmax_retries = 0\n'
)


def test_prefect_holds_no_trace_text_and_no_secret(prefect, configure, s3):
    traces = [record(n, f"{BAD} {MARKER} {n}") for n in range(30)]
    write_records(f"{s3}/a.jsonl", [*traces, MARKER, {"user_input": MARKER}])
    env = os.environ | prefect | {"OPENAI_API_KEY": f"sk-{MARKER}"}
    assert MARKER in env["AWS_SECRET_ACCESS_KEY"]

    with StandIn() as judge, webhook(f"/{MARKER}") as hook:
        alerts = f'[alerts]\nwebhook = "{hook.url}"\n[dashboard]\npassword = "{MARKER}-word"'
        configure(JUDGE.format(judge.base_url) + alerts, source=s3)
        # Servers quote the key, and the prompt, in their errors.
        judge.intercept = lambda request: error(401, f"{request.headers} {request.prompt}")
        hook.is_down = True
        refused = shell(RAGVIGIL, "run", env=env)
        judge.intercept, hook.is_down = lambda request: None, False
        done = shell(RAGVIGIL, "run", env=env)

    assert (refused.returncode, done.returncode) == (2, 0)
    database = b"".join(map(Path.read_bytes, Path(prefect["PREFECT_HOME"]).glob("prefect.db*")))
    assert b"30 scored" in database
    assert MARKER.encode() not in database
    assert hook.messages
    said = [refused, done, hook.messages, rows("out", "runs"), rows("out", "alerts")]
    assert MARKER not in str(said)


def test_each_key_goes_to_its_own_server_and_no_secret_is_stored(configure, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"sk-{MARKER}-judge")
    monkeypatch.setenv("RAGVIGIL_JUDGE__EMBEDDING_API_KEY", f"sk-{MARKER}-embedder")
    metadata = {"attributes.http.url": f"https://llm.example/v1?token={MARKER}-query", "tier": "a"}
    spans = [row | {"metadata": metadata} for row in exports.langfuse(exports.rag_call())]
    write_records("traces/a.jsonl", spans)

    with StandIn() as judge, StandIn() as embedder:
        configure(
            JUDGE.format(judge.base_url).replace("faithfulness", "answer_relevancy")
            + f'embedding_model = "stand-in"\nembedding_base_url = "{embedder.base_url}"'
        )
        assert run()["scored"] == 1

    assert json.loads(rows("out", "scores")[0]["metadata"]) == {"tier": "a"}
    assert files_with(MARKER) == []
    assert set(re.findall(f"{MARKER}-(\\w+)", sent(judge))) == {"judge"}
    assert set(re.findall(f"{MARKER}-(\\w+)", sent(embedder))) == {"embedder"}


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_default_run_connects_only_to_its_own_prefect_server(configure):
    write_records("traces/a.jsonl", [record(0)])
    run("--output", "warm")  # Caches the models.
    watch = ["strace", "--follow-forks", "--seccomp-bpf", "--output=calls"]

    done = shell(*watch, "--trace=connect,sendto,sendmsg,sendmmsg", RAGVIGIL, "run")

    assert done.returncode == 0, done.stderr
    reached = [
        line for line in Path("calls").read_text().splitlines() if "sa_family=AF_INET" in line
    ]
    assert reached
    assert [line for line in reached if '"127.0.0.1"' not in line or "htons(53)" in line] == []


def test_a_prefect_server_that_goes_away_loses_nothing(prefect, configure, hook):
    write_records("traces/a.jsonl", [record(n, f"{BAD} {n}") for n in range(30)])
    port = urlsplit(prefect["PREFECT_API_URL"]).port

    with StandIn() as judge, relay(port) as (relayed, cut):
        configure(
            f'batch_size = 10\n{JUDGE.format(judge.base_url)}[alerts]\nwebhook = "{hook.url}"'
        )
        judge.intercept = lambda request: cut()
        env = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{relayed}/api"}
        # Left to itself, Prefect's client waits a minute on each call for its server to return.
        troubled = shell(RAGVIGIL, "run", env=env | {"PREFECT_CLIENT_MAX_RETRIES": "0"})
        told = len(hook.messages)
        after = shell(RAGVIGIL, "run", "--json", env=os.environ | prefect)

    assert (troubled.returncode, "Traceback" in troubled.stderr) == (3, False), troubled.stderr
    assert told == 1, "the other channels do not wait for Prefect"
    assert (json.loads(after.stdout)["read"], json.loads(after.stdout)["notes"]) == (0, [])
    assert len(trace_ids("out")) == 30
