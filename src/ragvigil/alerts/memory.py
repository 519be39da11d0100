"""What one review hands to the next. Each part has a bound. Times are Unix seconds."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.detector import Watch
from ragvigil.alerts.detect.tally import Rounded
from ragvigil.analysis.segments import Census


@dataclass(slots=True, kw_only=True)
class Stream:
    """The scores of one metric by one variant and judge. Streams are never pooled."""

    metric: str
    variant: str | None
    judge: str | None
    clock: int = 0
    batch: int = 0


@dataclass(slots=True, kw_only=True)
class Told:
    """What people have heard of a firing alert."""

    time: int
    leads: bool
    """False if it was only listed under another alert, whose messages speak for it."""


@dataclass(slots=True, kw_only=True)
class Letter:
    """One message for one channel."""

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
    census: Census = field(default_factory=Census)
    rules: list[str] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)
    traffic: dict[str, dict[str, Rounded]] = field(default_factory=dict)
    """For each segment, the fading counts of its busier values."""
    sessions: dict[str, int] = field(default_factory=dict)
    """The turns of the chattiest sessions that have been a witness on their day."""
    watches: dict[str, Watch] = field(default_factory=dict)

    rates: dict[str, Watch] = field(default_factory=dict)
    arrival: int = 0
    backlog: list[int] = field(default_factory=list)

    active: dict[str, Alert] = field(default_factory=dict)
    told: dict[str, Told] = field(default_factory=dict)
    channels: dict[str, int] = field(default_factory=dict)
    """When each channel was last in the settings."""
    outbox: list[Letter] = field(default_factory=list)


_ADAPTER = TypeAdapter(Memory)


def load(state: dict[str, Any]) -> Memory:
    return _ADAPTER.validate_python(state)


def dump(memory: Memory) -> dict[str, Any]:
    state: dict[str, Any] = _ADAPTER.dump_python(memory, mode="json", exclude_defaults=True)
    return state
