"""The share of answers that are really unfaithful, from people's labels on a stratified sample.

The judge only sorts the answers into strata, so its mistakes widen the interval and add no bias.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import orjson

from ragvigil.judgement import DECIMALS
from ragvigil.statistics import Z_95, percent
from ragvigil.store.rows import Row
from ragvigil.store.tables import Tables

FEWEST_LABELS = 20
FEWEST_IN_A_STRATUM = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class TrueRate:
    """It holds for the answers that `judge` scored in the period, and for no others."""

    share: float
    interval: tuple[float, float]
    labels: int
    answers: int
    flagged_share: float
    judge: str
    since: datetime
    until: datetime
    segments: dict[str, str]

    def describe(self) -> str:
        return f"Unfaithful by people's labels: {percent(self.share)} ({self.basis()})"

    def basis(self) -> str:
        low, high = map(percent, self.interval)
        days = " to ".join(dict.fromkeys(f"{time:%Y-%m-%d}" for time in (self.since, self.until)))
        where = "".join(f", {name} = {value}" for name, value in self.segments.items())
        return (
            f"95% interval {low} to {high}; {self.labels:,} labels on {self.answers:,} answers of "
            f"{days}{where}, of which {self.judge} flagged {percent(self.flagged_share)}"
        )


def latest_true_rate(tables: Tables) -> TrueRate | None:
    """Of all traffic, for the latest period that has enough labels."""
    rates = [rate for rate in true_rates(stored_labels(tables)) if not rate.segments]
    return max(rates, key=lambda rate: (rate.until, rate.labels), default=None)


def stored_labels(tables: Tables) -> list[Row]:
    """Oldest first."""
    return list(tables.read("labels").sort_by("batch").to_pylist())


def true_rates(labels: Iterable[Row]) -> list[TrueRate]:
    """One for each sample that has enough labels. A trace's last label counts."""
    samples: dict[str, dict[str, Row]] = {}
    for row in labels:
        samples.setdefault(row["sample"], {})[row["trace_key"]] = row
    return [rate for rows in samples.values() if (rate := _true_rate(list(rows.values())))]


def stratified_share(
    sizes: Sequence[int], labelled: Sequence[int], unfaithful: Sequence[int]
) -> tuple[float, float, float]:
    """The share, and the ends of its 95% interval. Each argument has a count for each stratum.

    The interval is Wilson's, for as many plain random labels as would be equally precise.
    """
    counts = np.array([sizes, labelled, unfaithful], float)
    size, seen, bad = counts[:, counts[0] > 0]
    weights = size / size.sum()
    share = float(weights @ (bad / seen))
    # Half a label of each kind, so that a stratum whose labels all agree is not taken as certain.
    smoothed = (bad + 0.5) / (seen + 1)
    spread = smoothed * (1 - smoothed) / np.maximum(seen - 1, 1)
    variance = weights**2 @ (spread * (1 - seen / size))
    overall = weights @ smoothed
    pull = Z_95**2 * variance / (overall * (1 - overall))
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return share, max(float(centre - reach), 0.0), min(float(centre + reach), 1.0)


def _true_rate(rows: list[Row]) -> TrueRate | None:
    sample, strata = rows[0], [row["stratum"] for row in rows]
    sizes = sample["stratum_sizes"]
    labelled = np.bincount(strata, minlength=len(sizes))
    if len(rows) < FEWEST_LABELS or any(labelled < np.minimum(sizes, FEWEST_IN_A_STRATUM)):
        return None
    unfaithful = np.bincount(strata, [not row["faithful"] for row in rows], len(sizes))
    found = stratified_share(sizes, labelled.tolist(), unfaithful.tolist())
    share, low, high = (round(value, DECIMALS) for value in found)
    return TrueRate(
        share=share,
        interval=(low, high),
        labels=len(rows),
        answers=sum(sizes),
        flagged_share=round(1 - sizes[0] / sum(sizes), DECIMALS),
        judge=sample["judge"],
        since=sample["since"],
        until=sample["until"],
        segments=orjson.loads(sample["segments"] or "{}"),
    )
