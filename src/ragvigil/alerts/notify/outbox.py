"""Messages wait in the state, one for each channel, until they have been delivered."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.memory import Memory, Unsent
from ragvigil.alerts.notify.channels import TAKE_TEXT, Channel
from ragvigil.alerts.notify.messages import Origin, Quotes, alertmanager_alert, compose
from ragvigil.alerts.notify.notices import Notice, all_firing
from ragvigil.analysis.rows import DAY
from ragvigil.trace import digest

MOST_WAITING = 200
CHANNEL_KEPT = 7 * DAY
"""How long a channel is kept once the settings lack it, as when a run is without the secrets."""


class Outbox:
    def __init__(
        self, memory: Memory, channels: Sequence[Channel], origin: Origin, now: int
    ) -> None:
        self.memory = memory
        self.origin = origin
        self.now = now
        present = {channel.key: now for channel in channels}
        self.new_channels = present.keys() - memory.channels.keys()
        kept = {key: seen for key, seen in memory.channels.items() if now - seen <= CHANNEL_KEPT}
        memory.channels = kept | present
        memory.outbox = [unsent for unsent in memory.outbox if unsent.channel in memory.channels]

    def post(
        self,
        notices: Sequence[Notice],
        firing: Sequence[Alert],
        changed: Sequence[Alert],
        quote: Callable[[Notice], Quotes] | None,
    ) -> None:
        """Queue what is due. A channel that is new is told of all that is firing instead."""
        past = [notice for notice in notices if notice.status == "past"]
        for key in self.memory.channels:
            kind, is_new = key.split(":")[0], key in self.new_channels
            if kind == "alertmanager":
                # It groups and reminds by itself, so it gets each alert as it begins and ends.
                if alerts := firing if is_new else [*self._superseded(firing, changed), *changed]:
                    self._add(key, {"alerts": self._for_alertmanager(alerts)})
                continue
            is_behind = bool(self._waiting(key))
            due = past if is_new else notices
            if is_new and firing:
                due = [*past, all_firing(firing, self.memory.announced, self.now)]
            for notice in due:
                if notice.status != "reminder" or not is_behind:
                    quotes = quote(notice) if quote and kind in TAKE_TEXT else ()
                    self._add(key, compose(notice, self.origin, self.now, quotes))

    def _superseded(self, firing: Sequence[Alert], changed: Sequence[Alert]) -> list[Alert]:
        """The severity is a label, so to Alertmanager a new one makes another alert."""
        severities = {alert.alert_id: alert.severity for alert in (*changed, *firing)}
        return [
            replace(last, state="ok")
            for key, last in self.memory.active.items()
            if last.state == "firing" and severities.get(key, last.severity) != last.severity
        ]

    def _for_alertmanager(self, alerts: Sequence[Alert]) -> list[dict[str, Any]]:
        return [alertmanager_alert(alert, self.origin, self.now) for alert in alerts]

    def _waiting(self, key: str) -> list[Unsent]:
        return [unsent for unsent in self.memory.outbox if unsent.channel == key]

    def _add(self, key: str, message: dict[str, Any]) -> None:
        waiting = self._waiting(key)
        if len(waiting) >= MOST_WAITING:
            self.memory.outbox.remove(waiting[0])
        message_id = digest(self.memory.reviews, key, message)[:16]
        unsent = Unsent(id=message_id, channel=key, message={"id": message_id, **message})
        self.memory.outbox.append(unsent)


def mark_delivered(state: dict[str, Any], sent: Collection[str]) -> dict[str, Any]:
    """The state without the messages that were delivered."""
    outbox = [unsent for unsent in state.get("outbox", []) if unsent["id"] not in sent]
    return state | {"outbox": outbox}
