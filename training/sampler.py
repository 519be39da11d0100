"""Draws a stage's examples from labelled cases."""

import random
from collections.abc import Iterable
from copy import copy
from typing import Self, TypeVar

from ragvigil.judges.local.models import BASE, MULTILINGUAL, SMALL, Model
from ragvigil.judges.local.networks import Networks
from ragvigil.judges.local.passages import Embed
from training.cases import Case
from training.examples import Example, statement_examples

T = TypeVar("T")

_ROOM = {SMALL: 30, BASE: 48, MULTILINGUAL: 42}


class Sampler:
    """`scale` multiplies each count."""

    def __init__(self, model: Model, seed: int, scale: float = 1.0) -> None:
        self.rng = random.Random(f"{model.name} {seed}")
        self._room, self._scale = _ROOM[model], scale
        self.embed = Networks(is_english=model != MULTILINGUAL).embed

    def scaled(self, factor: float) -> Self:
        smaller = copy(self)
        smaller._scale *= factor
        return smaller

    def some(self, items: Iterable[T], count: int) -> list[T]:
        listed = list(items)
        return self.rng.sample(listed, min(round(count * self._scale), len(listed)))

    def statements(
        self, cases: Iterable[Case], count: int, embed: Embed | None = None
    ) -> list[Example]:
        """Unsupported statements are likeliest to be drawn, and plain or repeated ones least."""
        examples = statement_examples(cases, self._room, self.rng, embed)
        # A bare "Yes" is a new example for each question; a longer statement is not.
        distinct = {
            (each.pair if len(each.words) < 8 else each.pair.second, each.unsupported): each
            for each in examples
        }

        def key(example: Example) -> float:
            is_easy = example.is_plain or example.role > 0
            weight = 3.0 if example.unsupported else 0.6 if is_easy else 1.6
            return self.rng.expovariate(weight)

        return sorted(distinct.values(), key=key)[: round(count * self._scale)]
