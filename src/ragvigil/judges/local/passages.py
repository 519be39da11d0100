"""Finds, with no model, the few sentences of the contexts that bear on a statement."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ragvigil.judges.local.records import as_prose
from ragvigil.judges.local.sentences import split_sentences
from ragvigil.judges.local.words import FUNCTION_TERMS, content_terms, is_number, terms

_CANDIDATES = 24
_REPEAT_WEIGHT = 0.25
_HINT_WEIGHT = 0.3
_PAIR_WEIGHT = 0.4
_NUMBER_WEIGHT = 1.3
_LEANS_BACK = re.compile(r"(?:It|Its|They|Their|He|She|His|Her|This|These|That|Those|Yes|No|A:)\b")


@dataclass(frozen=True, slots=True)
class Passage:
    position: int
    context: int
    text: str
    terms: tuple[str, ...]
    length: int
    """In words."""


class Contexts:
    """The retrieved contexts of one trace, as sentences indexed by their terms."""

    def __init__(self, contexts: Sequence[str]) -> None:
        self.passages: list[Passage] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        for index, context in enumerate(contexts):
            prose = as_prose(context)
            for start, end in split_sentences(prose):
                self._add(index, prose[start:end])

    def _add(self, context: int, text: str) -> None:
        found = tuple(terms(text))
        if not found:
            return
        position = len(self.passages)
        self.passages.append(Passage(position, context, text, found, len(text.split())))
        for term in set(found):
            self._holders[term].append(position)

    def __contains__(self, term: str) -> bool:
        return term in self._holders

    def rarity(self, term: str) -> float:
        rarity = math.log(1 + (len(self.passages) + 1) / (len(self._holders.get(term, ())) + 0.5))
        return rarity * _NUMBER_WEIGHT if is_number(term) else rarity

    def ranked(self, text: str, hint: str = "") -> list[tuple[Passage, float]]:
        """The passages that share most with the text, best first. `hint` counts for less."""
        weights = dict.fromkeys(content_terms(hint), _HINT_WEIGHT)
        weights |= dict.fromkeys(content_terms(text), 1.0)
        scores: dict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            worth = weight * self.rarity(term)
            for position in self._holders.get(term, ()):
                scores[position] += worth
        pairs = set(pairwise(terms(text)))
        best = sorted(scores, key=lambda position: (-scores[position], position))[:_CANDIDATES]
        found = []
        for position in best:
            passage = self.passages[position]
            shared_pairs = len(pairs.intersection(pairwise(passage.terms)))
            found.append((passage, scores[position] + _PAIR_WEIGHT * shared_pairs))
        return sorted(found, key=lambda scored: -scored[1] + 0.01 * scored[0].length)

    def evidence(self, text: str, hint: str = "") -> list[Passage]:
        """Passages that together cover the text's terms, the most telling first."""
        ranked = self.ranked(text, hint) or [(each, 0.0) for each in self.passages[:_CANDIDATES]]
        if not ranked:
            return []
        missing = set(content_terms(text))
        room = _premise_words(text)
        chosen: list[Passage] = []
        while ranked:
            passage, _ = max(ranked, key=lambda scored: self._gain(scored, missing, chosen))
            if chosen and missing.isdisjoint(passage.terms):
                break
            chosen.append(passage)
            missing.difference_update(passage.terms)
            ranked = [each for each in ranked if _fits(each[0], chosen, room)]
        _extend(chosen, self._antecedents(chosen[0]), room)
        if missing or len(text.split()) < 3:
            # What is still missing may be said in other words, most likely close by.
            runners_up = [passage for passage, _ in ranked[:2]]
            after, before = self._beside(chosen[0], +1), self._beside(chosen[0], -1)
            _extend(chosen, after + runners_up + before, room)
        return chosen

    def _gain(
        self, scored: tuple[Passage, float], missing: set[str], chosen: list[Passage]
    ) -> float:
        passage, score = scored
        if not chosen:
            return score - 0.01 * passage.length
        new = sum(self.rarity(term) for term in sorted(missing.intersection(passage.terms)))
        is_adjacent = any(abs(passage.position - each.position) == 1 for each in chosen)
        return new and new + _REPEAT_WEIGHT * score + 0.5 * is_adjacent

    def _antecedents(self, passage: Passage) -> list[Passage]:
        is_fragment = sum(term not in FUNCTION_TERMS for term in passage.terms) < 3
        return self._beside(passage, -1) if is_fragment or _LEANS_BACK.match(passage.text) else []

    def _beside(self, passage: Passage, step: int) -> list[Passage]:
        position = passage.position + step
        near = self.passages[position : position + 1] if position >= 0 else []
        return [each for each in near if each.context == passage.context]


def _premise_words(statement: str) -> int:
    """How much evidence the model reads: a longer statement draws on more sentences."""
    return min(42 + 5 * len(statement.split()) // 4, 100)


def _fits(passage: Passage, chosen: list[Passage], room: int) -> bool:
    return passage not in chosen and passage.length + sum(each.length for each in chosen) <= room


def _extend(chosen: list[Passage], candidates: Iterable[Passage], room: int) -> None:
    for passage in candidates:
        if _fits(passage, chosen, room):
            chosen.append(passage)


def nearest_passages(
    claims: Sequence[str], contexts: Sequence[str]
) -> list[tuple[int, str] | None]:
    """For each claim, the context and sentence that share most with it; None if none shares any."""
    index = Contexts(contexts)
    rankings = (index.ranked(claim) for claim in claims)
    return [(ranked[0][0].context, ranked[0][0].text) if ranked else None for ranked in rankings]
