"""The chance that a document's answers would be flagged this much if nothing were wrong with it.

Some questions are always harder than others, so one hard question, however often it is asked, says
little of its documents. A document whose text was replaced is also compared with its own past.
"""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from ragvigil.analysis.evidence import Floats, against_sample, dispersion, mean
from ragvigil.analysis.outcomes import Outcome
from ragvigil.analysis.replacements import Replacement
from ragvigil.analysis.rows import Ints

LEAST_RISE = (0.2, 0.1)
"""The smallest rises that count: in the flagged share, and in the share of unsupported claims."""
_FLAGGED, _UNSUPPORTED = range(2)
_OUTLIERS = 0.02


def _terms(traces: Sequence[Outcome]) -> Floats:
    """For each trace, the terms of two sums: of being flagged, and of the unsupported share."""
    unsupported = 1 - np.array([each.faithfulness for each in traces], float)
    values = np.stack([unsupported > 0, unsupported], axis=1)
    return np.stack([np.ones_like(values), values, values**2], axis=2)


def sums_of(traces: Sequence[Outcome]) -> Floats:
    sums: Floats = _terms(traces).sum(axis=0)
    return sums


def against_other_documents(retrieving: Sequence[Sequence[Outcome]]) -> Floats:
    """Each document's p-value and least possible p-value, by flag rate or unsupported share.

    An answer that is repeated word for word may be one slip of the judge, so it counts once
    towards the unsupported share.
    """
    traces = [(row, each) for row, of in enumerate(retrieving) for each in of]
    distinct = list(
        {(row, each.question, each.answer): (row, each) for row, each in traces}.values()
    )
    often, badly = _tail(traces, _FLAGGED), _tail(distinct, _UNSUPPORTED)
    p_values: Floats = np.minimum(2 * np.minimum(often, badly), 1)
    return p_values


def _tail(traces: list[tuple[int, Outcome]], measure: int) -> Floats:
    """For each document, the chance of a mean this high, and that of the highest possible.

    Traces with one question, or with one set of passages, fare alike. Such a cluster counts for
    less than its number, by as much as clusters are seen to differ (Kish's design effect).
    """
    from scipy.special import betainc

    documents = np.array([row for row, _ in traces])
    terms = _terms([each for _, each in traces])[:, measure]
    # Shares vary less than yes-or-no outcomes do, so each counts as more than one observation.
    weight = 1 / np.clip(dispersion(terms.sum(axis=0)), 0.25, 1)
    p_values = np.zeros((2, documents[-1] + 1))
    for keys in ([o.question for _, o in traces], [o.passages for _, o in traces]):
        numbers: dict[tuple[int, object], int] = {}
        pairs = zip(documents.tolist(), keys, strict=True)
        clusters = np.array([numbers.setdefault(pair, len(numbers)) for pair in pairs])
        counts, totals = (weight * np.bincount(clusters, terms[:, part]) for part in (0, 1))
        level, correlation = _usual(counts, totals)
        worth = counts / (1 + (counts - 1).clip(0) * correlation)
        if measure == _UNSUPPORTED:
            # Real shares have a long tail, so one cluster is no rarer than the worst of all.
            worth = np.minimum(worth, np.log(len(counts) + 1) / -np.log(level))
        owners = [row for row, _ in numbers]
        count, total = np.bincount(owners, worth), np.bincount(owners, worth * totals / counts)
        tail = betainc(total.clip(1e-9), count - total + 1, level)
        tail[total / count < level + LEAST_RISE[measure]] = 1
        p_values = np.maximum(p_values, [tail, level**count])
    return p_values


def _usual(counts: Floats, totals: Floats) -> tuple[float, float]:
    """The mean, and the correlation within a cluster.

    The most extreme are left out, or a culprit would widen the spread that it is tested against.
    """
    level = (totals.sum() + 0.5) / (counts.sum() + 1)
    excess = (totals - counts * level) / np.sqrt(counts)
    kept = np.argsort(excess)[: max(int((1 - _OUTLIERS) * len(counts)), 1)]
    n, k = counts[kept], totals[kept]
    centre = (k.sum() + 0.5) / (n.sum() + 1)
    scatter = ((k - n * centre) ** 2 / n).sum() / (centre * (1 - centre))
    scatter *= 1 + 2 * np.sqrt(2 / len(n))  # An upper bound, which matters with few clusters.
    return level, np.clip((scatter - len(n)) / max((n - 1).sum(), 1), 0, 1)


class Traffic:
    """The sums of all traces before and after any time."""

    def __init__(self, scored: Sequence[Outcome]) -> None:
        in_order = sorted(scored, key=lambda each: each.time)
        self._times = np.array([each.time.timestamp() for each in in_order])
        self._running = np.concatenate([np.zeros((1, 2, 3)), _terms(in_order).cumsum(axis=0)])

    def around(self, time: datetime) -> tuple[Floats, Floats]:
        before = self._running[np.searchsorted(self._times, time.timestamp())]
        return before, self._running[-1] - before


def against_its_past(traces: Sequence[Outcome], found: Replacement, traffic: Traffic) -> float:
    """The p-value of a document's new text against its old, less any fall in other traffic."""
    from scipy.special import ndtr

    before, after = sums_of(found.before), sums_of(traces)
    all_before, all_after = traffic.around(found.time)
    shared_rise = (mean((all_after - after).clip(0)) - mean((all_before - before).clip(0))).clip(0)
    expected = (mean(before) + shared_rise).clip(0, 1)
    evidence = against_sample(after, before, expected) * (mean(after) >= expected + LEAST_RISE)
    return min(1.0, 2 * float(ndtr(-np.sqrt(2 * max(evidence.max(), 0)))))


def discoveries(p_values: Floats, least_possible: Floats, rate: float) -> Ints:
    """The positions that Benjamini and Hochberg's procedure keeps.

    A document with too few traces ever to pass is not counted as a test (Tarone's correction).
    """
    ranks = np.arange(1, len(p_values) + 1)
    could_pass = np.searchsorted(np.sort(least_possible), rate / ranks, "right")
    tests = ranks[could_pass <= ranks].min(initial=max(len(ranks), 1))
    tested = np.flatnonzero(least_possible <= rate / tests)
    order = tested[np.argsort(p_values[tested])]
    passes = p_values[order] <= rate * ranks[: len(order)] / tests
    return order[: np.flatnonzero(passes).max(initial=-1) + 1]
