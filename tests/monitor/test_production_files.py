"""The compose file and the S3 policy, as far as they can be checked with no Docker and no AWS."""

import json
import os
import shutil
from fnmatch import fnmatch
from urllib.parse import unquote, urlsplit

import pytest

from ragvigil.settings import load_settings
from ragvigil.store.files import locate
from tests.faults.proxy import s3_proxy
from tests.support import ROOT
from tests.support.commands import RAGVIGIL, record, shell, write_records
from tests.support.servers import free_port, seaweedfs_server

DEPLOYMENTS = ROOT / "deployments"


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="Compose is not installed")
def test_the_compose_file_gives_settings_that_load_and_publishes_only_on_loopback(monkeypatch):
    command = [
        "docker-compose",
        "--file",
        DEPLOYMENTS / "compose.yaml",
        "config",
        "--format",
        "json",
    ]
    done = shell(*command, env=os.environ | {"DASHBOARD_PASSWORD": "long enough"})
    services = json.loads(done.stdout)["services"]

    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    for name, value in services["dashboard"]["environment"].items():
        if name.startswith("RAGVIGIL_"):
            monkeypatch.setenv(name, value)
    settings = load_settings()
    assert (settings.output, settings.alerts.webhook) == ("s3://quality/", None)


def permission_for(method, path):
    url = urlsplit(path)
    resource = f"arn:aws:s3:::{unquote(url.path).strip('/')}"
    if "/" in resource:
        verb = {"GET": "Get", "HEAD": "Get", "PUT": "Put", "DELETE": "Delete"}[method]
        return f"s3:{verb}Object", resource
    if url.query.startswith("delete"):  # Several keys at once. Only Delta does that, in `output`.
        return "s3:DeleteObject", f"{resource}/support-bot/keys"
    assert "list-type" in url.query or method == "HEAD", (method, path)
    return "s3:ListBucket", resource


def test_the_policy_allows_each_request_of_a_run_and_little_else(moto, configure):
    granted = {
        (action, resource)
        for statement in json.loads((DEPLOYMENTS / "s3-policy.json").read_text())["Statement"]
        for action in statement["Action"]
        for resource in statement["Resource"]
    }
    for bucket in ("acme-traces", "acme-quality"):
        locate("s3://")[0].call_s3("create_bucket", Bucket=bucket)
    source, output = "s3://acme-traces/support-bot", "s3://acme-quality/support-bot"
    write_records(f"{source}/a.jsonl", [record(0, timestamp="2026-03-02T09:00Z")])
    configure("retention_days = 1", source=source, output=output)
    requests = []

    with s3_proxy(moto) as proxy:
        proxy.decide = lambda method, path: requests.append((method, path))
        env = os.environ | {"AWS_ENDPOINT_URL": proxy.url}
        assert shell(RAGVIGIL, "run", "--no-prefect", env=env).returncode == 0

    used = set()
    for action, resource in (permission_for(*request) for request in requests):
        allowing = {
            grant for grant in granted if grant[0] == action and fnmatch(resource, grant[1])
        }
        assert allowing, (action, resource)
        used |= allowing
    assert [action for action, _ in granted - used] == ["s3:AbortMultipartUpload"]


@pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")
def test_wrong_keys_are_named(tmp_path):
    with seaweedfs_server(tmp_path, free_port()) as url:
        env = os.environ | {"AWS_ENDPOINT_URL": url, "AWS_SECRET_ACCESS_KEY": "wrong"}
        done = shell(RAGVIGIL, "run", "s3://acme/traces", "--no-prefect", env=env)

    assert done.returncode == 2
    assert done.stderr.startswith("Error: S3 refused access to s3://acme/traces")
