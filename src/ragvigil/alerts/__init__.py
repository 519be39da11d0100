"""Alerts: detect/ finds incidents in the published scores, and notify/ tells people of them."""

from ragvigil.alerts.detect.conditions import RunFacts
from ragvigil.alerts.erasing import without_removed_quotes
from ragvigil.alerts.notify.delivery import Delivery, deliver
from ragvigil.alerts.notify.outbox import mark_delivered
from ragvigil.alerts.reviewing import Review, review, segments_in_force, with_segments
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
    "segments_in_force",
    "with_segments",
    "without_removed_quotes",
]
