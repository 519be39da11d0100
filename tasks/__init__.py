"""One thin Prefect task for each step."""

from ragvigil.tasks.events import emit_alert_event
from ragvigil.tasks.steps import (
    alert,
    check,
    expire,
    extract,
    plan,
    publish,
    report,
    score,
    validate,
    workers_for,
)

__all__ = [
    "alert",
    "check",
    "emit_alert_event",
    "expire",
    "extract",
    "plan",
    "publish",
    "report",
    "score",
    "validate",
    "workers_for",
]
