"""The sentences that alerts are made of."""

import re
import unicodedata

from ragvigil.alerts.alert import Alert, moment
from ragvigil.alerts.detect.detector import DAY, HOUR

_LOOKALIKES = str.maketrans("@<>&*`~|[]\\{}_#:.", "＠‹›＆∗ˋ∼¦［］＼｛｝ˍ＃꞉․")  # noqa: RUF001
# Marks that are common inside names and ids are changed only where they would have an effect.
_ACTIVE = re.compile(
    r"""
    [@<>&*`~|\[\]\\{}]
    | (?<!\w)_+ | _+(?!\w)            # emphasis
    | (?<!\w)\#                       # a heading or a channel
    | (?<!\w):(?=[\w+-]+:)            # an emoji
    | :(?=//) | (?<=\w)\.(?=[^\W\d_]{2})  # a link
    """,
    re.VERBOSE,
)


def inert(text: str, longest: int = 100) -> str:
    """Users' text on one line, with look-alikes for what chat tools and terminals would act on."""
    visible = "".join(" " if unicodedata.category(c)[0] in "CZ" else c for c in text[: longest * 4])
    line = " ".join(visible.split())
    if len(line) > longest:
        line = line[: longest - 1] + "…"
    return _ACTIVE.sub(lambda found: found[0].translate(_LOOKALIKES), line)


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def clock_time(seconds: int) -> str:
    return moment(seconds).strftime("%Y-%m-%d %H:%M UTC")


def duration(seconds: float) -> str:
    for size, unit in ((DAY, "day"), (HOUR, "hour"), (60, "minute")):
        if seconds >= 2 * size:
            return plural(seconds // size, unit)
    return plural(seconds, "second")


def scope(segment: str | None, value: str | None) -> str:
    return f"{segment} = {inert(value or '')}" if segment else "all traffic"


def full_name(alert: Alert) -> str:
    if alert.kind == "health" and alert.metric:
        return f"{alert.rule} of {alert.metric}"
    if alert.segment:
        return f"{alert.rule} in {scope(alert.segment, alert.segment_value)}"
    return alert.rule


def describe_quality(alert: Alert, rebased: bool) -> str:
    assert alert.value is not None
    assert alert.line is not None
    subject = alert.metric if alert.pass_mark is None else f"The pass rate of {alert.metric}"
    if alert.segment:
        subject = f"{subject} for {scope(alert.segment, alert.segment_value)}"
    value, line = _told_apart(alert.value, alert.line)
    traces = plural(alert.count or 0, "trace")

    if alert.state == "suspect":
        return f"{subject} is {value} on {traces}, under the line of {line}; it may be chance."
    if alert.state == "firing":
        fell = alert.baseline is not None and alert.baseline > alert.value + 0.01
        change = f"fell from {alert.baseline:.2f} to" if fell else "is"
        since = clock_time(alert.since or alert.time)
        return f"{subject} {change} {value} on {traces} since {since}; the line is {line}."
    if alert.state == "resolved" and rebased:
        return f"{subject} has stayed at {value} for a week, which is now its baseline."
    verb = "is back at" if alert.state == "resolved" else "is"
    return f"{subject} {verb} {value} on {traces}; the line is {line}."


def _told_apart(value: float, line: float) -> tuple[str, str]:
    decimals = next((n for n in (2, 3, 4) if round(value, n) != round(line, n)), 2)
    return f"{value:.{decimals}f}", f"{line:.{decimals}f}"
