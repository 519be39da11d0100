"""What one review hands to the next. Each part is bounded in size. Times are Unix seconds."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.watch import Watch
from ragvigil.alerts.upgrade import upgraded
from ragvigil.analysis.segments import Census

VERSION = 2


@dataclass(slots=True, kw_only=True)
class Arrivals:
    last: int = 0
    """When the newest object that brought records was modified."""
    last_trace: int = 0
    """When a run last found a trace to score."""
    watched_since: int = 0
    """The first run, if it was manual. Silence before then is no alert."""
    ignored: int = 0
    """The records that have been ignored in place of traces, so far."""
    usual_ignored: int | None = None
    """The most that a healthy run has lately ignored."""
    hours: dict[int, int] = field(default_factory=dict)
    """The traces in each hour of their own time."""
    usual_volume: int = 0
    """While volume is low: the traces a day that it fell from."""
    low_since: int = 0


@dataclass(slots=True, kw_only=True)
class Announcement:
    """What the messages so far have said of a firing alert."""

    time: int
    """That of the latest message."""
    reminders: int = 0
    worse_since: int | None = None
    predecessor: Alert | None = None
    """The alert that announced the incident, if it has ended before this one."""
    incident_id: str | None = None
    """Set if the alert's own id still named an earlier incident, which another alert carries on."""
    leads: bool
    """False if it is part of another alert's incident, and has no messages of its own."""


@dataclass(slots=True, kw_only=True)
class Unsent:
    id: str
    channel: str
    """The channel's kind and a hash of its URL."""
    message: dict[str, Any]


@dataclass(slots=True, kw_only=True)
class Memory:
    output: str = ""
    reviews: int = 0
    batch: int = 0
    """The last batch of `scores` that was reviewed."""
    clock: int = 0
    """The time of the newest trace that was reviewed."""
    is_dated: bool = False
    """Whether traces have lately had times of their own."""

    setup: str = ""
    """A digest of the rules, judges and segments. When it changes, new series catch up."""
    judges: str = ""
    revision: int = 0
    settled: int = 0
    floor: int = 0
    """With `settled`, what a new watch starts with. `Detector` describes both."""

    census: Census = field(default_factory=Census)
    traffic: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each segment, the fading counts of its busier values."""
    sessions: dict[str, int] = field(default_factory=dict)
    """The turns of the longest sessions, by a hash of the id."""
    watches: dict[str, Watch] = field(default_factory=dict)
    rates: dict[str, Watch] = field(default_factory=dict)
    arrivals: Arrivals = field(default_factory=Arrivals)
    backlog: list[int] = field(default_factory=list)
    accepted: dict[str, str] = field(default_factory=dict)
    """Health alerts that were accepted, with their cause. They are quiet until it changes."""

    active: dict[str, Alert] = field(default_factory=dict)
    announced: dict[str, Announcement] = field(default_factory=dict)
    channels: dict[str, int] = field(default_factory=dict)
    """When each channel was last in the settings."""
    outbox: list[Unsent] = field(default_factory=list)


def load(state: dict[str, Any]) -> Memory:
    return _adapter().validate_python(state if "version" in state else upgraded(state))


def dump(memory: Memory) -> dict[str, Any]:
    state: dict[str, Any] = _adapter().dump_python(memory, mode="json", exclude_defaults=True)
    return state | {"version": VERSION}


@cache
def _adapter() -> TypeAdapter[Memory]:
    return TypeAdapter(Memory)
