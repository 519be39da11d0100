"""Whether retrieval or generation is the likelier cause of a fall. When in doubt, neither is.

The context metrics also depend on the answer, so a worse model can lower them. The passages
themselves are therefore measured first: their number, length, and match to the question.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ragvigil.analysis.evidence import Floats
from ragvigil.analysis.rows import Ints, Rows, between
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.segments import SegmentRole
from ragvigil.store.lookups import is_in

RETRIEVAL_METRICS = ("context_precision", "context_recall", "context_relevance")
SAMPLE = 300
LEAST_ROWS = 5
ROWS_TO_HOLD = 10
CHANGED_Z = 3.5
HELD_Z = 2.5
LEANING_Z = 1.5
POOR_RETRIEVAL = 0.5

FILLED = "retrievals that found anything fell from {:.0%} to {:.0%}"
OF_PASSAGES = (
    ("passages for each answer went from {:.1f} to {:.1f}", -0.25),
    ("passages went from {:,.0f} to {:,.0f} characters on average", -0.3),
    ("passages hold {1:.0%} of the question's wording, down from {0:.0%}", 0.12),
)

Cause = Literal["retrieval", "generation"]
Passages = tuple[int, float, float]
"""Their number, their mean length, and their match to the question."""
NONE = (None, "")


class Indicator(NamedTuple):
    """One property of the traces, before and during the fall."""

    sentence: str
    """A format string that takes the two means."""
    before: Floats
    during: Floats
    least: float
    """The smallest fall that matters, as a share of the earlier mean. Negative: either way."""
    name: str = ""

    @property
    def has_changed(self) -> bool:
        return self.differs(abs(self.least), CHANGED_Z)

    @property
    def has_held(self) -> bool:
        is_known = min(len(self.before), len(self.during)) >= ROWS_TO_HOLD
        return is_known and not self.differs(abs(self.least) / 2, HELD_Z)

    def describe(self) -> str:
        return self.sentence.format(self.before.mean(), self.during.mean())

    def differs(self, share: float, z: float) -> bool:
        before, during = self.before, self.during
        if min(len(before), len(during)) < LEAST_ROWS:
            return False
        fall = before.mean() - during.mean()
        error = np.sqrt(max(before.var(), during.var()) / len(during) + before.var() / len(before))
        size = abs(fall) if self.least < 0 else fall
        return bool(size > max(share * before.mean(), z * error))


def likelier_cause(
    scores: Scores,
    rows: Rows,
    before: Ints,
    during: Ints,
    quality: Floats,
    metric: str,
    released: Collection[SegmentRole | None],
) -> tuple[Cause | None, str]:
    """The cause and its reason. `released` has the roles of the segments that changed with it."""
    before, during = before[-SAMPLE:], during[-SAMPLE:]
    found, answered = (1 - np.nan_to_num(rows.values[n]) for n in ("empty_retrieval", "refusal"))
    filled = Indicator(FILLED, found[before], found[during], 0.1)
    earlier, later = _passages(scores, rows, before), _passages(scores, rows, during)
    passages = _passage_measures(earlier.values(), later.values())
    for measure in (filled, *passages):
        if measure.has_changed:
            return "retrieval", measure.describe()
    if ("retrieval" in released) != ("generation" in released):
        cause: Cause = "retrieval" if "retrieval" in released else "generation"
        return cause, "that is the part that changed"

    # A fault in a tenth of the retrievals hardly moves their mean, but shows in the bad answers.
    bad = during[quality[during] < np.nanmean(np.append(quality[before], 1))]
    of_bad = _passage_measures(earlier.values(), _of(later, rows, bad))
    for overall, measure in zip(passages, of_bad, strict=True):
        if measure.has_changed:
            is_shared = overall.differs(0, LEANING_Z)
            return ("retrieval", f"in the bad answers, {measure.describe()}") if is_shared else NONE

    context = list(
        _context_measures(rows, *(part[answered[part] > 0] for part in (before, during)))
    )
    if not all(measure.has_held for measure in passages):
        return _by_context_metrics(context, is_unread=not later)
    is_doubtful = metric in RETRIEVAL_METRICS or "retrieval" in released or not filled.has_held
    if is_doubtful or any(measure.has_changed for measure in context):
        return NONE
    if any(measure.differs(abs(measure.least), LEANING_Z) for measure in of_bad):
        return NONE
    if Indicator("", answered[before], answered[during], 0.1).has_changed:
        refused = 1 - answered[during].mean()
        return "generation", f"{refused:.0%} of answers are refusals, with passages as before"
    return "generation", "the passages are as many, as long and as near to the question as before"


def _by_context_metrics(context: Sequence[Indicator], is_unread: bool) -> tuple[Cause | None, str]:
    for measure in context:
        is_poor = len(measure.during) >= LEAST_ROWS and measure.during.mean() < POOR_RETRIEVAL
        if measure.has_changed:
            return "retrieval", measure.describe()
        if is_poor and len(measure.before) < LEAST_ROWS:
            return "retrieval", f"{measure.name} is {measure.during.mean():.2f}"
    if is_unread and context and all(measure.has_held for measure in context):
        return "generation", f"{context[0].name} holds at {context[0].during.mean():.2f}"
    return NONE


def _context_measures(rows: Rows, before: Ints, during: Ints) -> Iterator[Indicator]:
    for metric in (metric for metric in RETRIEVAL_METRICS if metric in rows.values):
        for _, _, scored in rows.streams(metric):
            earlier, later = (
                rows.values[metric][np.intersect1d(scored, r)] for r in (before, during)
            )
            if len(later):
                yield Indicator(
                    metric + " fell from {:.2f} to {:.2f}", earlier, later, 0.12, metric
                )


def _passage_measures(before: Iterable[Passages], during: Iterable[Passages]) -> list[Indicator]:
    earlier, later = (np.array(list(part), float).reshape(-1, 3) for part in (before, during))
    return [
        Indicator(sentence, earlier[:, column], later[:, column], least)
        for column, (sentence, least) in enumerate(OF_PASSAGES)
    ]


def _passages(scores: Scores, rows: Rows, chosen: Ints) -> dict[tuple[str, int], Passages]:
    """By id and time, for each trace that has its text."""
    found = {}
    if len(chosen):
        where = between(rows.time[chosen[0]], rows.time[chosen[-1]] + 1)
        where &= is_in("trace_id", [key[0] for key in _keys(rows, chosen)])
        columns = ["trace_id", "timestamp", "user_input", "retrieved_contexts"]
        for piece in scores.scan(columns, where):
            for name, time, question, contexts in zip(*piece.to_pydict().values(), strict=True):
                if question and contexts:
                    text, count = " ".join(contexts).lower(), len(contexts)
                    found[name, int(time.timestamp())] = (
                        count,
                        len(text) / count,
                        _match(question, text),
                    )
    return found


def _of(passages: dict[tuple[str, int], Passages], rows: Rows, chosen: Ints) -> list[Passages]:
    return [passages[key] for key in _keys(rows, chosen) if key in passages]


def _keys(rows: Rows, chosen: Ints) -> list[tuple[str, int]]:
    ids = rows.labels["trace_id"]
    return [(ids.name(ids.codes[row]) or "", int(rows.time[row])) for row in chosen]


def _match(question: str, text: str) -> float:
    """The share of the question's 4-grams in `text`. It needs no stemmer or word boundaries."""
    words = re.findall(r"\w+", question[:500].lower())
    pieces = [word[n : n + 4] for word in words for n in range(len(word) - 3)]
    return sum(piece in text for piece in pieces) / max(len(pieces), 1)
