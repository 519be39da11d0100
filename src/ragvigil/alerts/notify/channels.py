"""The places that messages go to. A URL is a secret: channels are known by kind and by a hash."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from ragvigil.settings.alerts import AlertSettings
from ragvigil.trace import digest

Kind = Literal["webhook", "notify", "alertmanager", "prefect"]
Message = dict[str, Any]
EmitEvent = Callable[[dict[str, Any]], None]

TAKE_TEXT = ("webhook", "notify")
"""Alertmanager and Prefect store what they get, so they never get trace text."""


class NotDelivered(Exception):
    """Its message is safe to show."""


@dataclass(frozen=True, slots=True)
class Channel:
    kind: Kind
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


def send(channel: Channel, message: Message, timeout: float, expires: datetime) -> None:
    """Hand one message to a channel that has a URL, or raise. `expires` is for Alertmanager."""
    if channel.kind == "notify":
        _notify(channel.url, message, timeout)
    elif channel.kind == "alertmanager":
        lease = {"endsAt": expires.isoformat()}
        _post(channel.url, [lease | alert for alert in message["alerts"]], timeout)
    else:
        _post(channel.url, message, timeout)


def prefect_event(message: Message) -> dict[str, Any]:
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


def _post(url: str, body: object, timeout: float) -> None:
    import httpx

    try:
        # Streamed, so that the reply's body is never read.
        with httpx.stream("POST", url, json=body, timeout=timeout) as reply:
            if not reply.is_success:
                raise NotDelivered(f"it answered HTTP {reply.status_code}")
    except httpx.TimeoutException:
        raise NotDelivered(f"it did not answer in {timeout:g} s") from None
    except httpx.TransportError as error:
        raise NotDelivered(f"it could not be reached ({type(error).__name__})") from None


def _notify(url: str, message: Message, timeout: float) -> None:
    import apprise

    services = apprise.Apprise()
    if not services.add(url):
        raise NotDelivered("Apprise cannot read its URL")
    gravity = "failure" if message["severity"] == "critical" else "warning"
    kinds = {"firing": gravity, "reminder": gravity, "resolved": "success"}
    result = services.notify(
        title=message["title"],
        body=message["text"],
        notify_type=apprise.NotifyType(kinds.get(message["status"], "info")),
        body_format=apprise.NotifyFormat.TEXT,
        timeout=timeout,
    )
    if not result:
        raise NotDelivered("the service refused it, or could not be reached")
