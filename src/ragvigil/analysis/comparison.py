"""Is B better than A? One verdict over all metrics, and what it rests on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ragvigil.analysis.differences import Difference
from ragvigil.analysis.pairing import FLAGGED, REFUSALS, UNSCORED, A, B, Measure, Pairing
from ragvigil.analysis.sides import Side
from ragvigil.analysis.worse_questions import WorseQuestion, worse_questions
from ragvigil.errors import UsageError
from ragvigil.judgement import DECIMALS
from ragvigil.settings import Settings

Verdict = Literal["better", "worse", "unclear"]

WRONG_VERDICTS = 0.05
"""How often two sides that are alike may get a verdict other than `unclear`."""
SMALL = 0.05
"""A difference, as a share of the scale, below which no further questions are asked for."""
_FEW_CLUSTERS = 10
_VERDICTS: dict[int, Verdict] = {B: "better", A: "worse", 0: "unclear"}
_LETTERS = {A: "A", B: "B"}


@dataclass(frozen=True, slots=True, kw_only=True)
class SideSummary:
    name: str
    answers: int
    questions: int
    judged: int
    """The answers that were scored, or found to be refusals."""
    missing: int
    """The answers that it should also have had: bad records, or questions that B left out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricDifference:
    """On the metric's own scale. The intervals of all metrics hold together, 95 times in 100."""

    metric: str
    variant: str | None
    judge: str | None
    a: float
    b: float
    difference: float
    interval: tuple[float, float]
    lower_is_better: bool
    questions: int
    verdict: Verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class Doubt:
    """What an unclear verdict leaves open, on the metric that is nearest to showing a change."""

    metric: str
    could_be_worse_by: float
    could_be_better_by: float
    difference_to_settle: float
    more_questions: int
    """How many more each side needs, to detect that difference with 80% power."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparisonResult:
    verdict: Verdict
    a: SideSummary
    b: SideSummary
    paired: int
    """The questions that both sides have."""
    test: Literal["paired", "unpaired"]
    metrics: list[MetricDifference]
    doubt: Doubt | None
    got_worse: int
    worse_questions: list[WorseQuestion]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class _Tested:
    measure: Measure
    found: Difference
    winner: int
    """The side that leads, unless it owes that to missing scores; else 0."""


def compare_sides(a: Side, b: Side, settings: Settings, most_questions: int) -> ComparisonResult:
    pairing = Pairing(a, b, settings)
    measures = pairing.measures()
    # Bonferroni's correction, so that a metric counts just when its interval leaves out zero.
    confidence = 1 - WRONG_VERDICTS / max(sum(m.name != UNSCORED for m in measures), 1)
    tests = [test for measure in measures if (test := _tested(pairing, measure, confidence))]
    if all(test.measure.name == UNSCORED for test in tests):
        raise UsageError(
            "No metric has scores on both sides. `ragvigil inspect` shows why traces get none."
        )
    winner = _winner(pairing, tests)
    got_worse, questions = worse_questions(pairing, measures, a, b, most_questions)
    return ComparisonResult(
        verdict=_VERDICTS[winner],
        a=_summary(pairing, a, A, a.rejected),
        b=_summary(pairing, b, B, max(b.rejected, _unanswered(pairing, a, b))),
        paired=pairing.paired,
        test="paired" if pairing.is_paired else "unpaired",
        metrics=[_on_its_scale(test) for test in tests],
        doubt=None if winner else _doubt(tests),
        got_worse=got_worse,
        worse_questions=questions,
        notes=[*_caveats(pairing, measures, tests, winner), *_left_out(pairing, {A: a, B: b})],
    )


def _tested(pairing: Pairing, measure: Measure, confidence: float) -> _Tested | None:
    found = pairing.difference(measure, confidence)
    if found is None:
        return None
    # More scores do not make a side's answers better, though fewer count against it.
    may_win = found.sign and measure.name != UNSCORED
    # This second test can only remove verdicts, so it needs no correction of its own.
    wins = may_win and pairing.leads_despite_gaps(found.sign, measure, 1 - WRONG_VERDICTS)
    return _Tested(measure, found, found.sign if wins else 0)


def _winner(pairing: Pairing, tests: list[_Tested]) -> int:
    """The side whose greatest gain is clearly greater than any of its losses."""
    if not any(test.winner for test in tests):
        return 0
    flagged = [test for test in tests if test.measure.name == FLAGGED]
    # Also count unscored answers as unflagged, so that inventing where the other refuses is a loss.
    filled = (pairing.difference(t.measure.with_gaps_as(1), t.found.confidence) for t in flagged)
    among_all = list(filter(None, filled))
    differences = [*(test.found for test in tests), *among_all]
    for side in (A, B):
        loss = max((-side * found.value for found in differences if found.sign == -side), default=0)
        possible_loss = max([loss, *(found.bounds_for(-side)[1] for found in among_all)])
        for test in (test for test in tests if test.winner == side):
            # A refusal may be right, so answering instead must outweigh even a possible loss.
            is_own = pairing.leads_apart_from_refusals(side, test.measure, test.found.confidence)
            if test.found.bounds_for(side)[0] > (loss if is_own else possible_loss):
                return side
    return A if any(test.winner == A for test in flagged) else 0


def _on_its_scale(test: _Tested) -> MetricDifference:
    measure, found, scale = test.measure, test.found, test.measure.scale
    low, high = sorted(_in_units(end, measure) for end in (found.low, found.high))
    return MetricDifference(
        metric=measure.name,
        variant=measure.variant,
        judge=measure.judge,
        a=round(scale.score_at(found.a), DECIMALS),
        b=round(scale.score_at(found.b), DECIMALS),
        difference=_in_units(found.value, measure),
        interval=(low, high),
        lower_is_better=scale.lower_is_better,
        questions=found.questions,
        verdict=_VERDICTS[found.sign if measure.name == UNSCORED else test.winner],
    )


def _in_units(change: float, measure: Measure) -> float:
    return round(measure.scale.score_at(change) - measure.scale.score_at(0.0), DECIMALS) + 0.0


def _doubt(tests: list[_Tested]) -> Doubt | None:
    open_still = [t for t in tests if not t.found.sign and t.measure.name != UNSCORED]
    if not open_still:
        return None
    sizeable = [test for test in open_still if abs(test.found.value) >= SMALL]
    test = max(sizeable, key=lambda t: abs(t.found.value) / t.found.reach, default=open_still[0])
    found, size = test.found, max(abs(test.found.value), SMALL)
    return Doubt(
        metric=test.measure.name,
        could_be_worse_by=abs(_in_units(found.low, test.measure)),
        could_be_better_by=abs(_in_units(found.high, test.measure)),
        difference_to_settle=abs(_in_units(size, test.measure)),
        more_questions=max(found.questions_to_see(size) - found.questions, 0),
    )


def _unanswered(pairing: Pairing, a: Side, b: Side) -> int:
    """The answers that B lacks, if both sides were asked the same questions."""
    of_a, of_b = (int(pairing.asked[side].sum()) for side in (A, B))
    # An output may hold all of production, of which B was asked only a few questions.
    is_one_set = 2 * pairing.paired >= of_a or not (a.is_stored or b.is_stored)
    if not (pairing.is_paired and is_one_set):
        return 0
    return round(max(of_a - of_b, 0) * int((pairing.side == B).sum()) / of_b)


def _summary(pairing: Pairing, side: Side, sign: int, missing: int) -> SideSummary:
    of_side = pairing.side == sign
    return SideSummary(
        name=side.name,
        answers=int(of_side.sum()),
        questions=int(pairing.asked[sign].sum()),
        judged=int((of_side & ~pairing.unscored).sum()),
        missing=missing,
    )


def _caveats(
    pairing: Pairing, measures: list[Measure], tests: list[_Tested], winner: int
) -> Iterator[str]:
    for test in tests:
        if test.found.sign and not test.winner and test.measure.name not in (REFUSALS, UNSCORED):
            yield (
                f"{_LETTERS[test.found.sign]}'s lead on {test.measure.name} does not count: it may "
                "come from the questions that it refused, left out or got no score for."
            )
    if not winner and any(test.winner for test in tests):
        yield (
            "Neither side's gains clearly outweigh its losses. Refusing less is a gain only beyond "
            "the flagged answers that it may bring."
        )
    compared = {test.measure.name for test in tests} | {FLAGGED}
    if uncompared := {measure.name for measure in measures} - compared:
        names = ", ".join(sorted(uncompared))
        yield f"Not compared, for want of scores by one variant and judge on both sides: {names}."
    clusters = min(len(np.unique(pairing.clusters[asked])) for asked in pairing.asked.values())
    if clusters < _FEW_CLUSTERS and not winner:
        yield f"A session or a repeated question counts once, and a side has only {clusters}."


def _left_out(pairing: Pairing, sides: dict[int, Side]) -> Iterator[str]:
    for sign, letter in _LETTERS.items():
        alone = int(pairing.asked[sign].sum()) - pairing.paired if pairing.is_paired else 0
        counts = {
            "questions that the other side lacks": alone,
            "answers by a judge that the other side lacks": pairing.of_other_judges[sign],
            "bad records, which `ragvigil inspect` lists": sides[sign].rejected,
        }
        yield from (f"Left out of {letter}, {what}: {n:,}." for what, n in counts.items() if n)
