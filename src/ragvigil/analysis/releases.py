"""Which model, prompt or other value began just when the scores fell."""

from dataclasses import dataclass

import numpy as np

from ragvigil.analysis.evidence import Floats, dispersion, divergence, mean, running_sums
from ragvigil.analysis.rows import Codes, Ints, Rows
from ragvigil.analysis.segments import role_of

LEAST_ROWS = 5
MOST_VALUES = 20
NEW_VALUE_EVIDENCE = 10.0
FIT_SLACK = 4.0
"""A release is named if it explains the scores within this much evidence of any change point."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """A value that began, or grew several times over, with the fall."""

    segment: str
    value: str
    previous: str | None
    time: int
    is_new: bool


def find_changes(rows: Rows, values: Floats, scored: Ints) -> list[Change]:
    """The values whose arrival explains the scores as well as any change point does."""
    if len(scored) < 2 * LEAST_ROWS:
        return []
    terms = np.stack([np.ones(len(scored)), values[scored], values[scored] ** 2], axis=1)
    sums, time = running_sums(terms), rows.time[scored]
    spread = dispersion(sums[-1])
    needed = max(_split_evidence(sums[-1] - sums, sums[-1]).max() / spread - FIT_SLACK, 2)
    found = []
    for segment in rows.segments:
        codes, names = rows.segment(segment)
        codes = codes[scored]
        for code, start in _arrivals(codes):
            is_after = (codes == code) & (np.arange(len(codes)) >= start)
            evidence = _split_evidence(terms[is_after].sum(axis=0), sums[-1]) / spread
            if evidence >= needed:
                previous = int(np.bincount(codes[:start] + 1)[1:].argmax())
                change = Change(
                    segment=segment,
                    value=names[code],
                    previous=names[previous],
                    time=int(time[start]),
                    is_new=not (codes[:start] == code).any(),
                )
                found.append((-round(float(evidence)), role_of(segment) is None, change))
    return [change for *_, change in sorted(found, key=lambda one: one[:2])]


def _split_evidence(part: Floats, whole: Floats) -> Floats:
    """That `part` is lower than the rest of `whole`, if each score were 0 or 1."""
    level = mean(whole)
    gain = sum(side[..., 0] * divergence(mean(side), level) for side in (part, whole - part))
    evidence: Floats = gain * (mean(part) < level)
    return evidence


def _arrivals(codes: Codes) -> list[tuple[int, int]]:
    """Each value whose share of the rows grew at least fourfold, and the row at which it did."""
    counts, arrivals = np.bincount(codes + 1)[1:], []
    for code in np.argsort(-counts)[:MOST_VALUES].tolist():
        if counts[code] < LEAST_ROWS:
            break
        sums = running_sums(np.stack([np.ones(len(codes)), codes != code], axis=1))
        evidence = _split_evidence(sums[-1] - sums, sums[-1])
        start = int(evidence.argmax())
        has_grown = 1 - mean(sums[-1] - sums[start]) >= 4 * (1 - mean(sums[start]))
        # A key that was not recorded before says nothing of what its value was then.
        was_recorded = start >= LEAST_ROWS and (codes[:start] >= 0).mean() >= 0.5
        if evidence[start] >= NEW_VALUE_EVIDENCE and has_grown and was_recorded:
            arrivals.append((code, start))
    return arrivals
