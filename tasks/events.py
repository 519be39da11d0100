"""Alerts as Prefect events, for automations."""

from typing import Any

from prefect import get_client
from prefect.events import Event


def emit_alert_event(event: dict[str, Any]) -> None:
    """Posted and awaited: Prefect's own `emit_event` only queues, and would hide a failure."""
    with get_client(sync_client=True) as client:
        client.request("POST", "/events", json=[Event(**event).model_dump(mode="json")])
