"""Sending the outbox. Each channel goes at its own pace, in order, and stops at its first fault."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.memory import Memory, load
from ragvigil.alerts.notify.channels import (
    Channel,
    EmitEvent,
    NotDelivered,
    channels_of,
    prefect_event,
    send,
)
from ragvigil.alerts.notify.chat import AlertMessage
from ragvigil.alerts.notify.messages import Origin, alertmanager_alert, compose
from ragvigil.alerts.notify.notices import Notice
from ragvigil.errors import UsageError
from ragvigil.settings import Settings

TIME_FOR_A_QUEUE = 60
"""Seconds after which a channel is given no further message in this run."""
LEASE = timedelta(days=8)
"""How long Alertmanager holds an alert. Long, so that a dead monitor is no false recovery."""
SHORT_LEASE = timedelta(hours=3)
"""For a run that has no state, as when `output` is out of reach: no later run knows to end it."""
TEST_LEASE = timedelta(minutes=5)
LOGGERS_OF_URLS = ("apprise", "httpcore", "httpx", "urllib3")

Queue = Sequence[AlertMessage]


@dataclass(slots=True)
class Delivery:
    sent: list[str] = field(default_factory=list)
    """The ids of the messages that were taken, for `mark_delivered`."""
    problems: list[str] = field(default_factory=list)
    """One line for each channel that failed, with no URL in it."""


def deliver(
    state: dict[str, Any], settings: Settings, now: datetime, *, emit_event: EmitEvent | None = None
) -> Delivery:
    """Send what waits. Without `emit_event`, messages for Prefect go on waiting."""
    memory = load(state)
    queues = {}
    for channel in channels_of(settings.alerts):
        queue = [unsent.message for unsent in memory.outbox if unsent.channel == channel.key]
        if channel.kind == "alertmanager":
            queue += _renewals(memory, settings, now)
        if queue:
            queues[channel] = queue
    lease = LEASE if memory.batch or memory.reviews > 1 else SHORT_LEASE
    return send_all(queues, settings.alerts.timeout, now + lease, emit_event)


def send_all(
    queues: dict[Channel, list[AlertMessage]],
    timeout: float,
    expires: datetime,
    emit_event: EmitEvent | None,
) -> Delivery:
    delivery = Delivery()
    threads = {}
    deadline = time.monotonic() + TIME_FOR_A_QUEUE
    with _urls_unlogged():
        for channel, queue in queues.items():
            if channel.kind != "prefect":
                hand_over = partial(send, channel, timeout=timeout, expires=expires)
                job = partial(_drain, channel, queue, hand_over, deadline, delivery)
                # A daemon, so that a channel that hangs cannot keep the process alive.
                threads[channel] = threading.Thread(target=job, daemon=True)
                threads[channel].start()
        for channel, queue in queues.items():
            if channel.kind == "prefect" and emit_event:
                # In this thread, where the flow's context is.
                _drain(channel, queue, lambda m: emit_event(prefect_event(m)), deadline, delivery)
        for channel, thread in threads.items():
            thread.join(deadline + 2 * timeout - time.monotonic())
            if thread.is_alive():
                delivery.problems.append(_problem(channel, "it did not finish answering"))
    return Delivery(list(delivery.sent), sorted(delivery.problems))


def _renewals(memory: Memory, settings: Settings, now: datetime) -> list[AlertMessage]:
    origin = Origin(memory.output, settings)
    firing = [alert for alert in memory.active.values() if alert.state == "firing"]
    alerts = [alertmanager_alert(alert, origin, int(now.timestamp())) for alert in firing]
    return [{"alerts": alerts}] if alerts else []


def _drain(
    channel: Channel,
    queue: Queue,
    hand_over: Callable[[AlertMessage], None],
    deadline: float,
    delivery: Delivery,
) -> None:
    try:
        for message in queue:
            if time.monotonic() > deadline:
                raise NotDelivered("it is too slow for all that was waiting")
            hand_over(message)
            if "id" in message:
                delivery.sent.append(message["id"])
    except NotDelivered as error:
        delivery.problems.append(_problem(channel, str(error)))
    except Exception as error:
        # The text of a library's error may hold the URL.
        delivery.problems.append(_problem(channel, f"sending raised {type(error).__name__}"))


def _problem(channel: Channel, cause: str) -> str:
    return f"{channel.name} did not take a message: {cause}."


@contextmanager
def _urls_unlogged() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in LOGGERS_OF_URLS]
    saved = [(logger.level, logger.propagate, logger.handlers) for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
        logger.propagate, logger.handlers = False, [logging.NullHandler()]
    try:
        yield
    finally:
        for logger, (level, propagate, handlers) in zip(loggers, saved, strict=True):
            logger.setLevel(level)
            logger.propagate, logger.handlers = propagate, handlers


def send_test_message(settings: Settings, now: datetime) -> tuple[list[str], list[str]]:
    """The names of the channels that took it, and one line for each that did not."""
    channels = [channel for channel in channels_of(settings.alerts) if channel.url]
    if not channels:
        raise UsageError(
            "No channel is set. Give `webhook`, `notify` or `alertmanager` in [alerts]."
        )
    queues = {channel: [_test_message(channel, settings, now)] for channel in channels}
    delivery = send_all(queues, settings.alerts.timeout, now + TEST_LEASE, None)
    return [channel.name for channel in channels if channel.key in delivery.sent], delivery.problems


def _test_message(channel: Channel, settings: Settings, now: datetime) -> AlertMessage:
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
