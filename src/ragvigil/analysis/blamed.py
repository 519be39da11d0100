"""The documents that an alert names: culprits that explain most of its rise in flagged answers."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from ragvigil.analysis.documents import rank_documents
from ragvigil.analysis.outcomes import read_outcomes
from ragvigil.analysis.rows import Ints, Rows, between, moment
from ragvigil.analysis.scores import Scores
from ragvigil.store.lookups import is_in

SAMPLE = 1000
MOST_NAMED = 3
LEAST_SHARE = 0.5
LEAST_ASKERS = 3
"""`forget` does not remove document ids from alerts, so one person's document is never named."""


@dataclass(frozen=True, slots=True, kw_only=True)
class BlamedDocument:
    id: str
    traces: int
    flagged: int
    text_changed: bool
    always_with: int = 0
    """How many other documents have the same traces, and are not named."""


def blamed_documents(
    scores: Scores, rows: Rows, before: Ints, during: Ints
) -> list[BlamedDocument]:
    """From the latest traces of each side. It runs no model, so that it costs a run little."""
    if not len(during):
        return []
    chosen = np.concatenate([before[-SAMPLE:], during[-SAMPLE:]])
    ids = rows.labels["trace_id"]
    where = is_in("trace_id", [ids.name(code) or "" for code in ids.codes[chosen]])
    where &= between(rows.time[chosen[0]], rows.time[chosen[-1]] + 1)
    where &= pc.field("retrieved_contexts").is_valid()
    since = moment(rows.time[during[0]])
    scored = [each for each in read_outcomes(scores, where, 1) if each.faithfulness is not None]
    earlier = [each.is_flagged for each in scored if each.time < since]
    later = [each for each in scored if each.time >= since]

    named: list[BlamedDocument] = []
    rest = later
    for found in rank_documents(scored, since).culprits:
        if len(named) == MOST_NAMED:
            break
        askers = {each.asker for each in later if found.id in dict(each.passages)}
        others = [each for each in rest if found.id not in dict(each.passages)]
        # One that is only retrieved beside a named document adds nothing.
        if len(askers) >= LEAST_ASKERS and len(others) < len(rest):
            named.append(
                BlamedDocument(
                    id=found.id,
                    traces=found.traces,
                    flagged=found.flagged,
                    text_changed=bool(found.text_changed),
                    always_with=len(found.always_with),
                )
            )
            rest = others
    if not named or not rest:
        return []
    usual = np.mean(earlier or [False])
    rise, rise_of_rest = (np.mean([o.is_flagged for o in part]) - usual for part in (later, rest))
    return named if rise_of_rest <= (1 - LEAST_SHARE) * rise else []
