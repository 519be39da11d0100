"""A `[fields]` mapping for a record that fits no format, chosen by its names and by its values.

A wrong mapping reads wrong data without complaint, so a doubtful field is left out.
"""

from collections.abc import Callable

from ragvigil.sources.other_names import MODELS, PREDICTED
from ragvigil.sources.paths import Record
from ragvigil.sources.record_fields import REFERENCE_WORDS, RecordField, fields_of, walk
from ragvigil.sources.values.context_lists import lacks_text

_MAX_SHOWN = 30
_MOST_WORDS_OF_A_QUESTION = 100

# Words of a field's name, as `words_of` gives them.
_QUESTION = {"question", "query", "querie", "q", "utterance", "ask"}
_MAYBE_QUESTION = {"prompt", "input", "message", "request", "user", "human", "instruction"}
_ANSWER = {"answer", "response", "reply", "completion", "output", "a", "an", "result"}
_GENERATED = PREDICTED | {"actual", "rag", "bot"}
_BY_A_MODEL = MODELS | {"final"}
_CONTEXTS = {"context", "retrieved", "retrieval", "passage", "chunk", "doc", "document", "hit"}
_MAYBE_CONTEXTS = {"source", "snippet", "evidence", "node", "citation", "knowledge"}
_OF_TEXT = {"text", "content", "message"}
_ASIDE = {"history", "template", "rewritten", "standalone", "followup", "suggested", "baseline"}
_LABEL = {"id", "role", "type", "url", "name", "title", "error", "reason", "explanation", "label"}
_LABEL |= {"statu", "format", "version", "mode", "strategy", "language", "time", "timestamp"}


def fields_seen(record: Record) -> list[str]:
    return [found.path for found in fields_of(record)]


def proposal(record: Record) -> str:
    """Advice on `[fields]`, to end a rejection's reason. It names fields, and quotes no value."""
    paths = fields_seen(record)
    if not paths:
        return "No field has a name. Give the table a header row, or the record named fields."
    seen = ", ".join(paths[:_MAX_SHOWN]) + (", ..." if len(paths) > _MAX_SHOWN else "")
    if not (mapping := proposed_mapping(record)):
        return f"Fields seen: {seen}. Name yours under [fields]: question_field, answer_field."
    lines = ", ".join(f"{setting} = '{path}'" for setting, path in mapping.items())
    return f"Fields seen: {seen}. Try, under [fields]: {lines}."


def proposed_mapping(record: Record) -> dict[str, str]:
    """Settings of `[fields]`. Empty unless both the question and the answer are clear."""
    fields = _candidates(record)
    question = _best(fields, lambda found: _as_question(found, fields))
    if question is None:
        return {}
    rows = question.path.partition("[].")[0] if "[]." in question.path else None
    if rows and any(
        f.path.startswith(f"{rows}[].") and _as_answer(f, question, []) for f in fields
    ):
        # A list of traces. The reader opens it once the mapping fits its items.
        items = (item for path, item in walk(record, "", 0, stop_at=f"{rows}[]") if path == "")
        return next(filter(None, map(proposed_mapping, items)), {})
    if len(set(question.values)) > 1:
        return {}

    rest = [found for found in fields if found is not question]
    sources = [found for found in rest if _may_hold_passages(found, question)]
    answer = _best(rest, lambda found: _as_answer(found, question, sources))
    if answer is None:
        return {}
    rest.remove(answer)
    mapping = {"question_field": _one(question), "answer_field": _one(answer)}
    mapping |= _contexts_among(rest, question, answer)
    if reference := _best(rest, _as_reference):
        mapping["ground_truth_field"] = _one(reference)
    return mapping


def proposed_contexts(record: Record, question_path: str, answer_path: str) -> dict[str, str]:
    """The setting for the contexts, where the paths of the question and the answer are known."""
    fields = {found.path.replace('"', ""): found for found in _candidates(record)}
    question, answer = fields.pop(question_path, None), fields.pop(answer_path, None)
    return _contexts_among(list(fields.values()), question, answer) if question and answer else {}


def _candidates(record: Record) -> list[RecordField]:
    return [
        found
        for found in fields_of(record)
        if found.text and not (found.words & _ASIDE or found.own_words & _LABEL)
    ]


def _contexts_among(
    fields: list[RecordField], question: RecordField, answer: RecordField
) -> dict[str, str]:
    contexts = _best(fields, lambda found: _as_contexts(found, question, answer))
    return {"contexts_field": contexts.path.removesuffix("[]")} if contexts else {}


def _best(fields: list[RecordField], score: Callable[[RecordField], float]) -> RecordField | None:
    """The clear winner, by at least one point. Of fields with equal texts, the outermost."""
    scored = [(points, found) for found in fields if (points := score(found)) > 0]
    scored.sort(key=lambda pair: (-pair[0], pair[1].path.count("["), pair[1].path.count(".")))
    if not scored:
        return None
    most, best = scored[0]
    rivals = (found for points, found in scored if points > most - 1)
    return best if all(set(found.values) == set(best.values) for found in rivals) else None


def _as_question(found: RecordField, fields: list[RecordField]) -> float:
    asks = found.text.endswith(("?", "\uff1f", "\u061f"))
    is_other = found.is_reference or found.words & {"system", *_CONTEXTS}
    if is_other or (found.is_one_word and not asks):
        return 0
    parts = (f for f in fields if f.words & _QUESTION or (f.words & _CONTEXTS and f.length > 3))
    if any(_holds(found, part) for part in parts):
        return 0  # A prompt, with the question or the passages filled in.
    if found.own_words & (_ANSWER | _GENERATED):
        return 0
    by_name = 3 if found.words & _QUESTION else 1 if found.words & _MAYBE_QUESTION else 0
    if by_name < 3 and found.length > _MOST_WORDS_OF_A_QUESTION:
        return 0  # A prompt whose parts are not recorded apart.
    return by_name + 2 * asks


def _as_answer(found: RecordField, question: RecordField, sources: list[RecordField]) -> float:
    is_other = found.is_reference or found.words & (_CONTEXTS | {"prompt"}) or found in sources
    if is_other or found.own_words & _QUESTION or len(set(found.values)) > len(question.values):
        return 0
    if found.text == question.text or lacks_text(found.text):
        return 0
    support = found.share_in(sources)
    if not found.words & (_ANSWER | _GENERATED | {"assistant"}):
        return support if support >= 0.5 and found.length > 3 else 0
    is_named_so = bool(found.own_words & (_ANSWER | _GENERATED | _OF_TEXT))
    is_sure = is_named_so and found.words & ((_ANSWER | _GENERATED) - {"output", "result"})
    if not is_sure and (found.length < 3 or found.is_one_word):
        return 0  # Such as "ok", or a model's name.
    # Beside a generated answer, one that is only called `answer` is usually the reference.
    is_generated = bool(found.words & (_GENERATED | _BY_A_MODEL))
    is_generated = is_generated and "without" not in found.words and "pure" not in found.words
    return 2 + 3 * is_named_so + 3 * is_generated + 2 * support


def _may_hold_passages(found: RecordField, question: RecordField) -> bool:
    if found.words & (_CONTEXTS | _MAYBE_CONTEXTS):
        return not ("snippet" in found.own_words and found.own_words & _ANSWER)
    return _holds(found, question) and not found.words & (_ANSWER | _GENERATED)


def _as_contexts(found: RecordField, question: RecordField, answer: RecordField) -> float:
    if not found.is_prose or found.is_reference or lacks_text(found.values):
        return 0
    by_name: float = 2 if found.words & _CONTEXTS else 1 if found.words & _MAYBE_CONTEXTS else 0
    if "citation" in found.words:
        by_name = 0.5  # Only some of what was retrieved.
    elif "reranked" in found.words:
        by_name = 4  # What the model was given, of all that was retrieved.
    is_other = found.own_words & (_ANSWER | _QUESTION | _GENERATED | {"prompt"})
    if not by_name and (is_other or "[]" not in found.path or _holds(found, question)):
        return 0
    if not by_name and answer.share_in([found]) < 0.5:
        return 0
    shared = answer.share_in([found]) + question.share_in([found])
    return shared and by_name + 2 * shared


def _as_reference(found: RecordField) -> float:
    is_text = found.length >= 2 and not lacks_text(found.values) and len(found.values) == 1
    # An `expected_section` is no answer.
    is_an_answer = found.own_words <= REFERENCE_WORDS | _ANSWER | {"ground", "reference", *_OF_TEXT}
    is_other = found.words & (_CONTEXTS | _MAYBE_CONTEXTS)
    return found.is_reference and is_text and is_an_answer and not is_other


def _holds(outer: RecordField, inner: RecordField) -> bool:
    text = str(inner.values[0])[:200]
    return len(outer.text) > len(inner.text) + 20 and text in outer.text


def _one(found: RecordField) -> str:
    """The path of a single value. If it lies in a list, the items are equal, so take the first."""
    return f"{found.path} | [0]" if "[]" in found.path else found.path
