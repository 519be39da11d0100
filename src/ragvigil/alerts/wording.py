"""The sentences that alerts are made of."""

import re
import unicodedata
from dataclasses import replace

from ragvigil.alerts.alert import Alert
from ragvigil.analysis.blamed import BlamedDocument
from ragvigil.analysis.diagnosis import Diagnosis
from ragvigil.analysis.lookalikes import LOOKALIKES
from ragvigil.analysis.releases import Change
from ragvigil.analysis.rows import DAY, HOUR, moment

NAMED_CHANGES = 3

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
    return _ACTIVE.sub(lambda found: found[0].translate(LOOKALIKES), line)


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


def describe(alert: Alert, subject: str, with_line: bool) -> str:
    """The summary of an alert on a series. `subject` is what was measured."""
    assert alert.value is not None
    if alert.segment:
        subject = f"{subject} for {scope(alert.segment, alert.segment_value)}"
    value, line = _told_apart(alert, alert.value, alert.line or 0)
    figures = f"{value} on {plural(alert.count or 0, 'trace')}"
    ending = f"; the line is {line}" if with_line and alert.line is not None else ""
    verb = "are" if alert.statistic == "flagged" else "is"

    if alert.state == "suspect":
        return f"{subject} {verb} at {figures}{ending}. It may be chance."
    if alert.state != "firing":
        return f"{subject} {verb} {'back ' * (alert.state == 'resolved')}at {figures}{ending}."
    change = "stood at" if alert.until else f"{verb} at"
    if alert.baseline is not None and figure(alert, alert.baseline) != value:
        change = f"went from {figure(alert, alert.baseline)} to"
    start = clock_time(alert.since or alert.time)
    period = f"between {start} and {clock_time(alert.until)}" if alert.until else f"since {start}"
    return f"{subject} {change} {figures} {period}{ending}."


def with_diagnosis(alert: Alert, diagnosis: Diagnosis | None) -> Alert:
    """The alert with its diagnosis in words, and with what changed at the head of its summary."""
    if diagnosis is None:
        return alert
    sentences = []
    is_named = any(change.segment == diagnosis.segment for change in diagnosis.changes)
    if diagnosis.segment_mean is not None and diagnosis.rest_mean is not None and not is_named:
        before = diagnosis.segment_before
        earlier = "" if before is None else f" ({figure(alert, before)} before)"
        sentences.append(
            f"Most of it is in {scope(diagnosis.segment, diagnosis.segment_value)}, at "
            f"{figure(alert, diagnosis.segment_mean)}{earlier}, "
            f"against {figure(alert, diagnosis.rest_mean)} for the rest."
        )
    if diagnosis.documents:
        named = " or ".join(map(_describe_document, diagnosis.documents))
        sentences.append(f"Most of it is in answers that retrieved {named}.")
    if diagnosis.cause and diagnosis.reason:
        sentences.append(f"The likelier cause is {diagnosis.cause}: {diagnosis.reason}.")
    head = " and ".join(map(_describe_change, diagnosis.changes[:NAMED_CHANGES]))
    summary = f"{head}; {alert.summary}" if head not in alert.summary else alert.summary
    diagnosis = replace(diagnosis, text=" ".join(sentences) or diagnosis.text)
    return replace(alert, summary=summary, diagnosis=diagnosis)


def figure(alert: Alert, number: float, more_decimals: int = 0) -> str:
    if alert.statistic in ("flagged", "share"):
        return f"{number:.{more_decimals}%}"
    return f"{number:.{2 + more_decimals}f}"


def _describe_document(document: BlamedDocument) -> str:
    since = " since its text changed" if document.text_changed else ""
    others = f", always with {plural(document.always_with, 'other')}" * bool(document.always_with)
    counts = f"{document.flagged:,} of {document.traces:,}"
    return f"{inert(document.id)} ({counts} flagged{since}{others})"


def _describe_change(change: Change) -> str:
    verb = "began at" if change.is_new else "grew from"
    day, time = clock_time(change.time).split(" ", 1)
    return f"{scope(change.segment, change.value)} {verb} {time} on {day}"


def _told_apart(alert: Alert, value: float, line: float) -> tuple[str, str]:
    pairs = [(figure(alert, value, n), figure(alert, line, n)) for n in range(3)]
    return next((pair for pair in pairs if pair[0] != pair[1] and line), pairs[0])
