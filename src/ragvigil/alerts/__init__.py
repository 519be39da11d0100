"""Alerts: sequential tests on the published scores, and the messages that they lead to."""

from ragvigil.alerts.delivery import Delivery, deliver
from ragvigil.alerts.health import RunFacts
from ragvigil.alerts.outbox import mark_delivered
from ragvigil.alerts.reviewing import Review, review
from ragvigil.alerts.rules import Line, check_rules, lines

__all__ = [
    "Delivery",
    "Line",
    "Review",
    "RunFacts",
    "check_rules",
    "deliver",
    "lines",
    "mark_delivered",
    "review",
]
