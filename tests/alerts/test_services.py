"""Slack, Teams, Discord and PagerDuty get what their documentation asks for.

Each request is turned to a webhook on loopback, so none leaves the machine.
"""

import json
from datetime import timedelta
from urllib.parse import parse_qs

import httpx
import pytest
from apprise.plugins import pagerduty

from ragvigil.alerts.notify.delivery import send_test_message
from tests.alerts.simulation import START, TENANT, Monitor, settings_with, traces
from tests.alerts.test_channels import BELOW, run

DASHBOARD = "https://quality.acme.example"
CONNECTOR = "https://acme.webhook.office.com/webhookb2/a@b/IncomingWebhook/c/d"
PAGERDUTY = "pagerduty://integration@api"


@pytest.fixture
def service(hooks, monkeypatch):
    """The webhook that gets every request. It keeps the `urls` that they were meant for."""
    hook, send = hooks(), httpx.HTTPTransport.handle_request
    hook.urls = []

    def send_to_hook(transport, request):
        hook.urls.append(str(request.url))
        request.url = httpx.URL(hook.url)
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", send_to_hook)
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", hook.url)
    monkeypatch.setattr(pagerduty.NotifyPagerDuty, "request_rate_per_sec", 0)
    return hook


def fire(url, error=None):
    monitor = Monitor(settings_with(BELOW, webhook=url, dashboard_url=DASHBOARD))
    return run(monitor, () if error else traces([0] * 20), error=error)


def test_slack_gets_the_title_and_escaped_text(service):
    fire("https://hooks.slack.com/services/T0/B0/x", error="a <b> & c")
    [body] = service.received
    assert list(body) == ["text"]
    assert body["text"].startswith("*[Firing] run failed*\nThe run failed: a &lt;b&gt; &amp; c")


def test_a_slack_workflow_gets_flat_variables(service):
    fire("https://hooks.slack.com/triggers/T0/1/x")
    [body] = service.received
    assert {"title", "text"} <= set(body)
    assert all(isinstance(value, str) for value in body.values())


@pytest.mark.parametrize("ending", ["", "/slack", "?thread_id=7&wait=false"])
def test_discord_gets_content_that_fits_and_mentions_nobody(service, ending):
    fire(f"https://discord.com/api/webhooks/1/token{ending}", error="long " * 1000)
    [body], url = service.received, httpx.URL(service.urls[0])
    assert (url.path, url.params.get_list("wait")) == ("/api/webhooks/1/token", ["true"])
    assert ("thread_id" in url.params) == ("thread_id" in ending)
    assert len(body["content"]) <= 2000
    assert body["content"].endswith(DASHBOARD)
    assert body["allowed_mentions"] == {"parse": []}


@pytest.mark.parametrize(
    "url",
    [
        CONNECTOR,
        "https://prod-1.westus.logic.azure.com:443/workflows/a/triggers/manual/paths/invoke?sig=b",
        "https://a.b.environment.api.powerplatform.com/powerautomate/automations/direct/"
        "workflows/c/triggers/manual/paths/invoke?sig=d",
    ],
    ids=["connector", "workflow", "newer workflow"],
)
def test_teams_gets_an_adaptive_card(service, url):
    fire(url, error="😀" * 10_000)
    [body] = service.received
    [attachment] = body["attachments"]
    assert body["type"] == "message"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["body"][0]["text"] == "[Firing] run failed"
    assert attachment["content"]["actions"][0]["url"] == DASHBOARD
    assert len(json.dumps(attachment, ensure_ascii=False).encode()) < 28_000
    assert ("alerts" in body) == (url != CONNECTOR)


def test_a_teams_connector_that_refuses_inside_a_200_has_not_taken_it(service):
    service.reply = b"Microsoft Teams endpoint returned HTTP error 429"
    assert fire(CONNECTOR).sent == []


def test_another_host_gets_our_json_with_a_link_that_keeps_its_days(service):
    fire("https://hooks.acme.example/hooks.slack.com/services/x")
    [body] = service.received
    view = parse_qs(httpx.URL(body["dashboard"]).fragment)
    assert view == {"metric": ["faithfulness"], "since": [f"{START - timedelta(days=1):%Y-%m-%d}"]}


def events(service):
    keys = list(dict.fromkeys(event["dedup_key"] for event in service.received))
    return [(event["event_action"], keys.index(event["dedup_key"])) for event in service.received]


@pytest.mark.parametrize("query", ["", "?action=map", "?dedup=rag"])
def test_one_incident_is_one_in_pagerduty_and_its_recovery_closes_it(service, query):
    monitor = Monitor(settings_with(BELOW, webhook=None, notify=[PAGERDUTY + query]))
    run(monitor, traces([0] * 20))
    run(monitor, after=timedelta(days=2))
    run(monitor, traces([1] * 20, hour=49))
    assert events(service) == [("trigger", 0), ("trigger", 0), ("resolve", 0)]


def test_incidents_that_share_a_message_are_apart_in_pagerduty(service):
    rule = BELOW | {"segment": TENANT}
    monitor = Monitor(settings_with(rule, segments=[TENANT], webhook=None, notify=[PAGERDUTY]))
    run(monitor, traces([0] * 30, tenant="a") + traces([0] * 30, tenant="b"))
    run(monitor, traces([1] * 30, hour=1, tenant="a") + traces([0] * 30, hour=1, tenant="b"))
    *opened, (action, closed) = events(service)
    assert (opened, action) == ([("trigger", 0), ("trigger", 1)], "resolve")
    assert "tenant = a" in service.received[closed]["payload"]["summary"]


def test_pagerdutys_summary_fits_and_a_test_leaves_nothing_open(service):
    settings = settings_with(webhook=None, notify=[PAGERDUTY])
    send_test_message(settings, START)
    run(Monitor(settings), error="long " * 1000)
    assert events(service) == [("trigger", 0), ("resolve", 0), ("trigger", 1)]
    assert len(service.received[-1]["payload"]["summary"]) <= 1024
