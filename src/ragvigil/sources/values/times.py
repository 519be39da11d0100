"""Times in the usual spellings and epoch units. One with no zone is taken as UTC."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any, cast

from ragvigil.sources.limits import BadContent
from ragvigil.sources.values.plain import is_missing

_NUMBER = re.compile(r"\d+([.,]\d+)?([eE]\+?\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_NAMED_OFFSET = re.compile(
    r"\b(?:GMT|UTC)(?=[+-]\d)|\s*[(\[][A-Za-z_/ ]+[)\]]$|(?<=[+-]\d{4}) [A-Z]+$"
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _UNIX_EPOCH.replace(tzinfo=None)
_NANOSECONDS = 10**17
"""An epoch time of at least this is in nanoseconds."""
_HOUR = 3600
_ZONES = {
    name: hours * _HOUR
    for name, hours in {
        "UTC": 0,
        "GMT": 0,
        "Z": 0,
        "z": 0,
        "WET": 0,
        "WEST": 1,
        "CET": 1,
        "CEST": 2,
        "EET": 2,
        "EEST": 3,
        "JST": 9,
        "KST": 9,
        "EST": -5,
        "EDT": -4,
        "CDT": -5,
        "MST": -7,
        "MDT": -6,
        "PST": -8,
        "PDT": -7,
    }.items()
}
_UNREADABLE = "The time cannot be read. Write it as 2026-03-02T09:00:00Z, or set timestamp_field."
_SLACK = timedelta(minutes=5)


class AmbiguousDate(BadContent):
    pass


def time_in(value: Any, date_order: str | None = None) -> datetime | None:
    """A time in UTC, or None where none was recorded."""
    try:
        moment = _parse(value, date_order)
        if moment is None or moment.year < 1971:  # Zero, in one epoch or another.
            return None
        if moment.tzinfo is UTC:
            return moment
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, ArithmeticError):
        raise BadContent(_UNREADABLE) from None


def seconds_in(value: Any) -> float | None:
    """Seconds since 1970. Every span has two times, so the two usual forms take a short cut."""
    if type(value) is int and _NANOSECONDS <= value < 2**63:
        return value // 1000 / 1e6
    if type(value) is str and value[:2] == "20" and value[4:5] == "-":
        try:
            exact = datetime.fromisoformat(value)
            return (exact - (_UNIX_EPOCH if exact.tzinfo else _NAIVE_EPOCH)).total_seconds()
        except ValueError:
            pass
    moment = time_in(value)
    return None if moment is None else moment.timestamp()


def is_future(moment: datetime, now: datetime) -> bool:
    return moment > now and moment - now > _SLACK


def _parse(value: Any, date_order: str | None) -> datetime | None:
    if isinstance(value, str):
        if value[4:5] == "-":
            try:
                return datetime.fromisoformat(value)
            except ValueError:
                pass
        return _from_text(value.strip(), date_order)
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _from_number(value) if value == value else None
    if isinstance(value, dict) and "$date" in value:
        return _parse(value["$date"], date_order)
    if value is None:
        return None
    raise ValueError


def _from_number(value: float) -> datetime | None:
    if value <= 0:
        return None
    if 30_000 < value < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(value * 86_400))
    if 1971_01_01 <= value < 2100_00_00:
        return datetime.strptime(f"{value:.0f}Z", "%Y%m%d%z")
    if 1971_01_01_000000 <= value < 2100_00_00_000000:
        return datetime.strptime(f"{value:.0f}Z", "%Y%m%d%H%M%S%z")
    if value < 1e8:
        raise ValueError
    if value >= _NANOSECONDS:
        return _UNIX_EPOCH + timedelta(microseconds=value // 1000)
    scale = 1_000_000 if value < 1e11 else 1000 if value < 1e14 else 1
    return _UNIX_EPOCH + timedelta(microseconds=value * scale)


def _from_text(text: str, date_order: str | None) -> datetime | None:
    if is_missing(text) or text.lower() in ("none", "n/a", "na", "nan", "nat", "-"):
        return None
    if len(text) > 80:
        raise ValueError
    if _NUMBER.fullmatch(text):
        return _from_number(int(text) if text.isdigit() else float(text.replace(",", ".")))

    from dateutil import parser

    # dateutil reads GMT+2 the POSIX way, as two hours behind.
    text = _NAMED_OFFSET.sub("", text)
    day_first = _is_day_first(text, date_order)
    # dateutil fills in what is not given. Two defaults show whether it had to.
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset)
        for default in (datetime(2001, 1, 1), datetime(2002, 3, 2))  # noqa: DTZ001
    )
    if first != second:
        raise ValueError
    return cast(datetime, first)


def _offset(name: str | None, seconds: int | None) -> int:
    if seconds is not None or name is None:
        return seconds or 0
    if name not in _ZONES:
        raise BadContent("The time's zone name is unknown or ambiguous. Write its offset: +05:30.")
    return _ZONES[name]


def _is_day_first(text: str, date_order: str | None) -> bool:
    found = _DAY_AND_MONTH.search(text)
    if not found:
        return False
    first, separator, second = int(found[1]), found[2], int(found[3])
    if first > 12 or second > 12 or first == second:
        return first > 12
    if date_order:
        return date_order == "day-first"
    if separator == ".":
        return True
    raise AmbiguousDate(
        "The date could be day first or month first. "
        'Set date_order = "day-first" or "month-first" under [fields].'
    )
