"""Finds the few sentences of the contexts that bear on a statement or a question."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from ragvigil.judges.local.records import as_prose
from ragvigil.judges.local.sentences import split_sentences
from ragvigil.judges.local.words import content_terms, is_number, terms, word_count

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Embed = Callable[[Sequence[str]], "NDArray[np.float32]"]

_CANDIDATES = 24
_MOST_HOLDERS = 200
"""A term in more sentences than this tells little, and following it would cost quadratic time."""
_MOST_EMBEDDED = 400
_REPEAT_WEIGHT = 0.25
_HINT_WEIGHT = 0.3
_PAIR_WEIGHT = 0.4
_NUMBER_WEIGHT = 1.3
_MEANING_WEIGHT = 14
_TITLE_WORDS = 10
_FRAGMENT_TERMS = 4
_REFERRING = frozenset(terms("it its they their he she his her this these that those yes no"))


@dataclass(frozen=True, slots=True)
class Passage:
    position: int
    context: int
    text: str
    terms: tuple[str, ...]
    length: int
    """In words."""


class Contexts:
    """The retrieved contexts of one trace, as sentences indexed by their terms.

    With `embed`, sentences are also found by their meaning, and so across languages.
    """

    def __init__(self, contexts: Sequence[str], embed: Embed | None = None) -> None:
        self.passages: list[Passage] = []
        self._embed = embed
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._openings: dict[int, Passage] = {}
        for index, context in enumerate(contexts):
            prose = as_prose(context)
            for start, end in split_sentences(prose):
                self._add(index, prose[start:end])

    def _add(self, context: int, text: str) -> None:
        found = tuple(terms(text))
        if not found:
            return
        passage = Passage(len(self.passages), context, text, found, word_count(text))
        self.passages.append(passage)
        self._openings.setdefault(context, passage)
        for term in set(found):
            self._holders[term].append(passage.position)

    def __contains__(self, term: str) -> bool:
        return term in self._holders

    def rarity(self, term: str) -> float:
        rarity = math.log(1 + (len(self.passages) + 1) / (len(self._holders.get(term, ())) + 0.5))
        return rarity * _NUMBER_WEIGHT if is_number(term) else rarity

    def ranked(self, text: str, hint: str = "") -> list[tuple[Passage, float]]:
        """The passages that share most with the text, best first. `hint` counts for less."""
        weights = dict.fromkeys(content_terms(hint), _HINT_WEIGHT)
        weights |= dict.fromkeys(content_terms(text), 1.0)
        scores = defaultdict(float, enumerate(self._closeness(text, hint)))
        for term, weight in weights.items():
            worth = weight * self.rarity(term)
            for position in self._holders.get(term, [])[:_MOST_HOLDERS]:
                scores[position] += worth
        pairs = set(pairwise(terms(text)))
        found = []
        for position in heapq.nsmallest(_CANDIDATES, scores, key=lambda p: (-scores[p], p)):
            passage = self.passages[position]
            shared_pairs = len(pairs.intersection(pairwise(passage.terms)))
            found.append((passage, scores[position] + _PAIR_WEIGHT * shared_pairs))
        return sorted(found, key=lambda scored: -scored[1] + 0.01 * scored[0].length)

    def _closeness(self, text: str, hint: str) -> list[float]:
        if self._embed is None or not self.passages:
            return []
        query = f"{hint} {text}" if len(content_terms(text)) < _FRAGMENT_TERMS else text
        # A plain sum, since a matrix product's rounding varies with the number of cores.
        cosines = (self._vectors * self._embed([query])).sum(axis=1)
        return [float(cosine) * _MEANING_WEIGHT for cosine in cosines.clip(0)]

    @cached_property
    def _vectors(self) -> "NDArray[np.float32]":
        assert self._embed is not None
        return self._embed([passage.text for passage in self.passages[:_MOST_EMBEDDED]])

    def evidence(self, text: str, hint: str, room: int) -> list[Passage]:
        """Up to `room` words that together cover the text's terms, the most telling first."""
        ranked = self.ranked(text, hint) or [(each, 0.0) for each in self.passages[:_CANDIDATES]]
        if not ranked:
            return []
        missing = set(content_terms(text))
        chosen: list[Passage] = []
        while ranked:
            passage, _ = max(ranked, key=lambda scored: self._gain(scored, missing, chosen))
            if chosen and missing.isdisjoint(passage.terms):
                break
            chosen.append(passage)
            missing.difference_update(passage.terms)
            ranked = [each for each in ranked if _fits(each[0], chosen, room)]
        best, others = chosen[0], [passage for passage, _ in ranked]
        after, before = self._beside(best, +1), self._beside(best, -1)
        # What is still missing may be said in other words, most likely close by.
        spare = [*others[:1], *after, *others[1:3], *before, *others[3:]]
        _extend(chosen, [*self._subject_of(best), *spare, *self.passages[:_CANDIDATES]], room)
        return chosen

    def excerpt(self, query: str, room: int, opening: int = 1) -> str:
        """The first `opening` sentences, and those that bear most on the query, in their order."""
        best = [passage for passage, _ in self.ranked(query)]
        chosen = best[:1] or self.passages[:1]
        after = self._beside(chosen[0], +1) if chosen else []
        _extend(chosen, [*self.passages[:opening], *after, *best, *self.passages], room)
        return in_order(chosen)

    def _gain(
        self, scored: tuple[Passage, float], missing: set[str], chosen: list[Passage]
    ) -> float:
        passage, score = scored
        if not chosen:
            return score - 0.01 * passage.length
        new = sum(self.rarity(term) for term in sorted(missing.intersection(passage.terms)))
        is_adjacent = any(abs(passage.position - each.position) == 1 for each in chosen)
        return new and new + _REPEAT_WEIGHT * score + 0.5 * is_adjacent

    def _subject_of(self, passage: Passage) -> list[Passage]:
        """What may say whom the passage is about: the sentence before it, and its title."""
        is_dependent = len(passage.terms) < _FRAGMENT_TERMS or passage.terms[0] in _REFERRING
        opening = self._openings[passage.context]
        title = [opening] if opening.length <= _TITLE_WORDS else []
        return self._beside(passage, -1) + title if is_dependent else title

    def _beside(self, passage: Passage, step: int) -> list[Passage]:
        position = passage.position + step
        near = self.passages[position : position + 1] if position >= 0 else []
        return [each for each in near if each.context == passage.context]


def in_order(passages: Iterable[Passage]) -> str:
    """The passages as one text. A title or a list item gets a stop, to part it from the next."""
    texts = (each.text for each in sorted(passages, key=lambda passage: passage.position))
    return " ".join(f"{text}." if text[-1].isalnum() else text for text in texts)


def _fits(passage: Passage, chosen: list[Passage], room: int) -> bool:
    is_new = all(passage.terms != each.terms for each in chosen)
    return is_new and passage.length + sum(each.length for each in chosen) <= room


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
