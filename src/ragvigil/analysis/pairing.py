"""Two sides' answers, lined up by question, and the measures on which they can be compared."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis.differences import Difference, difference
from ragvigil.analysis.evidence import Floats
from ragvigil.analysis.rows import Ints, Mask
from ragvigil.analysis.sides import Side
from ragvigil.catalogue import Scale
from ragvigil.errors import UsageError
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.settings import Settings

A, B = -1, 1
"""The sign of a difference that favours each side."""
FLAGGED, REFUSALS, UNSCORED = "flagged", "refusals", "unscored"
SHARES = (FLAGGED, REFUSALS, UNSCORED)
_SHARE = Scale(lower_is_better=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Measure:
    """A metric by one variant and judge, or one of the `SHARES`."""

    name: str
    variant: str | None = None
    judge: str | None = None
    scale: Scale
    quality: Floats
    """Of each answer, from 0 (worst) to 1 (best). NaN where it has no score."""
    covers: Mask
    """The answers that were given to this variant and judge, scored or not."""

    def with_gaps_as(self, quality: float) -> "Measure":
        gaps = self.covers & np.isnan(self.quality)
        return replace(self, quality=np.where(gaps, quality, self.quality))


class Pairing:
    """Arrays have an entry for each answer, A's first, or else for each distinct question."""

    def __init__(self, a: Side, b: Side, settings: Settings) -> None:
        self.settings = settings
        named = settings.selected_metrics if settings.metrics else a.metrics
        self.metrics = [metric for metric in named if metric in a.metrics and metric in b.metrics]
        if not self.metrics:
            raise UsageError("The sides have no metric in common. Score both with one `metrics`.")
        self.metrics.sort(key=lambda metric: metric != FLAGGED_METRIC)

        of_a, of_b = _by_the_same_judges(a, b, self.metrics[0])
        self.of_other_judges = {A: len(a.answers) - len(of_a), B: len(b.answers) - len(of_b)}
        shared = [name for name in of_a.column_names if name in of_b.column_names]
        self.answers = pa.concat_tables([of_a.select(shared), of_b.select(shared)])
        self.side = np.repeat([A, B], [len(of_a), len(of_b)])
        self.question = _codes(self.answers["question_key"])
        self._count = int(self.question.max()) + 1
        self.asked = {
            side: np.bincount(self.question[self.side == side], minlength=self._count) > 0
            for side in (A, B)
        }
        self.paired = int((self.asked[A] & self.asked[B]).sum())
        self.is_paired = 2 * self.paired >= min(asked.sum() for asked in self.asked.values())

    @cached_property
    def clusters(self) -> Ints:
        """Each question joins the first session that asked it.

        Joining every session that asked it would let "Hello" chain them all into one cluster.
        """
        session = _codes(self.answers["session_id"])
        clusters: Ints = np.arange(self._count) + session.max() + 1
        np.minimum.at(clusters, self.question[session >= 0], session[session >= 0])
        return clusters

    @cached_property
    def refused(self) -> Mask:
        return np.asarray(self.answers["refusal"].fill_null(False), bool)

    @cached_property
    def unscored(self) -> Mask:
        """The answers that are no refusal, and yet lack the first metric."""
        lacks_score: Mask = np.asarray(self.answers[self.metrics[0]].is_null())
        return lacks_score & ~self.refused

    def measures(self) -> list[Measure]:
        """The share of flagged answers comes first, where there is one."""
        of_metrics = [measure for metric in self.metrics for measure in self._series(metric)]
        flagged = [
            replace(measure, name=FLAGGED, scale=_SHARE, quality=np.floor(measure.quality))
            for measure in of_metrics
            if measure.name == FLAGGED_METRIC
        ]
        all_answers = np.ones(len(self.answers), bool)
        shares = [
            Measure(name=name, scale=_SHARE, quality=np.where(bad, 0.0, 1.0), covers=all_answers)
            for name, bad in ((REFUSALS, self.refused), (UNSCORED, self.unscored))
            if bad.any()
        ]
        return [*flagged, *of_metrics, *shares]

    def by_question(self, measure: Measure, side: int) -> Floats:
        """The mean of a side's answers to each question."""
        rows = (self.side == side) & ~np.isnan(measure.quality)
        totals = np.bincount(self.question[rows], measure.quality[rows], self._count)
        with np.errstate(invalid="ignore"):
            return totals / np.bincount(self.question[rows], minlength=self._count)

    def difference(self, measure: Measure, confidence: float) -> Difference | None:
        a, b = (self.by_question(measure, side) for side in (A, B))
        return difference(a, b, self.clusters, self.is_paired, confidence)

    def leads_despite_gaps(self, side: int, measure: Measure, confidence: float) -> bool:
        """Whether a side still leads when every missing score is taken to be the worst."""
        filled = measure.with_gaps_as(0)
        means = {each: self.by_question(filled, each) for each in (A, B)}
        has_fewer = self.asked[side].sum() < self.asked[-side].sum()
        if has_fewer and 2 * self.paired >= self.asked[-side].sum():
            # Both were asked the same questions, so those that this side lacks went unanswered.
            means[side][~self.asked[side]] = 0
        elif self._scored_share(measure, side) >= self._scored_share(measure, -side):
            return True
        found = difference(means[A], means[B], self.clusters, self.is_paired, confidence)
        return found is not None and found.sign == side

    def leads_apart_from_refusals(self, side: int, measure: Measure, confidence: float) -> bool:
        answered = replace(measure, quality=np.where(self.refused, np.nan, measure.quality))
        found = self.difference(answered, confidence)
        return found is not None and found.sign == side

    def _scored_share(self, measure: Measure, side: int) -> float:
        rows = (self.side == side) & measure.covers
        if self.is_paired:
            rows &= self.asked[-side][self.question]
        return float(np.mean(~np.isnan(measure.quality[rows])))

    def _series(self, metric: str) -> Iterator[Measure]:
        variants, judges = self.answers[f"{metric}_variant"], self.answers[f"{metric}_judge"]
        series = _codes(pc.binary_join_element_wise(variants, judges, " "))
        scale = self.settings.scale(metric)
        quality = scale.quality(self.answers[metric].to_numpy())
        for code in np.unique(series[~np.isnan(quality)]):
            covers = series == code
            first = int(covers.argmax())
            yield Measure(
                name=metric,
                variant=variants[first].as_py(),
                judge=judges[first].as_py(),
                scale=scale,
                quality=np.where(covers, quality, np.nan),
                covers=covers,
            )


def _by_the_same_judges(a: Side, b: Side, metric: str) -> tuple[pa.Table, pa.Table]:
    """Each side without the answers of a judge that the other side never had."""
    column = f"{metric}_judge"
    of_a, of_b = (side.answers[column].unique().drop_null() for side in (a, b))
    kept = [
        side.answers.filter(pc.is_in(side.answers[column], others))
        for side, others in ((a, of_b), (b, of_a))
    ]
    if not kept[0]:
        first, second = (", ".join(judges.to_pylist()) or "no judge" for judges in (of_a, of_b))
        raise UsageError(
            f"A's {metric} is by {first}, and B's by {second}. Both sides need the same judge: "
            "run `ragvigil rescore` on each output, or compare the sources."
        )
    return kept[0], kept[1]


def _codes(column: pa.ChunkedArray) -> Ints:
    """Equal values get equal numbers, from 0. A null gets -1."""
    indices = column.combine_chunks().dictionary_encode().indices
    return np.asarray(indices.fill_null(-1), np.int64)
