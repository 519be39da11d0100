"""Set one judge's flags against the labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ragvigil.calibration import agreement as statistics
from ragvigil.calibration.agreement import Agreement, Flags, agreement
from ragvigil.calibration.labels import Labelled
from ragvigil.errors import RunError
from ragvigil.judgement import Judgement, Usage
from ragvigil.settings.judge import LOCAL, ScoringSettings

_STEPS = np.arange(1, 101) / 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Threshold:
    setting: str
    value: float
    held_out: Agreement
    """How thresholds chosen this way did on rows that they were not chosen on."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Disagreement:
    trace_id: str
    faithful: bool
    score: float | None
    user_input: str
    response: str
    unsupported_claims: list[dict[str, Any]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Calibration:
    judge: str
    rows: int
    unfaithful: int
    flagged: int
    not_judged: dict[str, int]
    agreement: Agreement
    threshold: Threshold | None
    disagreements: list[Disagreement]
    """Missed answers and false alarms, those of which the judge is surest first."""
    usage: Usage


@dataclass(frozen=True, slots=True)
class Scored:
    """The faithfulness of each labelled row, by one judge."""

    settings: ScoringSettings
    judgements: list[Judgement]
    usage: Usage


def calibration_of(rows: Sequence[Labelled], scored: Scored) -> Calibration:
    pairs = [(row, j) for row, j in zip(rows, scored.judgements, strict=True) if _is_judged(j)]
    not_judged = Counter(j.reason or "" for j in scored.judgements if not _is_judged(j))
    if not pairs:
        reason = not_judged.most_common(1)[0][0]
        raise RunError(f"The judge scored none of the rows. {reason} Try another judge.model.")
    judged, judgements = zip(*pairs, strict=True)
    unfaithful, flagged = _unfaithful(judged), _flagged(judgements)
    wrong = [pair for pair, differs in zip(pairs, unfaithful != flagged, strict=True) if differs]
    wrong.sort(key=lambda pair: -abs(_least_support(pair[1]) - pair[0].faithful))
    return Calibration(
        judge=judgements[0].judge,
        rows=len(judged),
        unfaithful=int(unfaithful.sum()),
        flagged=int(flagged.sum()),
        not_judged=dict(not_judged),
        agreement=agreement(unfaithful, flagged, [row.group for row in judged]),
        threshold=_threshold(judged, judgements, scored.settings),
        disagreements=[_disagreement(*pair) for pair in wrong],
        usage=scored.usage,
    )


def difference(rows: Sequence[Labelled], baseline: Scored, other: Scored) -> Agreement | None:
    """By how much `other` agrees better than `baseline`, on the rows that both judged."""
    triples = zip(rows, baseline.judgements, other.judgements, strict=True)
    shared = [triple for triple in triples if _is_judged(triple[1]) and _is_judged(triple[2])]
    if not shared:
        return None
    judged, first, second = zip(*shared, strict=True)
    groups = [row.group for row in judged]
    return agreement(_unfaithful(judged), _flagged(second), groups, baseline=_flagged(first))


def _threshold(
    rows: Sequence[Labelled], judgements: Sequence[Judgement], settings: ScoringSettings
) -> Threshold | None:
    unfaithful, groups = _unfaithful(rows), [row.group for row in rows]
    if min(unfaithful.sum(), (~unfaithful).sum(), len(set(groups))) < statistics.FEWEST_OF_A_CLASS:
        return None
    if settings.judge.model_for("faithfulness") == LOCAL:
        setting, candidates = "judge.claim_threshold", _STEPS[:-1]
        values = np.array([_least_support(judgement) for judgement in judgements])
    else:
        has_own = "faithfulness" in settings.thresholds
        setting, candidates = "thresholds.faithfulness" if has_own else "score_threshold", _STEPS
        values = np.array([1.0 if j.score is None else j.score for j in judgements])
    held_out = statistics.held_out_flags(unfaithful, values, candidates, groups)
    return Threshold(
        setting=setting,
        value=statistics.best_threshold(unfaithful, values, candidates),
        held_out=agreement(unfaithful, held_out, groups),
    )


def _is_judged(judgement: Judgement) -> bool:
    """An answer with no claims counts as judged, and as not flagged."""
    return judgement.status == "scored" or not judgement.applies


def _unfaithful(rows: Sequence[Labelled]) -> Flags:
    return np.array([not row.faithful for row in rows])


def _flagged(judgements: Sequence[Judgement]) -> Flags:
    return np.array([j.score is not None and j.score < 1 for j in judgements])


def _claims(judgement: Judgement) -> list[dict[str, Any]]:
    return judgement.evidence["claims"] if judgement.evidence else []


def _least_support(judgement: Judgement) -> float:
    """The judge's confidence in the weakest claim; the score, from a judge that gives none."""
    supports = [claim["support"] for claim in _claims(judgement)]
    if None in supports:
        return judgement.score or 0.0
    return float(min(supports, default=1.0))


def _disagreement(row: Labelled, judgement: Judgement) -> Disagreement:
    return Disagreement(
        trace_id=row.trace.trace_id,
        faithful=row.faithful,
        score=judgement.score,
        user_input=row.trace.user_input,
        response=row.trace.response,
        unsupported_claims=[claim for claim in _claims(judgement) if not claim["supported"]],
    )
