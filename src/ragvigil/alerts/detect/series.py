"""Following one series, and reading its watch as an alert."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ragvigil.alerts.alert import ACTIVE, Alert
from ragvigil.alerts.detect.detector import Step, Test, Watch


def follow(watch: Watch, steps: Iterable[Step], test: Test) -> Iterator[Watch]:
    """Advance the watch, pausing at each change of its state."""
    for step in steps:
        before = watch.state
        watch.observe(step, test)
        if watch.state != before:
            yield watch


def reading(subject: Alert, watch: Watch) -> Alert:
    """The alert with the watch's state and figures, and as yet no summary."""
    firing = watch.state == "firing"
    stretch = watch.dip if firing else watch.recent
    since = watch.dip.since if watch.dip.traces else watch.clock
    return replace(
        subject,
        state=watch.state,
        time=watch.clock,
        since=since if watch.state in ACTIVE else None,
        value=round(stretch.mean, 6),
        baseline=round(watch.baseline.mean, 6) if watch.baseline.traces >= 10 else None,
        line=watch.line,
        count=round(stretch.traces),
        mending=firing and watch.mending.witnesses > 0,
    )
