"""The compose file and the S3 policy, as far as they can be checked with no Docker and no AWS."""

import json
import os
import shutil

import pytest
import s3fs

from ragvigil.settings import load_settings
from tests.support import ROOT
from tests.support.commands import RAGVIGIL, record, shell
from tests.support.environment import ADMIN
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


@pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")
def test_the_policy_is_enough_and_wrong_keys_are_named(tmp_path, configure):
    monitor = {"name": "monitor", "credentials": [{"accessKey": "monitor", "secretKey": "right"}]}
    identities = {
        "identities": [ADMIN, monitor | {"policyNames": ["least"]}],
        "policies": [{"name": "least", "content": (DEPLOYMENTS / "s3-policy.json").read_text()}],
    }
    places = {"source": "s3://acme-traces/support-bot/", "output": "s3://acme-quality/support-bot/"}
    configure("retention_days = 1", **places)

    with seaweedfs_server(tmp_path, free_port(), identities) as url:
        admin = s3fs.S3FileSystem(endpoint_url=url)
        for bucket in ("acme-traces", "acme-quality"):
            admin.call_s3("create_bucket", Bucket=bucket)
        old = record(0, timestamp="2026-03-02T09:00Z")
        admin.pipe("acme-traces/support-bot/a.jsonl", json.dumps(old).encode())

        def run_with(secret, *more):
            keys = {"AWS_ACCESS_KEY_ID": "monitor", "AWS_SECRET_ACCESS_KEY": secret}
            env = os.environ | keys | {"AWS_ENDPOINT_URL": url}
            return shell(RAGVIGIL, "run", "--no-prefect", *more, env=env)

        wrong, right = run_with("wrong"), run_with("right")
        with pytest.raises(PermissionError):
            s3fs.S3FileSystem(endpoint_url=url, key="monitor", secret="right").pipe(
                "acme-traces/support-bot/b.jsonl", b"{}"
            )

    assert right.returncode == 0, right.stderr
    assert right.stdout.startswith("1 read, 1 scored")
    assert wrong.returncode == 2
    assert wrong.stderr.startswith("Error: S3 refused access")
