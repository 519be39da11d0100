"""Delivery, against real servers on loopback."""

import email.policy
import json
import logging
import shutil
import threading
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from aiosmtpd.controller import Controller
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from ragvigil.alerts import deliver, mark_delivered
from ragvigil.alerts.erasing import without_removed_quotes
from ragvigil.alerts.wording import inert
from ragvigil.cli import main
from tests.alerts.simulation import START, TENANT, Monitor, settings_with, statuses, traces
from tests.support.servers import free_port, running, wait_until

BELOW = {"metric": "faithfulness", "below": 0.85}
HOSTILE = "<!channel> @everyone *now* [pay](https://evil.example/x) <b>MARKER</b>\n# `hi` \x1b[2J"


def run(monitor, rows=(), emit_event=None, **options):
    monitor.review(rows, **options)
    delivery = deliver(monitor.state, monitor.settings, monitor.now, emit_event=emit_event)
    monitor.state = mark_delivered(monitor.state, delivery.sent)
    return delivery


def as_apprise(hook):
    return hook.url.replace("http://", "json://")


def test_a_channel_that_is_down_loses_nothing_and_holds_up_no_other(hooks):
    down, up = hooks(), hooks()
    down.answer = lambda: 503
    monitor = Monitor(settings_with(BELOW, webhook=down.url, notify=[as_apprise(up)]))

    delivery = run(monitor, traces([0] * 20))
    run(monitor, after=timedelta(days=2))
    run(monitor, traces([1] * 20, hour=49))
    assert delivery.problems == ["alerts.webhook did not take a message: it answered HTTP 503."]
    assert [message["type"] for message in up.received] == ["warning", "warning", "success"]

    down.answer = lambda: 200
    assert run(monitor).problems == []
    assert run(monitor).sent == []
    assert statuses(down.received) == ["firing", "resolved"]


def test_a_channel_that_hangs_times_out(hooks):
    hanging, events, released = hooks(), [], threading.Event()
    hanging.answer = lambda: released.wait(30) and 500
    monitor = Monitor(settings_with(BELOW, webhook=hanging.url, timeout=0.2, prefect_events=True))
    delivery = run(monitor, traces([0] * 20), events.append)
    released.set()

    assert delivery.problems == [
        "alerts.webhook did not take a message: it did not answer in 0.2 s."
    ]
    assert [event["event"] for event in events] == ["ragvigil.alert.firing"]
    assert events[0]["resource"]["prefect.resource.name"] == "faithfulness below 0.85"


def test_a_mended_url_hears_of_what_is_firing(hooks):
    hook = hooks()
    monitor = Monitor(settings_with(BELOW, webhook=f"http://127.0.0.1:{free_port()}/"))
    assert run(monitor, traces([0] * 20)).problems
    monitor.settings = settings_with(BELOW, webhook=hook.url)
    assert run(monitor).problems == []
    assert statuses(hook.received) == ["firing"]


def test_a_new_channel_hears_the_end_of_a_segment_that_outlasted_its_incident():
    def hour_of(hour, small):
        tenants = [*["a", "b", "c"] * 100, *["small"] * 20]
        return traces([int(hour > 0)] * 300 + [small] * 20, hour, tenant=tenants)

    monitor = Monitor(settings_with(BELOW, segments=[TENANT]))
    earlier = monitor.run(hour_of(0, 0)) + monitor.run(hour_of(1, 0))
    assert statuses(earlier) == ["firing", "resolved"]
    monitor.settings = settings_with(BELOW, segments=[TENANT], webhook="http://127.0.0.1:1/new")
    [firing] = monitor.run(hour_of(2, 0))
    endings = monitor.run(hour_of(3, 1)) + monitor.run(hour_of(4, 1))

    assert monitor.active == []
    assert {(m["status"], *m["incident_ids"]) for m in endings} == {
        ("resolved", *firing["incident_ids"])
    }


def test_a_run_without_the_secret_leaves_the_message_for_one_that_has_it(hooks):
    hook = hooks()
    scheduled = settings_with(BELOW, webhook=hook.url)
    monitor = Monitor(scheduled)
    run(monitor, traces([1] * 20))
    monitor.settings = settings_with(BELOW, webhook=None)
    run(monitor, traces([0] * 20, hour=1))
    monitor.settings = scheduled
    run(monitor)
    assert statuses(hook.received) == ["firing"]


@pytest.mark.parametrize("status", [200, 500])
def test_no_url_and_no_trace_text_is_logged_stored_or_sent(hooks, caplog, status):
    hook = hooks()
    hook.answer = lambda: status

    def refuse(event):
        raise RuntimeError("SECRET-TOKEN")

    notify = [as_apprise(hook), "nonesuch://SECRET-TOKEN"]
    monitor = Monitor(settings_with(BELOW, webhook=hook.url, notify=notify, prefect_events=True))
    with caplog.at_level(logging.DEBUG), caplog.at_level(logging.DEBUG, "httpx"):
        delivery = run(monitor, traces([0] * 20, user_input="MARKER", response="MARKER"), refuse)

    seen = [caplog.text, delivery, monitor.state, monitor.rows, monitor.settings, hook.received]
    assert len(delivery.problems) == (2 if status == 200 else 4)
    assert "SECRET-TOKEN" not in repr(seen)
    assert "MARKER" not in repr(seen)


def test_text_on_request_is_inert_and_is_not_kept(hooks):
    hook, events = hooks(), []
    options = {"webhook": hook.url, "include_text": True, "prefect_events": True}
    monitor = Monitor(settings_with(BELOW, **options))
    run(monitor, traces([0] * 20, user_input="Is it @here?", response=HOSTILE), events.append)

    [message] = hook.received
    assert "MARKER" in message["text"]
    assert not set("<>@*[]`#\x1b") & set(message["text"])
    assert "MARKER" not in repr([monitor.state, monitor.rows, monitor.active, events])


def test_of_traces_that_share_an_id_the_worst_is_quoted():
    ids = [f"case.no{number}" for number in range(20)]
    monitor = Monitor(settings_with(BELOW, include_text=True))
    rows = [
        row
        for hour, score in enumerate([0.5, 0, 0.5])
        for row in traces([score] * 20, hour, trace_id=ids, response=f"Scored {score}")
    ]
    [message] = monitor.run(rows)
    worst = [each["trace_id"] for each in message["alerts"][0]["diagnosis"]["worst"][:3]]
    quoted = [(quote["trace_id"], quote["answer"]) for quote in message["quotes"]]
    assert quoted == [(trace_id, "Scored 0") for trace_id in worst]


def test_an_unsent_message_keeps_a_quote_whose_id_has_look_alikes():
    monitor = Monitor(settings_with(BELOW, include_text=True))
    monitor.review(traces([0] * 20, trace_id="req.abc", response="No."))
    [unsent] = without_removed_quotes(monitor.state, monitor.tables)["outbox"]
    assert unsent["message"]["quotes"][0]["answer"] == "No."


def test_a_message_links_its_traces_to_the_tracing_tool(hooks):
    hook = hooks()
    linked = {"trace_url": "https://tool.example/t/{trace_id}"}
    monitor = Monitor(settings_with(BELOW, webhook=hook.url).model_copy(update=linked))
    run(monitor, traces([0] * 20, trace_id="<!here> a/b#2"))
    [message] = hook.received
    url = "https://tool.example/t/%3C%21here%3E%20a%2Fb"
    assert message["alerts"][0]["diagnosis"]["worst"][0]["url"] == url
    assert url in message["text"].splitlines()


def test_segment_values_and_trace_ids_are_inert(hooks):
    hook = hooks()
    monitor = Monitor(settings_with(BELOW, segments=[TENANT], webhook=hook.url))
    run(monitor, traces([1] * 20, tenant="a") + traces([0] * 20, tenant=HOSTILE, trace_id=HOSTILE))
    sent = json.dumps(hook.received, ensure_ascii=False)
    assert "MARKER" in sent
    assert not any(
        active in sent for active in ("<", "@every", "https://", "evil.example", "*now*")
    )


@given(st.text())
def test_inert_text_is_one_short_printable_line(text):
    line = inert(text * 3)
    assert line.isprintable()
    assert len(line) <= 100
    assert not set("<>@*`") & set(line)


@pytest.mark.parametrize(
    "name", ["gpt-4.1-mini", "acme_eu", "llama3.1:8b", "Zürich 2", "a__b#3", "x:y:z"]
)
def test_ordinary_names_are_left_as_they_are(name):
    assert inert(name) == name


def test_email_reaches_an_smtp_server():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    mailbox, port = Mailbox(), free_port()
    server = Controller(mailbox, hostname="127.0.0.1", port=port)
    server.start()
    try:
        url = f"mailto://127.0.0.1:{port}?from=ragvigil@acme.example&to=oncall@acme.example"
        delivery = run(Monitor(settings_with(BELOW, webhook=None, notify=[url])), traces([0] * 20))
    finally:
        server.stop()

    assert delivery.problems == []
    [mail] = mailbox
    assert mail["Subject"] == "[Firing] faithfulness below 0.85"
    assert "Worst traces" in mail.get_body(["plain"]).get_content()


@pytest.mark.parametrize("ahead", [timedelta(seconds=3), timedelta(hours=5)], ids=["3 s", "5 h"])
def test_alertmanager_holds_an_alert_until_it_resolves_though_our_clock_is_ahead(tmp_path, ahead):
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    if not program:
        pytest.skip("Alertmanager is not installed")
    port, config = free_port(), tmp_path / "alertmanager.yml"
    config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    command = [program, f"--config.file={config}", f"--storage.path={tmp_path}"]
    command += [f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
    url = f"http://127.0.0.1:{port}"

    def held():
        return httpx.get(f"{url}/api/v2/alerts").json()

    monitor = Monitor(settings_with(BELOW, webhook=None, alertmanager=url))
    monitor.now = datetime.now(UTC) - timedelta(minutes=1)
    earlier = (monitor.now - START) // timedelta(hours=1) - 3
    second = timedelta(seconds=1)
    with running(command, port):
        assert run(monitor, traces([0] * 20, hour=earlier), after=second).problems == []
        [alert] = wait_until(held, "the alert", 10)
        assert alert["labels"]["alertname"] == "faithfulness below 0.85"
    with running(command, port):
        assert held() == []
        assert run(monitor, after=second).sent == []
        assert [kept["labels"] for kept in held()] == [alert["labels"]]
        monitor.now = datetime.now(UTC) + ahead
        run(monitor, traces([1] * 20, hour=earlier + 1), after=second)
        assert held() == []


def test_alertmanager_soon_forgets_the_alarm_of_a_run_that_kept_no_state(hooks):
    hook = hooks()
    monitor = Monitor(settings_with(webhook=None, alertmanager=hook.url))
    leases = []
    for _ in range(2):
        run(monitor, error="The bucket cannot be reached.")
        leases.append(datetime.fromisoformat(hook.received[-1][0]["endsAt"]) - monitor.now)
    assert leases == [timedelta(hours=3), timedelta(days=8)]


@pytest.mark.parametrize("score", [0, 1], ids=["still firing", "recovered"])
def test_alertmanager_holds_no_alert_under_a_severity_that_its_rule_has_left(hooks, score):
    hook = hooks()
    channels = {"webhook": None, "alertmanager": hook.url}
    monitor = Monitor(settings_with(BELOW, **channels))
    run(monitor, traces([0] * 20))
    monitor.settings = settings_with(BELOW | {"severity": "critical"}, **channels)
    run(monitor, traces([score] * 60, hour=1))

    ends = {a["labels"]["severity"]: a["endsAt"] for posted in hook.received for a in posted}
    held = [name for name, end in ends.items() if datetime.fromisoformat(end) > monitor.now]
    assert held == ([] if score else ["critical"])


def test_the_test_command_reports_each_channel(hooks, tmp_path):
    up, down, config = hooks(), hooks(), tmp_path / "ragvigil.toml"
    down.answer = lambda: 404
    config.write_text(f'[alerts]\nwebhook = "{up.url}"\nalertmanager = "{down.url}"\n')
    result = CliRunner().invoke(main, ["test-alert", "--config", str(config)])

    assert result.exit_code == 3
    assert result.stdout == "alerts.webhook took the test message.\n"
    assert "alerts.alertmanager did not take a message: it answered HTTP 404" in result.stderr
    assert statuses(up.received) == ["test"]


def test_the_test_command_needs_a_channel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["test-alert"])
    assert result.exit_code == 2
    assert "No channel is set" in result.stderr


def test_serve_sends_its_recovery_again_to_a_channel_that_missed_it(hooks, monkeypatch, caplog):
    from ragvigil.deployments import supervisor

    hook = hooks()
    monkeypatch.setattr(logging.getLogger("ragvigil"), "handlers", [caplog.handler])
    serving = supervisor.Supervisor(settings_with(webhook=hook.url), None, "ragvigil")
    serving._report("The server is down.")
    hook.answer = lambda: 404
    serving._report(None)
    assert "alerts.webhook did not take a message" in caplog.text

    hook.answer = lambda: 200
    monkeypatch.setattr(supervisor, "_SECONDS_BETWEEN_RESENDS", 0)
    serving._resend_if_due()
    serving._resend_if_due()
    assert statuses(hook.received) == ["firing", "resolved"]
