"""Sentence vectors from a local MiniLM."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ragvigil.judges.local.encoder import Encoder

_WINDOW = 254


def vectors(
    texts: Sequence[str], embedder: Encoder, threads: int | None = None
) -> NDArray[np.float32]:
    """A unit vector for each text. A long text gets the mean of its windows."""
    tokenizer = embedder.tokenizer
    windows = [
        (row, tokenizer.single(ids[start : start + _WINDOW]))
        for row, ids in enumerate(map(tokenizer.ids, texts))
        for start in range(0, max(len(ids), 1), _WINDOW)
    ]
    sums = np.zeros((len(texts), embedder.width), np.float32)
    outputs = embedder.run([tokens for _, tokens in windows], threads)
    for (row, tokens), (vector,) in zip(windows, outputs, strict=True):
        sums[row] += vector * len(tokens.ids)
    unit: NDArray[np.float32] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return unit
