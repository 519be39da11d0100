"""Alerts: sequential tests on the published scores, and the messages that they lead to."""

from ragvigil.alerts.detect.health import RunFacts
from ragvigil.alerts.notify.delivery import Delivery, deliver
from ragvigil.alerts.notify.outbox import mark_delivered
from ragvigil.alerts.reviewing import Review, review, with_segments
from ragvigil.analysis.rules import Line, check_rules, lines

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
    "with_segments",
]
