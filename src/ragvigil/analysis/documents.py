"""Ranking the documents behind flagged answers: culprits on strong evidence, and then suspects."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ragvigil.analysis import document_tests
from ragvigil.analysis.outcomes import Outcome
from ragvigil.analysis.replacements import Replacement, replacements
from ragvigil.trace import digest

FALSE_DISCOVERIES = 0.05
"""The expected share of culprits that chance put there."""
UNRELATED_BELOW = 0.15
STRAY_BELOW = 0.05
"""Cosines. Texts on different subjects have about 0, and a retriever's passages seldom under 0.2.
An unrelated document rises in rank. A stray, which is surely unrelated, may also be a culprit."""
HARMLESS_AMONG_STRAYS = 0.2
"""Laxer than `FALSE_DISCOVERIES`, since healthy traffic has few strays or none."""
LEAST_FLAGGED = 3
SUSPECTS = 10
_SAMPLE = 100
_ONSET_SLACK = timedelta(hours=6), timedelta(days=1)
_ONSET_SLACK_IN_TRACES = 50

Retrieving = Mapping[str, Sequence[Outcome]]
"""The traces of each document."""
Compare = Callable[[Retrieving], dict[str, float]]
"""Gives their `similarities`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DocumentSummary:
    id: str
    traces: int
    """Those that retrieved it and have a faithfulness score, since any `text_changed`."""
    flagged: int
    faithfulness: float
    p_value: float
    is_unrelated: bool
    """Its text is known to be about something other than its questions."""
    text_changed: datetime | None
    """When its new text was first retrieved."""
    changed_at_onset: bool
    flagged_share_before: float | None
    """With its old text."""
    always_with: list[str]
    """The documents that have the same traces, so that the scores cannot tell them apart."""
    trace_ids: list[str]
    """The worst first."""
    note: str = field(init=False)
    """What the fields above say besides the counts, in words."""

    def __post_init__(self) -> None:
        sentences = ["Its text is unrelated to its questions."] if self.is_unrelated else []
        if self.text_changed:
            onset = ", at the onset" if self.changed_at_onset else ""
            sentences.append(
                f"Its text changed on {self.text_changed:%Y-%m-%d %H:%M} UTC{onset}; "
                f"{self.flagged_share_before:.0%} were flagged before."
            )
        if others := self.always_with:
            more = f" and {len(others) - 2} more" if others[2:] else ""
            sentences.append(f"Always retrieved with {', '.join(others[:2])}{more}.")
        object.__setattr__(self, "note", " ".join(sentences))


class Ranking(NamedTuple):
    culprits: list[DocumentSummary]
    suspects: list[DocumentSummary]
    """The next in rank, which chance or a hard question can explain."""
    replaced: int
    """How many documents had their text replaced."""


def rank_documents(
    outcomes: Sequence[Outcome],
    since: datetime | None,
    compare: Compare = lambda retrieving: {},
    most_compared: int = 100,
) -> Ranking:
    """Outcomes before `since` serve only as the past."""
    scored = [each for each in outcomes if each.faithfulness is not None]
    retrieving, replaced = _traces_of_documents(scored, since)
    if not retrieving:
        return Ranking([], [], 0)
    p_values, culprits = _tested(retrieving, replaced, scored)
    ranked = [n for n, p in p_values.items() if p < 1 and _flagged(retrieving[n]) >= LEAST_FLAGGED]
    ranked.sort(key=lambda name: (p_values[name], -_flagged(retrieving[name])))
    cosines = compare({name: retrieving[name] for name in ranked[:most_compared]})
    unrelated = {name for name, cosine in cosines.items() if cosine < UNRELATED_BELOW}
    culprits.update(_harmful_strays(cosines, p_values, retrieving, compare))

    # The sort is stable: those with evidence besides the scores lead, each kind by its p-value.
    ranked.sort(
        key=lambda name: (name not in culprits or name not in replaced, name not in unrelated)
    )
    groups = _by_traces(ranked, retrieving)
    times = sorted(each.time for each in scored)

    def summary(name: str, group: list[str]) -> DocumentSummary:
        traces, found = retrieving[name], replaced.get(name)
        return DocumentSummary(
            id=name,
            traces=len(traces),
            flagged=_flagged(traces),
            faithfulness=round(fmean(each.faithfulness or 0 for each in traces), 3),
            p_value=float(f"{p_values[name]:.2g}"),
            is_unrelated=name in unrelated,
            text_changed=found.time if found else None,
            changed_at_onset=bool(found and since and _is_near(found, since, times)),
            flagged_share_before=found and round(fmean(o.is_flagged for o in found.before), 3),
            always_with=[other for other in group if other != name],
            trace_ids=[o.trace_id for o in sorted(traces, key=lambda o: o.faithfulness or 0)],
        )

    listed = [summary(name, group) for group in groups for name in group if name in culprits]
    suspects = [summary(g[0], g) for g in [g for g in groups if culprits.isdisjoint(g)][:SUSPECTS]]
    return Ranking(listed, suspects, len(replaced))


def _traces_of_documents(
    scored: Sequence[Outcome], since: datetime | None
) -> tuple[Retrieving, dict[str, Replacement]]:
    """A document that was replaced has only the traces of its new text."""
    retrieving: dict[str, list[Outcome]] = defaultdict(list)
    for each in scored:
        if since is None or each.time >= since:
            for name in {name for name, _ in each.passages}:
                retrieving[name].append(each)
    replaced = {name: found for name, found in replacements(scored).items() if name in retrieving}
    for name, found in replaced.items():
        retrieving[name] = [each for each in retrieving[name] if each.time >= found.time]
    return {name: retrieving[name] for name in sorted(retrieving) if retrieving[name]}, replaced


def _tested(
    retrieving: Retrieving, replaced: dict[str, Replacement], scored: Sequence[Outcome]
) -> tuple[dict[str, float], set[str]]:
    """Each document's p-value, and the culprits that the scores alone reveal."""
    names, traces = list(retrieving), list(retrieving.values())
    p_values, least_possible = document_tests.against_other_documents(traces)
    counted = np.where(list(map(_has_several_flagged, traces)), p_values, 1)
    is_replaced = np.array([name in replaced for name in names])
    traffic = document_tests.Traffic(scored)
    for row in np.flatnonzero(is_replaced):
        own = document_tests.against_its_past(traces[row], replaced[names[row]], traffic)
        p_values[row] = counted[row] = min(1, 2 * min(counted[row], own))
        least_possible[row] = 0

    # Correct for the few replaced documents separately, or the many others would hide them.
    rate = FALSE_DISCOVERIES / 2
    culprits = {
        names[row]
        for family in (np.flatnonzero(is_replaced), np.flatnonzero(~is_replaced))
        for row in family[document_tests.discoveries(counted[family], least_possible[family], rate)]
    }
    return dict(zip(names, p_values.tolist(), strict=True)), culprits


def _harmful_strays(
    cosines: dict[str, float], p_values: dict[str, float], retrieving: Retrieving, compare: Compare
) -> list[str]:
    """Benjamini and Hochberg's procedure over all strays, counted with the help of a sample."""
    strays = sorted((n for n in cosines if cosines[n] < STRAY_BELOW), key=p_values.__getitem__)
    if not (harmful := [name for name in strays if _has_several_flagged(retrieving[name])]):
        return []
    others = [n for n, of in retrieving.items() if n not in cosines and len(of) >= LEAST_FLAGGED]
    sample = compare({name: retrieving[name] for name in sorted(others, key=digest)[:_SAMPLE]})
    share = fmean([cosine < STRAY_BELOW for cosine in sample.values()] or [0])
    tests = len(strays) + share * len(others)
    while harmful and p_values[harmful[-1]] * tests > HARMLESS_AMONG_STRAYS * len(harmful):
        harmful.pop()
    return harmful


def _flagged(traces: Sequence[Outcome]) -> int:
    return sum(each.is_flagged for each in traces)


def _has_several_flagged(traces: Sequence[Outcome]) -> bool:
    """An answer that is repeated word for word may be one slip of the judge."""
    return len({(o.question, o.answer) for o in traces if o.is_flagged}) >= LEAST_FLAGGED


def _by_traces(names: list[str], retrieving: Retrieving) -> list[list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[frozenset(each.trace_key for each in retrieving[name])].append(name)
    return list(groups.values())


def _is_near(change: Replacement, onset: datetime, times: list[datetime]) -> bool:
    """An onset is an estimate, which light traffic makes less exact."""
    later = times[min(bisect(times, onset) + _ONSET_SLACK_IN_TRACES, len(times) - 1)]
    slack = min(max(later - onset, _ONSET_SLACK[0]), _ONSET_SLACK[1])
    return change.old_until - slack <= onset <= change.time + slack
