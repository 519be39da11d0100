"""What changed when scores fell: which release began, where it is, and which answers show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ragvigil.analysis.blamed import BlamedDocument, blamed_documents
from ragvigil.analysis.causes import RETRIEVAL_METRICS, Cause, likelier_cause
from ragvigil.analysis.evidence import Floats
from ragvigil.analysis.releases import Change, find_changes
from ragvigil.analysis.rows import DAY, HOUR, Codes, Columns, Ints, Mask, Rows, between, read_rows
from ragvigil.analysis.rules import Rule
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.segments import OTHER, busiest, role_of
from ragvigil.judgement import FLAGGED_METRIC

REACH = 3 * DAY
"""How much is read on each side of a fall's start, and before its end."""
ENOUGH_ROWS = 20_000
WORST = 5
LEAST_ROWS = 3
LEAST_SHARE = 0.5
"""A segment explains most of a fall if leaving it out takes away this much of it."""
LEAST_Z = 3.0
PRIOR_ROWS = 5
"""A segment with few rows before the fall is expected to score much as all traffic did."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    trace_id: str
    score: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    changes: list[Change] = field(default_factory=list)
    segment: str | None = None
    """With `segment_value`, the part of the alert's traffic that explains most of the fall."""
    segment_value: str | None = None
    segment_mean: float | None = None
    segment_before: float | None = None
    segment_count: int | None = None
    rest_mean: float | None = None
    cause: Cause | None = None
    reason: str = ""
    documents: list[BlamedDocument] = field(default_factory=list)
    worst: list[Example] = field(default_factory=list)
    text: str = ""


class Fall(NamedTuple):
    """One rule's incident on one series. Times are Unix seconds."""

    rule: Rule
    variant: str | None
    judge: str | None
    segment: str | None
    segment_value: str | None
    since: int
    end: int
    usual: float
    """The baseline, or else the line, in the rule's units."""


class Diagnoser:
    """Reads the days around some falls once. `traffic` counts the values of each segment."""

    def __init__(
        self,
        falls: Sequence[Fall],
        scores: Scores,
        traffic: Mapping[str, Mapping[str, float]],
        daily_traces: float,
    ) -> None:
        self._scores, self._traffic = scores, traffic
        self._reach = int(np.clip(DAY * ENOUGH_ROWS / max(daily_traces, 1), 2 * HOUR, REACH))
        starts, ends = [fall.since for fall in falls], [fall.end for fall in falls]
        where = between(min(starts) - self._reach, max(starts) + self._reach)
        where |= between(min(ends) - self._reach, max(ends) + 1)
        metrics = scores.settings.selected_metrics
        needed = [*(m for m in metrics if m in RETRIEVAL_METRICS), *(f.rule.metric for f in falls)]
        columns = Columns(list(dict.fromkeys(needed)), list(traffic), ["trace_id"])
        self._rows = read_rows(scores, columns, where, max(ends) + DAY)

    def diagnose(self, fall: Fall, with_cause: bool) -> Diagnosis | None:
        """Finding the cause reads the text of a few hundred traces."""
        if (rows := self._rows) is None:
            return None
        raw = rows.values[fall.rule.metric]
        values = fall.rule.quality(raw)
        in_scope = self._in_scope(rows, fall)
        scored = in_scope & ~np.isnan(raw)
        for part in ("variant", "judge") if fall.judge else ():
            scored &= rows.labels[f"{fall.rule.metric}_{part}"].equal(getattr(fall, part))
        if not scored.any():
            return None
        since = min(fall.since, int(rows.time[scored][-1]))

        diagnosis = self._locate(rows, fall, values, np.flatnonzero(scored), since)
        if diagnosis.changes:
            since = diagnosis.changes[0].time
        if diagnosis.segment:
            inside = rows.segment(diagnosis.segment).equal(diagnosis.segment_value)
            # A value that is new has no past, so it is compared with what came before it.
            has_past = (scored & inside & (rows.time < since)).sum() >= PRIOR_ROWS
            in_scope &= inside if has_past else inside | (rows.time < since)
        during = np.flatnonzero(in_scope & scored & (rows.time >= since))
        lowest = during[np.lexsort((-during, fall.rule.scale.quality(raw[during]), values[during]))]
        ids = rows.labels["trace_id"]
        worst = [
            Example(trace_id=ids.name(ids.codes[row]) or "", score=float(raw[row]))
            for row in lowest[:WORST].tolist()
        ]
        diagnosis = replace(diagnosis, worst=worst)
        if not with_cause:
            return diagnosis
        scores, metric = self._scores, fall.rule.metric
        before = np.flatnonzero(in_scope & (rows.time < since))
        after = np.flatnonzero(in_scope & (rows.time >= since))
        # A release that began with the fall explains it better than the documents that show it.
        may_blame = metric == FLAGGED_METRIC and not diagnosis.changes
        if may_blame and (
            documents := blamed_documents(scores, rows, before[scored[before]], during)
        ):
            return replace(diagnosis, cause="retrieval", documents=documents)
        roles = {role_of(change.segment) for change in diagnosis.changes}
        quality = np.where(scored, values, np.nan)
        cause, reason = likelier_cause(scores, rows, before, after, quality, metric, roles)
        return replace(diagnosis, cause=cause, reason=reason)

    def _in_scope(self, rows: Rows, fall: Fall) -> Mask:
        mask: Mask = (rows.time >= fall.since - self._reach) & (rows.time <= fall.end)
        if fall.segment is None or fall.segment not in self._traffic:
            return mask
        labels = rows.segment(fall.segment)
        if fall.segment_value == OTHER:
            followed = set(busiest(self._traffic[fall.segment]))
            pooled = [code for code, name in enumerate(labels.names) if name not in followed]
            return mask & np.isin(labels.codes, pooled)
        inside, is_before = labels.equal(fall.segment_value), rows.time < fall.since
        has_past = (mask & inside & is_before).sum() >= PRIOR_ROWS
        return mask & (inside if has_past else inside | is_before)

    def _locate(
        self, rows: Rows, fall: Fall, values: Floats, scored: Ints, since: int
    ) -> Diagnosis:
        is_during = rows.time[scored] >= since
        before, during = scored[~is_during], scored[is_during]
        usual = fall.rule.units.quality(fall.usual)
        usual = values[before].mean() if len(before) >= PRIOR_ROWS else usual
        candidates = [
            (*found, segment)
            for segment in self._traffic
            if segment != fall.segment or fall.segment_value == OTHER
            if (
                found := _value_that_fell(
                    rows.segment(segment).codes, values, before, during, usual
                )
            )
        ]
        changes = find_changes(rows, values, scored)
        if candidates:
            _, code, segment = max(candidates)
        elif changes:
            segment = changes[0].segment
            code = rows.segment(segment).names.index(changes[0].value)
        else:
            return Diagnosis()

        inside = rows.segment(segment).codes == code
        if all(change.segment != segment for change in changes):
            changes = find_changes(rows, values, scored[inside[scored]])

        def shown(chosen: Ints) -> float | None:
            return fall.rule.shown(values[chosen].mean()) if len(chosen) else None

        return Diagnosis(
            changes=changes,
            segment=segment,
            segment_value=rows.segment(segment).names[code],
            segment_mean=shown(during[inside[during]]),
            segment_before=shown(before[inside[before]]),
            segment_count=int(inside[during].sum()),
            rest_mean=shown(during[~inside[during]]),
        )


def _value_that_fell(
    codes: Codes, values: Floats, before: Ints, during: Ints, usual: float
) -> tuple[float, int] | None:
    """The z-score and code of the segment value that explains most of the fall, if one does."""
    places, size = codes + 1, codes.max() + 2
    falls = usual - values[during]
    if falls.mean() <= 0:
        return None

    # Each value is compared with its own past, unless the fall is a shift between values.
    sums = np.bincount(places[before], values[before], size) + PRIOR_ROWS * usual
    own_past = sums / (np.bincount(places[before], minlength=size) + PRIOR_ROWS)
    own_falls = own_past[places[during]] - values[during]
    if own_falls.mean() >= LEAST_SHARE * falls.mean():
        falls = own_falls

    counts = np.bincount(places[during], minlength=size)
    totals = np.bincount(places[during], falls, size)
    others = len(falls) - counts
    fall_of_rest = (falls.sum() - totals) / np.maximum(others, 1)
    excess = totals / np.maximum(counts, 1) - fall_of_rest
    z = excess * np.sqrt(counts * others / len(falls)) / max(falls.std(), 0.01)
    explains = fall_of_rest <= (1 - LEAST_SHARE) * falls.mean()
    z[~explains | (np.minimum(counts, others) < LEAST_ROWS)] = 0
    z[0] = 0  # The traces that have no value.
    best = int(z.argmax())
    return (float(z[best]), best - 1) if z[best] >= LEAST_Z else None
