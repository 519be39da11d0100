"""A cross-encoder's view of how well a text answers a query, however long the text."""

from collections.abc import Sequence

from ragvigil.judges.local.encoder import load
from ragvigil.judges.local.models import ANSWERING, RANKER, Model
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.questions import Question

Pair = tuple[str, str]

_QUERY_TOKENS = 64
_TEXT_TOKENS = 300
_PASSAGE_WORDS = 50


def rank(pairs: Sequence[Pair], model: Model, models_dir: str | None) -> dict[Pair, float]:
    """A logit for each query and text. A long query keeps its end, where people put the question."""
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


def fit_features(
    pairs: Sequence[tuple[Question, str]], models_dir: str | None
) -> list[dict[str, float]]:
    """Whether each text is on its question's topic, and whether it holds the answer."""
    queries = [
        (query, text)
        for question, text in pairs
        for query in (question.text, question.in_full, question.earlier)
        if query
    ]
    ranked = rank(queries, RANKER, models_dir)
    answering = rank(
        [(_as_asked(question), text) for question, text in pairs], ANSWERING, models_dir
    )
    rows = []
    for question, text in pairs:
        alone = ranked.get((question.text, text), 0.0)
        in_full = ranked.get((question.in_full, text), alone)
        earlier = ranked.get((question.earlier, text), in_full)
        answers = answering[_as_asked(question), text]
        # The answering model learnt from single sentences, and the ranker from passages.
        length = min(len(text.split()) / _PASSAGE_WORDS, 1)
        rows.append(
            {
                "answers": answers,
                "on_topic": alone,
                "length": length,
                "answers_at_length": answers * length,
                "on_topic_at_length": alone * length,
                "gain_in_conversation": max(in_full - alone, 0),
                "fits_earlier_question": min(max(earlier - in_full, 0), 2),
            }
        )
    return rows


def _as_asked(question: Question) -> str:
    """A search query, spelled as the questions that the answering model learnt from."""
    text = question.text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith(("?", ".", "!")) else "?")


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
