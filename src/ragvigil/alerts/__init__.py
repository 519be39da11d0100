"""Alerts: detect/ finds incidents in the published scores, and notify/ tells people of them."""

from ragvigil.alerts.detect.conditions import RunFacts
from ragvigil.alerts.erasing import without_removed_quotes
from ragvigil.alerts.notify.delivery import deliver
from ragvigil.alerts.notify.outbox import mark_delivered
from ragvigil.alerts.reviewing import review, segments_in_force, with_segments

__all__ = [
    "RunFacts",
    "deliver",
    "mark_delivered",
    "review",
    "segments_in_force",
    "with_segments",
    "without_removed_quotes",
]
