"""What three small models make of a text as the answer to a question."""

from collections.abc import Sequence

from ragvigil.judges.local.embedding import vectors
from ragvigil.judges.local.encoder import load
from ragvigil.judges.local.models import ANSWERING, EMBEDDER, RANKER
from ragvigil.judges.local.questions import Question
from ragvigil.judges.local.ranking import Pair, rank
from ragvigil.judges.local.words import content_terms

_PASSAGE_WORDS = 50
_UNRELATED = 0.3
"""Below this cosine, two texts seldom share a subject."""


def fit_features(
    pairs: Sequence[tuple[Question, str]], models_dir: str | None
) -> list[dict[str, float]]:
    """Whether each text is on its question's topic, and whether it holds the answer."""
    if not pairs:
        return []
    queries = [
        (query, text)
        for question, text in pairs
        for query in (question.text, question.in_full, question.earlier)
        if query
    ]
    ranked = rank(queries, RANKER, models_dir)
    asked = [(_as_asked(question), text) for question, text in pairs]
    answering = rank(asked, ANSWERING, models_dir)
    cosines = _cosines(pairs, models_dir)
    return [
        _features(question, text, ranked, answering[pair], cosine)
        for (question, text), pair, cosine in zip(pairs, asked, cosines, strict=True)
    ]


def _features(
    question: Question, text: str, ranked: dict[Pair, float], answers: float, cosine: float
) -> dict[str, float]:
    alone = ranked.get((question.text, text), 0.0)
    in_full = ranked.get((question.in_full, text), alone)
    earlier = ranked.get((question.earlier, text), in_full)
    # The answering model learnt from single sentences, and the ranker from passages.
    length = min(len(text.split()) / _PASSAGE_WORDS, 1)
    new_terms = set(content_terms(question.new_part))
    return {
        "answers": answers,
        "on_topic": alone,
        "length": length,
        "answers_at_length": answers * length,
        "on_topic_at_length": alone * length,
        "unrelated": 10 * max(_UNRELATED - cosine, 0),
        "gain_in_conversation": max(in_full - alone, 0),
        "fits_earlier_question": min(max(earlier - max(in_full, alone), 0), 1),
        "misses_new_part": 2.0 * (bool(new_terms) and new_terms.isdisjoint(content_terms(text))),
    }


def _cosines(pairs: Sequence[tuple[Question, str]], models_dir: str | None) -> list[float]:
    """Each text's likeness to its question, alone or in full, whichever is greater."""
    embedder = load(EMBEDDER, models_dir)
    texts = vectors([text for _, text in pairs], embedder)
    alone = vectors([question.text for question, _ in pairs], embedder)
    in_full = vectors([question.in_full for question, _ in pairs], embedder)
    return [float(max(a @ t, f @ t)) for t, a, f in zip(texts, alone, in_full, strict=True)]


def _as_asked(question: Question) -> str:
    """A search query, spelled as the questions that the answering model learnt from."""
    text = question.text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith(("?", ".", "!")) else "?")
