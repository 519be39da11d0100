"""The places that messages go to. A URL is a secret: channels are known by kind and by a hash."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from ragvigil.alerts.notify.chat import AlertMessage, HttpPost, shortened, webhook_request
from ragvigil.settings.alerts import AlertSettings
from ragvigil.trace import digest

ChannelKind = Literal["webhook", "notify", "alertmanager", "prefect"]
EmitEvent = Callable[[dict[str, Any]], None]

TAKE_TEXT = ("webhook", "notify")
"""Alertmanager and Prefect store what they get, so they never get trace text."""
CLOCK_MARGIN = timedelta(minutes=1)
_LONGEST_PAGERDUTY_SUMMARY = 1024


class NotDelivered(Exception):
    """Its message is safe to show."""


@dataclass(frozen=True, slots=True)
class Channel:
    kind: ChannelKind
    name: str
    """The setting that gave it."""
    url: str = field(default="", repr=False)

    @property
    def key(self) -> str:
        return f"{self.kind}:{digest(self.url)[:16]}"


def channels_of(settings: AlertSettings) -> list[Channel]:
    channels = []
    if settings.webhook:
        channels.append(Channel("webhook", "alerts.webhook", settings.webhook.get_secret_value()))
    for position, url in enumerate(settings.notify):
        channels.append(Channel("notify", f"alerts.notify[{position}]", url.get_secret_value()))
    if settings.alertmanager:
        base = settings.alertmanager.get_secret_value().rstrip("/").removesuffix("/api/v2/alerts")
        channels.append(Channel("alertmanager", "alerts.alertmanager", f"{base}/api/v2/alerts"))
    if settings.prefect_events:
        channels.append(Channel("prefect", "alerts.prefect_events"))
    return list({channel.key: channel for channel in channels}.values())


def send(channel: Channel, message: AlertMessage, timeout: float, expires: datetime) -> None:
    """Hand one message to a channel that has a URL, or raise. `expires` is for Alertmanager."""
    if channel.kind == "notify":
        _notify(channel.url, message, timeout)
    elif channel.kind == "alertmanager":
        _post_alerts(channel.url, message["alerts"], timeout, expires)
    else:
        _post(webhook_request(channel.url, message), timeout)


def prefect_event(message: AlertMessage) -> dict[str, Any]:
    first = message["alerts"][0]
    return {
        "event": f"ragvigil.alert.{message['status']}",
        "resource": {
            "prefect.resource.id": f"ragvigil.alert.{first['alert_id']}",
            "prefect.resource.name": first["rule"],
            "ragvigil.severity": message["severity"],
            "ragvigil.kind": first["kind"],
        },
        "payload": message,
    }


def _post(request: HttpPost, timeout: float) -> datetime | None:
    """Returns the time by the server's clock, if it says."""
    import httpx

    try:
        # Streamed, so that a long reply is never read.
        with httpx.stream("POST", request.url, json=request.body, timeout=timeout) as reply:
            if not reply.is_success:
                raise NotDelivered(f"it answered HTTP {reply.status_code}")
            if request.refusal and request.refusal in next(reply.iter_text(), ""):
                raise NotDelivered("it answered with an error")
    except httpx.TimeoutException:
        raise NotDelivered(f"it did not answer in {timeout:g} s") from None
    except httpx.TransportError as error:
        raise NotDelivered(f"it could not be reached ({type(error).__name__})") from None
    try:
        return parsedate_to_datetime(reply.headers.get("Date", "")).replace(tzinfo=UTC)
    except ValueError:
        return None


def _post_alerts(url: str, alerts: list[AlertMessage], timeout: float, expires: datetime) -> None:
    """Alertmanager ignores an end that is in its own future, and holds the alert for its lease.

    So a recovery is dated a little early and, if Alertmanager's clock proves to be further behind
    than that, sent again by that clock.
    """
    ends = [datetime.fromisoformat(alert["endsAt"]) for alert in alerts if "endsAt" in alert]
    firing = [{"endsAt": expires.isoformat()} | a for a in alerts if "endsAt" not in a]

    def post(latest: datetime) -> datetime | None:
        ended = [_ended_by(alert, latest) for alert in alerts if "endsAt" in alert]
        return _post(HttpPost(url, [*ended, *firing]), timeout)

    latest = max(ends, default=expires) - CLOCK_MARGIN
    its_time = post(latest)
    if ends and its_time and its_time <= latest:
        post(its_time - CLOCK_MARGIN)


def _ended_by(alert: AlertMessage, latest: datetime) -> AlertMessage:
    times = {name: datetime.fromisoformat(alert[name]) for name in ("startsAt", "endsAt")}
    return alert | {name: min(time, latest).isoformat() for name, time in times.items()}


def _notify(url: str, message: AlertMessage, timeout: float) -> None:
    import apprise
    from apprise.plugins.pagerduty import NotifyPagerDuty

    services = apprise.Apprise()
    if not services.add(url):
        raise NotDelivered("Apprise cannot read its URL")

    def notify(title: str, body: str, kind: str) -> None:
        text, of_kind = apprise.NotifyFormat.TEXT, apprise.NotifyType(kind)
        if not services.notify(body, title, of_kind, body_format=text, timeout=timeout):
            raise NotDelivered("the service refused it, or could not be reached")

    service = services[0]
    if not isinstance(service, NotifyPagerDuty):
        notify(message["title"], message["text"], _apprise_type(message["status"], message))
        return
    # By default Apprise gives each event its own key, which opens a PagerDuty incident for each.
    prefix = service.dedup or f"ragvigil-{digest(message['output'])[:8]}"
    service.details = {"message": message["text"]} | service.details
    if not service.click and (message["dashboard"] or "").startswith(("http://", "https://")):
        service.click = message["dashboard"]
    for action, incident_id, summary, kind in _pagerduty_events(message):
        service.action, service.dedup = action, f"{prefix}-{incident_id}"
        notify("", shortened(summary, _LONGEST_PAGERDUTY_SUMMARY), kind)


def _apprise_type(status: str, alert: AlertMessage) -> str:
    if status in ("firing", "reminder"):
        return "failure" if alert["severity"] == "critical" else "warning"
    return "success" if status == "resolved" else "info"


def _pagerduty_events(message: AlertMessage) -> Iterator[tuple[str, str, str, str]]:
    """The action, incident, summary and Apprise type of each. A past incident pages nobody."""
    status = message["status"]
    # A message that version 0.1 queued has no ids of incidents.
    listed = {alert.get("incident_id", alert["alert_id"]): alert for alert in message["alerts"]}
    if status in ("firing", "reminder", "test"):
        for incident_id, alert in listed.items():
            summary = alert["summary"] or message["title"]
            yield "trigger", incident_id, summary, _apprise_type(status, alert)
    if status in ("resolved", "retired", "test"):
        for incident_id in message.get("incident_ids", listed):
            yield "resolve", incident_id, message["title"], "success"
