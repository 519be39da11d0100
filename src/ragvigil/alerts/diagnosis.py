"""Where a fall happened, what likely caused it, and which answers show it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc

from ragvigil.alerts.alert import Alert, Diagnosis, Example, moment
from ragvigil.alerts.detect.detector import DAY, Floats
from ragvigil.alerts.detect.scores import Ints, Mask, Scores, label_columns, read_scores
from ragvigil.alerts.wording import plural, scope
from ragvigil.analysis.segments import OTHER, busiest
from ragvigil.store.tables import Tables

BEFORE = 3 * DAY
LONGEST = 7 * DAY
WORST = 5
MIN_ROWS = 3
MIN_SHARE = 0.5
"""A segment explains most of a fall if leaving it out takes away this much of it."""
MIN_Z = 2.5
PRIOR_ROWS = 5
"""A segment with few rows before the fall is expected to score much as all traffic did."""
RETRIEVAL_METRICS = ("context_precision", "context_recall", "context_relevance")
RETRIEVAL_FALL = 0.1
POOR_RETRIEVAL = 0.5

Cause = Literal["retrieval", "generation"]


class Suspect(NamedTuple):
    z: float
    segment: str
    code: int


def diagnose(
    alerts: Sequence[Alert],
    tables: Tables,
    metrics: Sequence[str],
    traffic: dict[str, dict[str, float]],
) -> list[Alert]:
    """The alerts with their diagnoses, from one reading of the days around their falls."""
    if not alerts:
        return []
    earliest = min(_start(alert) for alert in alerts) - BEFORE
    needed = [m for m in metrics if m in RETRIEVAL_METRICS or any(a.metric == m for a in alerts)]
    labels = list(dict.fromkeys([*label_columns(needed, list(traffic)), "trace_id"]))
    scores = read_scores(tables, needed, labels, pc.field("timestamp") >= moment(earliest))
    if scores is None:
        return list(alerts)
    return [replace(alert, diagnosis=_diagnose(alert, scores, traffic)) for alert in alerts]


def _start(alert: Alert) -> int:
    return max(alert.since or alert.time, alert.time - LONGEST)


def _diagnose(
    alert: Alert, scores: Scores, traffic: dict[str, dict[str, float]]
) -> Diagnosis | None:
    assert alert.metric
    raw = scores.values[alert.metric]
    values = raw if alert.pass_mark is None else (raw >= alert.pass_mark).astype(float)
    in_scope = _in_scope(alert, scores, traffic) & (scores.time >= _start(alert) - BEFORE)
    scored = in_scope & _in_stream(alert, scores)
    during = np.flatnonzero(scored & (scores.time >= _start(alert)))
    before = np.flatnonzero(scored & (scores.time < (alert.since or 0)))
    if not len(during):
        return None

    diagnosis, sentences = Diagnosis(), []
    suspects = [
        suspect
        for segment in traffic
        if segment != alert.segment or alert.segment_value == OTHER
        if (suspect := _suspect(alert, segment, scores, values, before, during))
    ]
    if suspects:
        _, segment, code = max(suspects)
        inside = scores.labels[segment].codes == code
        rest = values[during[~inside[during]]]
        in_scope &= inside
        before, during = before[inside[before]], during[inside[during]]
        diagnosis = Diagnosis(
            segment=segment,
            segment_value=scores.labels[segment].names[code],
            segment_mean=round(float(values[during].mean()), 6),
            segment_before=round(float(values[before].mean()), 6) if len(before) else None,
            segment_count=len(during),
        )
        sentences.append(_describe_segment(diagnosis, float(rest.mean())))

    cause, reason = _cause(alert, scores, in_scope)
    if cause:
        sentences.append(f"The likelier cause is {cause}: {reason}.")
    lowest = during[np.lexsort((-during, raw[during]))[:WORST]].tolist()
    ids = scores.labels["trace_id"]
    worst = [Example(trace_id=ids.name(ids.codes[r]) or "", score=float(raw[r])) for r in lowest]
    return replace(diagnosis, cause=cause, worst=worst, text=" ".join(sentences))


def _in_stream(alert: Alert, scores: Scores) -> Mask:
    of_variant = scores.labels[f"{alert.metric}_variant"].equal(alert.variant)
    of_judge = scores.labels[f"{alert.metric}_judge"].equal(alert.judge)
    mask: Mask = of_variant & of_judge & ~np.isnan(scores.values[alert.metric or ""])
    return mask


def _in_scope(alert: Alert, scores: Scores, traffic: dict[str, dict[str, float]]) -> Mask:
    if alert.segment is None:
        return np.ones(len(scores), bool)
    labels = scores.labels[alert.segment]
    if alert.segment_value != OTHER:
        return labels.equal(alert.segment_value)
    followed = set(busiest(traffic[alert.segment]))
    return np.isin(labels.codes, [n for n, name in enumerate(labels.names) if name not in followed])


def _suspect(
    alert: Alert, segment: str, scores: Scores, values: Floats, before: Ints, during: Ints
) -> Suspect | None:
    """The value of a segment that fell most surely, if it explains most of the fall."""
    codes, names = scores.labels[segment]
    places, size = codes + 1, len(names) + 1
    usual = values[before].mean() if len(before) >= PRIOR_ROWS else alert.baseline or alert.line
    assert usual is not None
    falls = usual - values[during]
    if falls.mean() <= 0:
        return None

    # Each value is held against its own past, unless the fall is a shift between values.
    sums = np.bincount(places[before], values[before], size) + PRIOR_ROWS * usual
    own_past = sums / (np.bincount(places[before], minlength=size) + PRIOR_ROWS)
    own_falls = own_past[places[during]] - values[during]
    if own_falls.mean() >= MIN_SHARE * falls.mean():
        falls = own_falls

    counts = np.bincount(places[during], minlength=size)
    totals = np.bincount(places[during], falls, size)
    others = len(falls) - counts
    fall_of_rest = (falls.sum() - totals) / np.maximum(others, 1)
    excess = totals / np.maximum(counts, 1) - fall_of_rest
    z = excess * np.sqrt(counts * others / len(falls)) / max(falls.std(), 0.01)
    explains = fall_of_rest <= (1 - MIN_SHARE) * falls.mean()
    z[~explains | (np.minimum(counts, others) < MIN_ROWS)] = 0
    z[0] = 0  # The traces that have no value.
    best = int(z.argmax())
    return Suspect(float(z[best]), segment, best - 1) if z[best] >= MIN_Z else None


def _describe_segment(diagnosis: Diagnosis, rest: float) -> str:
    before = diagnosis.segment_before
    earlier = "" if before is None else f" ({before:.2f} before)"
    traces = plural(diagnosis.segment_count or 0, "trace")
    return (
        f"Most of it is in {scope(diagnosis.segment, diagnosis.segment_value)}, at "
        f"{diagnosis.segment_mean:.2f}{earlier} on {traces}, "
        f"against {rest:.2f} for the rest."
    )


def _cause(alert: Alert, scores: Scores, in_scope: Mask) -> tuple[Cause | None, str]:
    """Retrieval if its own measures fell too, or are poor; generation if they held."""
    if alert.metric in RETRIEVAL_METRICS:
        return "retrieval", f"{alert.metric} measures it"
    is_during = scores.time >= _start(alert)
    is_before = scores.time < (alert.since or 0)

    found = (~scores.labels["empty_retrieval"].equal("true")).astype(float)
    if _has_fallen(found[in_scope & is_before], found[in_scope & is_during]):
        return "retrieval", f"{1 - found[in_scope & is_during].mean():.0%} of retrievals were empty"

    verdict: tuple[Cause | None, str] = None, ""
    for metric in (metric for metric in RETRIEVAL_METRICS if metric in scores.values):
        for _, _, rows in scores.streams(metric):
            rows = rows[in_scope[rows]]
            before = scores.values[metric][rows[is_before[rows]]]
            during = scores.values[metric][rows[is_during[rows]]]
            if _has_fallen(before, during):
                earlier = f", from {before.mean():.2f}" if len(before) >= PRIOR_ROWS else ""
                return "retrieval", f"{metric} is down to {during.mean():.2f}{earlier}"
            if len(during) >= MIN_ROWS and verdict[0] is None:
                verdict = "generation", f"{metric} holds at {during.mean():.2f}"
    return verdict


def _has_fallen(before: Floats, during: Floats) -> bool:
    if len(during) < MIN_ROWS:
        return False
    if len(before) < PRIOR_ROWS:
        return bool(during.mean() < POOR_RETRIEVAL)
    error = math.sqrt(before.var() / len(before) + during.var() / len(during))
    return bool(before.mean() - during.mean() >= max(RETRIEVAL_FALL, MIN_Z * error))
