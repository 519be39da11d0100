"""A made-up alert, sent through every channel to show that it works."""

from datetime import datetime, timedelta

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.notify.channels import Channel, channels_of
from ragvigil.alerts.notify.chat import Message
from ragvigil.alerts.notify.delivery import send_all
from ragvigil.alerts.notify.messages import Origin, alertmanager_alert, compose
from ragvigil.alerts.notify.notices import Notice
from ragvigil.errors import UsageError
from ragvigil.settings import Settings

SHOWN_FOR = timedelta(minutes=5)


def send_test_message(settings: Settings, now: datetime) -> tuple[list[str], list[str]]:
    """The names of the channels that took it, and one line for each that did not."""
    channels = [channel for channel in channels_of(settings.alerts) if channel.url]
    if not channels:
        raise UsageError(
            "No channel is set. Give `webhook`, `notify` or `alertmanager` in [alerts]."
        )
    queues = {channel: [_message(channel, settings, now)] for channel in channels}
    delivery = send_all(queues, settings.alerts.timeout, now + SHOWN_FOR, None)
    return [channel.name for channel in channels if channel.key in delivery.sent], delivery.problems


def _message(channel: Channel, settings: Settings, now: datetime) -> Message:
    seconds = int(now.timestamp())
    origin = Origin(settings.output or "", settings)
    alert = Alert(
        alert_id="test",
        rule="ragvigil test",
        family="test",
        kind="health",
        state="firing",
        time=seconds,
        summary="This is a test: ragvigil can reach this channel. Nothing is wrong.",
    )
    if channel.kind == "alertmanager":
        return {"id": channel.key, "alerts": [alertmanager_alert(alert, origin, seconds)]}
    return {"id": channel.key, **compose(Notice("test", [alert]), origin, seconds)}
