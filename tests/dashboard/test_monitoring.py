"""deployments/monitoring, against a real Prometheus."""

import json
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.dashboard.stores import served
from tests.support import ROOT
from tests.support.servers import free_port, running, wait_until

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="Prometheus is not on PATH",
)

MONITORING = ROOT / "deployments" / "monitoring"
GRAFANA = json.loads((MONITORING / "grafana-dashboard.json").read_text())
QUERIES = [target["expr"] for panel in GRAFANA["panels"] for target in panel["targets"]]


@pytest.fixture(scope="module")
def url(bot):
    with served(bot.output) as url:
        yield url


@pytest.fixture(scope="module")
def query(url, tmp_path_factory):
    """Asks a Prometheus that scrapes by the shipped example, only faster."""
    folder = tmp_path_factory.mktemp("prometheus")
    config = (MONITORING / "prometheus.yml").read_text().replace("1m", "1s")
    config = config.replace("127.0.0.1:8470", url.removeprefix("http://"))
    (folder / "prometheus.yml").write_text(config + "global: {evaluation_interval: 1s}\n")
    shutil.copy(MONITORING / "rules.yml", folder)
    port = free_port()
    command = [
        "prometheus",
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with running(command, port), httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:

        def query(expression):
            reply = client.get("/api/v1/query", params={"query": expression})
            return reply.raise_for_status().json()["data"]["result"]

        wait_until(lambda: client.get("/-/ready").is_success, "Prometheus")
        wait_until(lambda: query("sum_over_time(up[1m]) >= 2"), "two scrapes")
        yield query


@pytest.mark.parametrize("expression", QUERIES)
def test_each_grafana_query_finds_data(query, expression):
    assert query(expression.replace("$instance", ".+").replace("$metric", ".*"))


def test_a_monitor_whose_last_run_is_long_past_is_noticed(query):
    wait_until(lambda: query('ALERTS{alertname="RagvigilStalled"}'), "the alert", timeout=30)
    assert not query('ALERTS{alertname="RagvigilNeverSucceeded"}')


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_metrics_pass_promtool(url):
    promtool("check", "metrics", input=httpx.get(f"{url}/metrics").text)


def test_the_rules_fire_for_a_dead_monitor_and_only_then():
    promtool("test", "rules", Path(__file__).with_name("rule-cases.yml"))
