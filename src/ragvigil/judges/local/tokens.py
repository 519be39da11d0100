"""Text to token ids, a word at a time, so that each token's word is known."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import tokenizers

from ragvigil.judges.local.checks import Mark, MarkedWords

MAX_TOKENS = 512
_HYPOTHESIS_TOKENS = 300
_LONGEST_WORD = 200


@dataclass(frozen=True, slots=True)
class Tokens:
    """What a model reads. Equal tokens give equal results, so they are run once."""

    ids: tuple[int, ...]
    kinds: tuple[int, ...]


class Tokenizer:
    def __init__(self, path: Path) -> None:
        loaded: Any = tokenizers.Tokenizer.from_file(str(path))
        # From tokenizers 1.0 on, only a compiled tokenizer encodes.
        self._encoder = loaded.compile() if hasattr(loaded, "compile") else loaded
        self._is_roberta = self._encoder.token_to_id("[CLS]") is None
        specials = ("<s>", "</s>") if self._is_roberta else ("[CLS]", "[SEP]")
        self._start, self._end = map(self._encoder.token_to_id, specials)
        self._word = lru_cache(maxsize=100_000)(self._encode)

    def _encode(self, word: str) -> tuple[int, ...]:
        text = word.encode(errors="ignore").decode()
        ids = self._encoder.encode(text, add_special_tokens=False).ids
        return tuple(each for each in ids if each not in (self._start, self._end))

    def ids(self, text: str) -> list[int]:
        words = [word[:_LONGEST_WORD] for word in text.split()]
        if self._is_roberta:  # It spells the space as part of the word that follows.
            words[1:] = [f" {word}" for word in words[1:]]
        return [each for word in words for each in self._word(word)]

    def single(self, ids: list[int]) -> Tokens:
        return Tokens((self._start, *ids, self._end), (0,) * (len(ids) + 2))

    def pair(self, first: list[int], second: list[int]) -> Tokens:
        opening = (self._start, *first, *[self._end] * (2 if self._is_roberta else 1))
        closing = (*second, self._end)
        return Tokens(opening + closing, (0,) * len(opening) + (1,) * len(closing))

    def marked_pair(
        self, premise: MarkedWords, hypothesis: MarkedWords
    ) -> tuple[Tokens, list[int]]:
        """The tokens, and for each the index of its word in the statement, or -1."""
        second = self._marked(hypothesis, _HYPOTHESIS_TOKENS)
        first = self._marked(premise, MAX_TOKENS - 3 - len(second))
        start, end = (self._start, Mark.PREMISE, -1), (self._end, Mark.PREMISE, -1)
        ids, kinds, owners = zip(start, *first, end, *second, end, strict=True)
        return Tokens(ids, kinds), list(owners)

    def _marked(self, words: MarkedWords, room: int) -> list[tuple[int, int, int]]:
        encoded = [self._word(word[:_LONGEST_WORD]) for word, _ in words]
        limit = _longest_that_fits(encoded, room)
        marked, owner = [], -1
        for ids, (_, mark) in zip(encoded, words, strict=True):
            owner += mark > Mark.LEAD
            marked += [(each, int(mark), owner) for each in ids[:limit]]
        return marked


def _longest_that_fits(words: Iterable[tuple[int, ...]], room: int) -> int:
    """Words are few enough to fit, but for hashes and the like, which lose their last tokens."""
    lengths = [len(ids) for ids in words]
    limit = max(lengths, default=1)
    while limit > 1 and sum(min(length, limit) for length in lengths) > room:
        limit -= 1
    return limit
