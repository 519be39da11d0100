"""Folders named for a date, such as year=2026/month=03/, dt=2026-03-02/ or 2026/03/02/."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ragvigil.errors import UsageError

# Writers name folders in any time zone, and a trace may end in the folder after its own.
_SLACK = timedelta(days=1)

_EARLIEST, _LATEST = datetime(1000, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)

_DATES = [
    re.compile(r"(?:^|/)year=(20\d\d)(?:/month=(\d\d?)(?:/day=(\d\d?))?)?(?=/|$)"),
    re.compile(r"(?:^|/)(?:(?:date|day|ds|dt)=)?(20\d\d)-(\d\d)-(\d\d)(?=/|$)"),
    # A bare 2019/ could as well be a customer's number, so it takes a month to make a date.
    re.compile(r"(?:^|/)(20\d\d)/(\d\d)(?:/(\d\d))?(?=/|$)"),
]


@dataclass(frozen=True, slots=True)
class Window:
    """The times from `since` up to, and not including, `until`."""

    since: datetime
    until: datetime = _LATEST

    @classmethod
    def between(cls, since: datetime | None, until: datetime | None) -> "Window":
        """A time with no zone is in UTC, and None leaves that end open."""
        since, until = since or _EARLIEST, until or _LATEST
        since, until = (time.replace(tzinfo=time.tzinfo or UTC) for time in (since, until))
        if since >= until:
            raise UsageError("The period is empty. Give a `since` that comes before `until`.")
        return cls(since, until)

    def __contains__(self, time: datetime) -> bool:
        return self.since <= time < self.until

    def misses(self, period: "Window") -> bool:
        return period.until + _SLACK <= self.since or period.since - _SLACK >= self.until

    def covers(self, period: "Window") -> bool:
        return self.since <= period.since and period.until <= self.until


def period_of(folder: str) -> Window | None:
    """The year, month or day that a folder's path names, if it names one."""
    match = next(filter(None, (pattern.search(folder) for pattern in _DATES)), None)
    if match is None:
        return None
    year, month, day = match.groups()
    try:
        start = datetime(int(year), int(month or 1), int(day or 1), tzinfo=UTC)
    except ValueError:
        return None
    if day:
        return Window(start, start + timedelta(days=1))
    if month:
        return Window(start, (start + timedelta(days=31)).replace(day=1))
    return Window(start, start.replace(year=start.year + 1))
