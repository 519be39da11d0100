"""Text to token ids, a word at a time, so that each token's word is known."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import tokenizers

from ragvigil.judges.local.marks import Mark, MarkedWords
from ragvigil.judges.local.pairs import Pair

MAX_TOKENS = 512
_SECOND_TOKENS = 250
_LONGEST_WORD = 200


@dataclass(frozen=True, slots=True)
class Tokens:
    """What a model reads. Equal tokens give equal results, so they are run once."""

    ids: tuple[int, ...]
    marks: tuple[int, ...]
    owners: tuple[int, ...] = ()
    """For each token, the index of its word in the statement, or -1."""


class Tokenizer:
    def __init__(self, path: Path) -> None:
        loaded: Any = tokenizers.Tokenizer.from_file(str(path))
        # From tokenizers 1.0 on, only a compiled tokenizer encodes.
        self._encoder = loaded.compile() if hasattr(loaded, "compile") else loaded
        has_cls = self._encoder.token_to_id("[CLS]") is not None
        specials = ("[CLS]", "[SEP]") if has_cls else ("<s>", "</s>")
        self._start, self._end = map(self._encoder.token_to_id, specials)
        self._word = lru_cache(maxsize=100_000)(self._encode)

    def _encode(self, word: str) -> tuple[int, ...]:
        text = word.encode(errors="ignore").decode()
        ids = self._encoder.encode(text, add_special_tokens=False).ids
        return tuple(each for each in ids if each > 0 and each not in (self._start, self._end))

    def ids(self, text: str) -> list[int]:
        return [each for word in text.split() for each in self._word(word[:_LONGEST_WORD])]

    def single(self, ids: list[int]) -> Tokens:
        return Tokens((self._start, *ids, self._end), (0,) * (len(ids) + 2))

    def pair(self, pair: Pair) -> Tokens:
        second = self._marked(pair.second, _SECOND_TOKENS)
        first = self._marked(pair.first, MAX_TOKENS - 3 - len(second))
        start, end = (self._start, int(pair.task), -1), (self._end, int(Mark.TEXT), -1)
        return Tokens(*zip(start, *first, end, *second, end, strict=True))

    def _marked(self, words: MarkedWords, room: int) -> list[tuple[int, int, int]]:
        encoded = list(self._ids_by_word([word for word, _ in words]))
        limit = _longest_that_fits([len(ids) for ids in encoded], room)
        marked, owner = [], -1
        for ids, (_, mark) in zip(encoded, words, strict=True):
            owner += mark > Mark.LEAD
            marked += [(each, int(mark), owner) for each in ids[:limit]]
        return marked[:room]

    def _ids_by_word(self, words: list[str]) -> Iterator[tuple[int, ...]]:
        starts = [index for index, word in enumerate(words) if not index or word[:1] == " "]
        for start, end in pairwise([*starts, len(words)]):
            if end - start == 1:
                yield self._word(words[start].lstrip()[:_LONGEST_WORD])
            else:
                yield from self._unspaced([word.lstrip() for word in words[start:end]])

    def _unspaced(self, words: list[str]) -> list[tuple[int, ...]]:
        """Words with no space between them are encoded together; a token goes to its first."""
        ends = list(accumulate(map(len, words)))
        found: list[tuple[int, ...]] = [()] * len(words)
        position = 0
        for each in self._encode("".join(words)):
            found[min(bisect_right(ends, position), len(words) - 1)] += (each,)
            token = self._encoder.id_to_token(each)
            position += 1 if token == "[UNK]" else len(token.lstrip("\u2581"))
        return found


def _longest_that_fits(lengths: list[int], room: int) -> int:
    """Words are few enough to fit, but for hashes and the like, which lose their last tokens."""
    limit = max(lengths, default=1)
    while limit > 1 and sum(min(length, limit) for length in lengths) > room:
        limit = limit * 3 // 4
    return limit
