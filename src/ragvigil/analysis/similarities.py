"""How near a document's text is to what it is retrieved for.

This tells a corrupted document from a hard question, whose passages are still on its subject.
"""

from collections.abc import Mapping, Sequence

from ragvigil.analysis.lookup import document_ids
from ragvigil.analysis.outcomes import Outcome
from ragvigil.analysis.scores import Scores
from ragvigil.judges.local import embed
from ragvigil.store.lookups import is_in

_COLUMNS = ["trace_key", "response", "retrieved_contexts", "context_ids"]
_ANSWERS = 3
_LONGEST_PASSAGE = 800
_LONGEST_TURN = 200


def similarities(scores: Scores, retrieving: Mapping[str, Sequence[Outcome]]) -> dict[str, float]:
    """Each one's cosine with a few of its questions and answers, if their text is still kept."""
    sample = {
        name: list({(o.question, o.answer): o for o in traces}.values())[:_ANSWERS]
        for name, traces in retrieving.items()
    }
    keys = [each.trace_key for traces in sample.values() for each in traces]
    stored = scores.tables.read("scores", _COLUMNS, is_in("trace_key", keys))
    rows = {row["trace_key"]: row for row in stored.to_pylist()}

    names, texts = [], []
    for name, traces in sample.items():
        passages, turns = [], []
        for each in traces:
            if (row := rows.get(each.trace_key)) and (contexts := row["retrieved_contexts"]):
                pairs = zip(document_ids(contexts, row["context_ids"]), contexts, strict=True)
                passages += [text[:_LONGEST_PASSAGE] for id_, text in pairs if id_ == name]
                turns += [text[:_LONGEST_TURN] for text in (each.question or "", row["response"])]
        if passages:
            names.append(name)
            texts += [" ".join(dict.fromkeys(part)) for part in (passages[:_ANSWERS], turns)]
    if not names:
        return {}
    vectors = embed(texts, scores.settings.judge.models_dir)
    compared = zip(names, vectors[::2], vectors[1::2], strict=True)
    return {name: float(passage @ turns) for name, passage, turns in compared}
