"""The documents whose text was replaced: an old text stops being retrieved as a new one begins."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ragvigil.analysis.outcomes import Outcome

_CHANCE = 0.01
"""Two texts that both exist can happen to be retrieved one wholly before the other."""
_OVERLAP = 0.05
"""The share of each text's traces that may fall on the wrong side, as during a rollout."""
_ONE_TEXT_EACH = 0.9

Texts = dict[str, list[Outcome]]


class Replacement(NamedTuple):
    time: datetime
    """When the new text was first retrieved."""
    old_until: datetime
    before: list[Outcome]
    """The traces before that."""


def replacements(outcomes: Sequence[Outcome]) -> dict[str, Replacement]:
    """By document id. One with no id of its own is matched by the questions that retrieve it."""
    by_document: dict[str, Texts] = defaultdict(lambda: defaultdict(list))
    by_question: dict[str | None, list[Outcome]] = defaultdict(list)
    for each in sorted(outcomes, key=lambda each: each.time):
        by_question[each.question].append(each)
        for name, text in each.passages:
            if text:
                by_document[name][text].append(each)

    named = {name: texts for name, texts in by_document.items() if name not in texts}
    repeated = [texts for texts in named.values() if sum(map(len, texts.values())) > 1]
    # An id may name a whole file, of which many passages are retrieved.
    names_a_passage = sum(len(texts) == 1 for texts in repeated) >= _ONE_TEXT_EACH * len(repeated)
    found = {name: _under_one_id(texts, names_a_passage) for name, texts in named.items()}
    for name in by_document.keys() - named.keys():
        found[name] = _for_the_same_questions(by_document[name][name], by_question)
    return {name: replacement for name, replacement in found.items() if replacement}


def _under_one_id(texts: Texts, names_a_passage: bool) -> Replacement | None:
    if len(texts) == 1:
        return None
    busiest = sorted(texts.values(), key=len)[-20:]
    pairs = [(old, new) for old in busiest for new in busiest if _precedes(old, new)]
    if not (names_a_passage and len(texts) == 2):
        tried = len(texts) * (len(texts) - 1)
        pairs = [pair for pair in pairs if tried * _chance_of_order(*pair) < _CHANCE]
    if not pairs:
        return None
    # The latest text, and the one that gave way to it.
    old, new = max(pairs, key=lambda pair: (pair[1][0].time, pair[0][-1].time))
    return _replacement(old, new)


def _for_the_same_questions(
    new: list[Outcome], by_question: dict[str | None, list[Outcome]]
) -> Replacement | None:
    if len(new) < 3:
        return None
    asked = [by_question[question] for question in {each.question for each in new}]
    # Most texts were there from the start, and this spares sorting their questions' traces.
    if all(traces[0].time >= new[0].time for traces in asked):
        return None
    keys = {each.trace_key for each in new}
    old = [each for traces in asked for each in traces if each.trace_key not in keys]
    old.sort(key=lambda each: each.time)
    if _precedes(old, new) and _chance_of_order(old, new) < _CHANCE:
        return _replacement(old, new)
    return None


def _replacement(old: list[Outcome], new: list[Outcome]) -> Replacement:
    before = [each for each in old if each.time < new[0].time]
    return Replacement(new[0].time, before[-1].time, before)


def _precedes(old: list[Outcome], new: list[Outcome]) -> bool:
    last, first = old[-1 - int(_OVERLAP * len(old))], new[int(_OVERLAP * len(new))]
    return last.time < first.time and old[0].time < new[0].time


def _chance_of_order(old: list[Outcome], new: list[Outcome]) -> float:
    return 1 / math.comb(min(len(old), 100) + min(len(new), 100), min(len(new), 100))
