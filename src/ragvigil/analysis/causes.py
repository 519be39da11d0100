"""Whether retrieval or generation is the likelier cause of a fall. When in doubt, neither is.

The context metrics also depend on the answer, so a worse model can lower them. The passages
themselves are therefore measured first: their number, length, and match to the question.
"""

import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np

from ragvigil.analysis.evidence import Floats
from ragvigil.analysis.rows import Ints, Mask, Rows, between
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.segments import Role
from ragvigil.store.lookups import is_in

RETRIEVAL_METRICS = ("context_precision", "context_recall", "context_relevance")
SAMPLE = 300
LEAST_ROWS = 5
ROWS_TO_HOLD = 10
CHANGED_Z = 3.5
HELD_Z = 2.5
POOR_RETRIEVAL = 0.5

Cause = Literal["retrieval", "generation"]


class Measure(NamedTuple):
    """One property of the traces, before and during the fall."""

    sentence: str
    """With a place for each of the two means."""
    before: Floats
    during: Floats
    least: float
    """The smallest fall that matters, as a share of the earlier mean. Negative: either way."""

    @property
    def has_changed(self) -> bool:
        return self._differs(abs(self.least), CHANGED_Z)

    @property
    def has_held(self) -> bool:
        is_known = min(len(self.before), len(self.during)) >= ROWS_TO_HOLD
        return is_known and not self._differs(abs(self.least) / 2, HELD_Z)

    def describe(self) -> str:
        return self.sentence.format(self.before.mean(), self.during.mean())

    def _differs(self, share: float, z: float) -> bool:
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
    in_scope: Mask,
    since: int,
    metric: str,
    released: Collection[Role | None],
) -> tuple[Cause | None, str]:
    """The cause and its reason. `released` has the roles of the segments that changed with it."""
    before = np.flatnonzero(in_scope & (rows.time < since))[-SAMPLE:]
    during = np.flatnonzero(in_scope & (rows.time >= since))[-SAMPLE:]
    found, answered = (1 - np.nan_to_num(rows.values[n]) for n in ("empty_retrieval", "refusal"))
    filled = Measure(
        "retrievals that found anything fell from {:.0%} to {:.0%}",
        found[before],
        found[during],
        0.1,
    )
    passages = list(_passage_measures(scores, rows, before, during))
    for measure in (filled, *passages):
        if measure.has_changed:
            return "retrieval", measure.describe()
    if ("retrieval" in released) != ("generation" in released):
        cause: Cause = "retrieval" if "retrieval" in released else "generation"
        return cause, "that is the part that changed"

    answers = Measure("", answered[before], answered[during], 0.1)
    context = list(
        _context_measures(rows, before[answered[before] > 0], during[answered[during] > 0])
    )
    if all(measure.has_held for measure in passages):
        if metric in RETRIEVAL_METRICS or "retrieval" in released or not filled.has_held:
            return None, ""
        if any(measure.has_changed for measure in context):
            return None, ""
        if answers.has_changed:
            share = 1 - answers.during.mean()
            return "generation", f"{share:.0%} of answers are refusals, with passages as before"
        return (
            "generation",
            "the passages are as many, as long and as near to the question as before",
        )

    # Without the text, or without a past, only the context metrics can tell.
    for measure in context:
        is_poor = len(measure.during) >= LEAST_ROWS and measure.during.mean() < POOR_RETRIEVAL
        if measure.has_changed:
            return "retrieval", measure.describe()
        if is_poor and len(measure.before) < LEAST_ROWS:
            return "retrieval", f"{measure.sentence.split()[0]} is {measure.during.mean():.2f}"
    is_unread = not len(passages[0].during)
    if is_unread and context and all(measure.has_held for measure in context):
        return (
            "generation",
            f"{context[0].sentence.split()[0]} holds at {context[0].during.mean():.2f}",
        )
    return None, ""


def _context_measures(rows: Rows, before: Ints, during: Ints) -> Iterator[Measure]:
    for metric in (metric for metric in RETRIEVAL_METRICS if metric in rows.values):
        for _, _, scored in rows.streams(metric):
            earlier, later = (
                rows.values[metric][np.intersect1d(scored, r)] for r in (before, during)
            )
            if len(later):
                yield Measure(metric + " fell from {:.2f} to {:.2f}", earlier, later, 0.12)


def _passage_measures(scores: Scores, rows: Rows, before: Ints, during: Ints) -> Iterator[Measure]:
    earlier, later = (_passages(scores, rows, chosen) for chosen in (before, during))
    sentences = (
        ("passages for each answer went from {:.1f} to {:.1f}", -0.25),
        ("passages went from {:,.0f} to {:,.0f} characters on average", -0.3),
        ("passages hold {1:.0%} of the question's wording, down from {0:.0%}", 0.12),
    )
    for column, (sentence, least) in enumerate(sentences):
        yield Measure(sentence, earlier[:, column], later[:, column], least)


def _passages(scores: Scores, rows: Rows, chosen: Ints) -> Floats:
    """For each trace that has its text: the number of passages, their length, and their match."""
    found = []
    if len(chosen):
        ids = rows.labels["trace_id"]
        where = between(rows.time[chosen[0]], rows.time[chosen[-1]] + 1)
        where &= is_in("trace_id", [ids.names[code] for code in ids.codes[chosen] if code >= 0])
        for piece in scores.scan(["user_input", "retrieved_contexts"], where):
            for question, contexts in zip(*piece.to_pydict().values(), strict=True):
                if question and contexts:
                    text = " ".join(contexts).lower()
                    found.append((len(contexts), len(text) / len(contexts), _match(question, text)))
    return np.array(found, float).reshape(-1, 3)


def _match(question: str, text: str) -> float:
    """By pieces of words, which needs no stemmer and no spaces between words."""
    words = re.findall(r"\w+", question[:500].lower())
    pieces = [word[n : n + 4] for word in words for n in range(len(word) - 3)]
    return sum(piece in text for piece in pieces) / max(len(pieces), 1)
