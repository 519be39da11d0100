"""The cross-encoder's view of how well a text answers a query, however long the text."""

from collections.abc import Sequence

from ragvigil.judges.local.encoder import Encoder
from ragvigil.judges.local.passages import Contexts

_QUERY_TOKENS = 64
_TEXT_TOKENS = 300
_EXCERPT_WORDS = 110


def rank(pairs: Sequence[tuple[str, str]], ranker: Encoder) -> list[float]:
    """A logit for each query and text. A long query keeps its end, where the question tends to be."""
    tokenizer = ranker.tokenizer
    inputs = [
        tokenizer.pair(
            tokenizer.ids(query)[-_QUERY_TOKENS:],
            tokenizer.ids(excerpt(text, query))[:_TEXT_TOKENS],
        )
        for query, text in pairs
    ]
    return [float(logit[0]) for (logit,) in ranker.run(inputs)]


def excerpt(text: str, query: str) -> str:
    """The whole of a short text; of a long one, the sentences that bear most on the query."""
    index = Contexts([text])
    best = [passage for passage, _ in index.ranked(query)]
    following = [index.passages[each.position + 1 :][:1] for each in best[:1]]
    candidates = [*best[:1], *index.passages[:1], *sum(following, []), *best, *index.passages]
    chosen, room = {}, _EXCERPT_WORDS
    for passage in candidates:
        if passage.position not in chosen and passage.length <= room:
            chosen[passage.position] = passage.text
            room -= passage.length
    return " ".join(chosen[position] for position in sorted(chosen))
