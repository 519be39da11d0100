"""Puts pairs to the networks, and names what they say."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ragvigil.judges.local.embedding import vectors
from ragvigil.judges.local.encoder import Outputs, load
from ragvigil.judges.local.models import BASE, MULTILINGUAL, MULTILINGUAL_EMBEDDER, SMALL, Model
from ragvigil.judges.local.pairs import Pair
from ragvigil.judges.local.passages import Embed
from ragvigil.judges.local.tokens import Tokens

Logits = NDArray[np.float32]

_NEVER = -8.0


@dataclass(frozen=True, slots=True)
class Prediction:
    """A network's logits for one pair. Only those of the pair's task mean anything."""

    unsupported: float
    roles: Logits
    """The statement makes a claim, makes none, or declines."""
    relevancy: Logits
    """The answer addresses the question, misses it, or declines."""
    answers: float
    """The context holds the answer."""
    words: Logits
    """A row for each word of the statement: it is unsupported, starts a clause, is no claim."""


@dataclass(frozen=True, slots=True)
class Networks:
    """The networks for one trace's languages: a first, and for English a second opinion."""

    is_english: bool = True
    models_dir: str | None = None
    threads: int | None = None

    @property
    def first(self) -> Model:
        return SMALL if self.is_english else MULTILINGUAL

    @property
    def second(self) -> Model | None:
        return BASE if self.is_english else None

    @property
    def embed(self) -> Embed | None:
        """Finds evidence by meaning. Within English, shared words found it just as well."""
        if self.is_english:
            return None
        embedder = load(MULTILINGUAL_EMBEDDER, self.models_dir)
        return partial(vectors, embedder=embedder, threads=self.threads)

    def predict(self, model: Model, pairs: Sequence[Pair]) -> list[Prediction]:
        if not pairs:
            return []
        encoder = load(model, self.models_dir)
        inputs = [encoder.tokenizer.pair(pair) for pair in pairs]
        outputs = encoder.run(inputs, self.threads)
        return [_prediction(*each) for each in zip(pairs, inputs, outputs, strict=True)]


def _prediction(pair: Pair, tokens: Tokens, outputs: Outputs) -> Prediction:
    (logits,), by_token = outputs
    owners, by_token = np.array([each for each in tokens.owners if each >= 0], int), by_token[1:]
    # A word is as doubtful as its worst token, and otherwise is as its first. Some have none.
    words = np.full((pair.statement_words, by_token.shape[1]), _NEVER, np.float32)
    firsts = np.diff(owners, prepend=-1) != 0
    words[owners[firsts]] = by_token[firsts]
    np.maximum.at(words[:, 0], owners, by_token[:, 0])
    return Prediction(float(logits[0]), logits[1:4], logits[4:7], float(logits[7]), words)
