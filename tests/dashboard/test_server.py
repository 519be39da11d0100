import os
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from ragvigil.dashboard.page import as_served
from ragvigil.errors import UsageError
from ragvigil.statistics import mean_interval
from tests.dashboard.stores import HOUR, NOW, alert, good_traffic, run, scored, scrape, served
from tests.support.commands import RAGVIGIL, cli
from tests.support.servers import is_listening

PASSWORD = "correct hörse"


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False) as client:
        yield client


def test_it_serves_the_page_and_nothing_else_of_the_output(client, bot):
    with served(bot.output) as url:
        assert url.startswith("http://127.0.0.1:")
        assert client.get(url).content == as_served(Path(bot.output, "dashboard.html").read_bytes())
        assert client.get(f"{url}/healthz").status_code == 200
        for path in ("ragvigil.json", "_dashboard/rollup.zip", "scores"):
            assert client.get(f"{url}/{path}").status_code == 404
    assert not is_listening(httpx.URL(url).port)


def test_it_is_up_before_the_first_run_and_follows_later_ones(client, store):
    with served(store.output) as url:
        assert "first run" in client.get(url).text
        assert scrape(client, url)("last_success_timestamp_seconds") == [0]
        store.add(runs=[run()]).add(runs=[run(NOW + HOUR, status="failed")]).publish()
        values = scrape(client, url)
    assert values("last_success_timestamp_seconds") == [NOW.timestamp()]
    assert values("overdue_timestamp_seconds") == [NOW.replace(hour=15, minute=0).timestamp()]
    assert values("runs_total", status="failed") == [1]


def test_metrics_have_scores_counts_and_alert_states(client, store):
    model = 'a "quoted"\n\\ name'
    judged = [scored(0.25, model=model), scored(0.75), scored(0, NOW - 30 * HOUR)]
    store.add([*judged, scored(1, judge="local-2")], runs=[run(scored=4, pending=7)])
    store.add(alerts=[alert("suspect")]).add(alerts=[alert("firing")]).publish()
    with served(store.output) as url:
        values = scrape(client, url)
    series = {"judge": "local-1", "segment": ""}
    assert values("flagged_ratio", **series) == [1]
    assert values("flagged_total", judge="local-1") == [3]
    assert values("incidents", state="firing") == values("health", status="failing") == [1]
    assert values("score_mean", **series) == [0.5]
    assert values("score_lower", **series) == [mean_interval(2, 1, 0.625)[0]]
    assert values("score_pass_ratio", **series) == [0.5]
    assert values("score_mean", segment_value=model) == [0.25]
    assert values("scores_total", judge="local-1") == [3]
    assert values("score_line", metric="faithfulness", statistic="mean") == [0.5]
    assert values("traces_total", outcome="scored") == [4]
    assert values("pending_traces") == [7]
    assert values("alert_state", state="firing") == [1]
    assert values("alert_state", state="suspect") == [0]


def test_health_turns_unknown_at_the_scrape_once_runs_have_stopped(client, store, monkeypatch):
    store.add(good_traffic(), runs=[run()]).publish()
    with served(store.output) as url:
        assert scrape(client, url)("health", status="unknown") == [1]
        monkeypatch.setattr(
            "ragvigil.dashboard.exposition.time", SimpleNamespace(time=NOW.timestamp)
        )
        assert scrape(client, url)("health", status="healthy") == [1]


def test_an_empty_password_is_refused(monkeypatch):
    monkeypatch.setenv("RAGVIGIL_DASHBOARD__PASSWORD", "")
    result = cli("serve", "--no-schedule")
    assert (result.exit_code, "PASSWORD is empty" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("password", "words"), [(PASSWORD, "with a password"), (None, "no password")]
)
def test_the_start_up_line_says_whether_a_password_is_on(tmp_path, password, words):
    env = os.environ | {"RAGVIGIL_DASHBOARD__PORT": "0"}
    env |= {"RAGVIGIL_DASHBOARD__PASSWORD": password} if password else {}
    command = [RAGVIGIL, "serve", "--no-schedule", "--output", tmp_path]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        line = server.stderr.readline()
        server.terminate()
    assert line.endswith(f"({words})\n")


def test_on_loopback_it_answers_only_to_loopback_names(client, bot):
    statuses = {"localhost:80": 200, "[::1]:80": 200, "a.example": 403, "localhost.example": 403}
    with served(bot.output) as url:
        for path in ("/", "/metrics"):
            for host, status in statuses.items():
                assert client.get(url + path, headers={"Host": host}).status_code == status


def test_a_password_guards_all_but_healthz(client, bot):
    with served(bot.output, password=PASSWORD) as url:
        for path in ("/", "/dashboard.html", "/metrics"):
            assert client.get(url + path).status_code == 401
            assert client.get(url + path, auth=("me", "wrong")).status_code == 401
            assert client.get(url + path, headers={"Authorization": "Basic %"}).status_code == 401
            by_name = {"Host": "quality.example"}
            assert client.get(url + path, auth=("me", PASSWORD), headers=by_name).status_code == 200
        assert client.get(f"{url}/healthz").status_code == 200


def test_metrics_can_be_served_without_the_page(client, bot):
    with served(bot.output, page=False) as url:
        assert client.get(f"{url}/metrics").status_code == 200
        assert client.get(url).status_code == 404
        assert client.get(f"{url}/dashboard.html").status_code == 404


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_beyond_loopback_the_page_needs_a_password(tmp_path, host):
    with pytest.raises(UsageError, match="needs a password"), served(tmp_path, host=host):
        pass


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as rival:
        port = rival.getsockname()[1]
        with pytest.raises(UsageError, match=f"Port {port} .* in use"), served(tmp_path, port=port):
            pass


def test_a_scrape_fails_when_the_output_cannot_be_read(client, tmp_path):
    (tmp_path / "file").touch()
    with served(tmp_path / "file") as url:
        assert client.get(f"{url}/metrics").status_code == 503
