"""A cross-encoder's view of how well a text answers a query, however long the text."""

from collections.abc import Sequence

from ragvigil.judges.local.encoder import load
from ragvigil.judges.local.models import Model
from ragvigil.judges.local.passages import Contexts

Pair = tuple[str, str]

_QUERY_TOKENS = 64
_TEXT_TOKENS = 300


def rank(pairs: Sequence[Pair], model: Model, models_dir: str | None) -> dict[Pair, float]:
    """A logit for each query and text. A long query keeps its end, where its question is."""
    if not pairs:
        return {}
    encoder = load(model, models_dir)
    tokenizer = encoder.tokenizer
    inputs = [
        tokenizer.pair(tokenizer.ids(query)[-_QUERY_TOKENS:], tokenizer.ids(text)[:_TEXT_TOKENS])
        for query, text in pairs
    ]
    outputs = encoder.run(inputs)
    return {pair: float(logit[0]) for pair, (logit,) in zip(pairs, outputs, strict=True)}


def excerpt(text: str, query: str, words: int) -> str:
    """The whole of a short text; of a long one, the sentences that bear most on the query."""
    index = Contexts([text])
    best = [passage for passage, _ in index.ranked(query)]
    after_best = index.passages[best[0].position + 1 :][:1] if best else []
    chosen: dict[int, str] = {}
    for passage in [*best[:1], *index.passages[:1], *after_best, *best, *index.passages]:
        if passage.position not in chosen and (passage.length <= words or not chosen):
            chosen[passage.position] = passage.text
            words -= passage.length
    return " ".join(chosen[position] for position in sorted(chosen))
