"""A `[fields]` mapping for a record that fits no format, chosen by its names and by its values.

A wrong mapping reads wrong data without complaint, so a doubtful field is left out.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from ragvigil.sources.other_names import words_of
from ragvigil.sources.paths import Record
from ragvigil.sources.values.context_lists import lacks_text
from ragvigil.sources.values.messages import messages_in
from ragvigil.sources.values.reprs import structure_in

# A table with no header has trace text for names, and a reason must not quote that.
_LOOKS_LIKE_A_NAME = re.compile(r"[^\W\d][\w.-]{0,39}( [\w()-]{1,20}){0,2}|@\w{1,20}")
_LOWER_CASE_NAME = re.compile(r"[a-z]{1,20}(_[a-z]{1,20}){1,3}")
_SENTENCE = re.compile(r"[.?!]\s*$|( \S{1,40}){4}")
_MAX_SHOWN, _MAX_FIELDS, _MAX_ITEMS, _MAX_DEPTH, _MAX_CHARACTERS = 30, 200, 10, 8, 4_000

# Words of a field's name, as `words_of` gives them.
_QUESTION = {"question", "query", "querie", "q", "utterance", "ask"}
_MAYBE_QUESTION = {"prompt", "input", "message", "request", "user", "human", "instruction"}
_ANSWER = {"answer", "response", "reply", "completion", "output", "a", "an", "result"}
_GENERATED = {"generated", "generation", "predicted", "prediction", "pred", "actual", "rag", "bot"}
_BY_A_MODEL = {"model", "llm", "ai", "assistant", "system", "final"}
_REFERENCE = {"expected", "gold", "golden", "truth", "gt", "true", "correct", "ideal", "target"}
_CONTEXTS = {"context", "retrieved", "retrieval", "passage", "chunk", "doc", "document", "hit"}
_MAYBE_CONTEXTS = {"source", "snippet", "evidence", "node", "citation", "knowledge"}
_ASIDE = {"history", "template", "rewritten", "standalone", "followup", "suggested", "baseline"}
_LABEL = {"id", "role", "type", "url", "name", "title", "error", "reason", "explanation"}
_LABEL |= {"statu", "format", "version", "mode", "strategy", "language", "time", "timestamp"}

# Scripts that put no spaces between words count a character as a word.
_TERM = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W_\u0e00-\u0e7f\u3040-\u9fff]+")
_COMMON = {"that", "this", "with", "from", "have", "what", "when", "does", "your", "which", "there"}


@dataclass
class _Field:
    """The values at one path. Each `[]` in it stands for the items of a list."""

    path: str
    values: list[Any] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        texts = (value[:_MAX_CHARACTERS] for value in self.values if isinstance(value, str))
        return "\n".join(texts).strip()

    @cached_property
    def length(self) -> float:
        """In words, for each value."""
        return len(_TERM.findall(self.text)) / len(self.values)

    @cached_property
    def stems(self) -> set[str]:
        terms = set(_TERM.findall(self.text.lower())) - _COMMON
        return {term[:5] for term in terms if len(term) > 3 or not term.isascii() or term.isdigit()}

    @cached_property
    def words(self) -> set[str]:
        return set(words_of(self.path))

    @cached_property
    def own_words(self) -> set[str]:
        """Those of its own name, without the names of what holds it."""
        return set(words_of(self.path.rpartition(".")[2]))

    @property
    def is_reference(self) -> bool:
        return bool(self.words & _REFERENCE) or bool(re.search(r"(?i)reference(?!s)", self.path))

    @property
    def is_one_word(self) -> bool:
        return self.length < 2 or (" " not in self.text and self.text.isascii())

    def share_in(self, others: Sequence["_Field"]) -> float:
        """The share of its words that the others have too."""
        shared = self.stems & set().union(*(other.stems for other in others))
        return len(shared) / max(len(self.stems), 1)


def fields_seen(record: Record) -> list[str]:
    return [found.path for found in _fields(record)]


def proposal(record: Record) -> str:
    """For the reason of a rejection. It names fields, and quotes no value."""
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
    fields = [
        found
        for found in _fields(record)
        if found.text and not (found.words & _ASIDE or found.own_words & _LABEL)
    ]
    question = _best(fields, lambda found: _as_question(found, fields))
    if question is None:
        return {}
    rows = question.path.partition("[].")[0] if "[]." in question.path else None
    if rows and any(
        f.path.startswith(f"{rows}[].") and _as_answer(f, question, []) for f in fields
    ):
        # A list of traces. The reader opens it once the mapping fits its items.
        items = (item for path, item in _walk(record, "", 0, stop_at=f"{rows}[]") if path == "")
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
    if contexts := _best(rest, lambda found: _as_contexts(found, question, answer)):
        mapping["contexts_field"] = contexts.path.removesuffix("[]")
    if reference := _best(rest, _as_reference):
        mapping["ground_truth_field"] = _one(reference)
    return mapping


def _best(fields: list[_Field], score: Callable[[_Field], float]) -> _Field | None:
    """The clear winner, by at least one point. Of fields with equal texts, the outermost."""
    scored = [(points, found) for found in fields if (points := score(found)) > 0]
    scored.sort(key=lambda pair: (-pair[0], pair[1].path.count("["), pair[1].path.count(".")))
    if not scored:
        return None
    most, best = scored[0]
    rivals = (found for points, found in scored if points > most - 1)
    return best if all(set(found.values) == set(best.values) for found in rivals) else None


def _as_question(found: _Field, fields: list[_Field]) -> float:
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
    return by_name + 2 * asks


def _as_answer(found: _Field, question: _Field, sources: list[_Field]) -> float:
    is_other = found.is_reference or found.words & (_CONTEXTS | {"prompt"}) or found in sources
    if is_other or found.own_words & _QUESTION or len(set(found.values)) > len(question.values):
        return 0
    if found.text == question.text or lacks_text(found.text):
        return 0
    support = found.share_in(sources)
    if not found.words & (_ANSWER | _GENERATED | {"assistant"}):
        return support if support >= 0.5 and found.length > 3 else 0
    is_named_so = bool(found.own_words & (_ANSWER | _GENERATED | {"text", "content", "message"}))
    is_sure = is_named_so and found.words & ((_ANSWER | _GENERATED) - {"output", "result"})
    if not is_sure and (found.length < 3 or found.is_one_word):
        return 0  # Such as "ok", or a model's name.
    # Beside a generated answer, one that is only called `answer` is usually the reference.
    is_generated = bool(found.words & (_GENERATED | _BY_A_MODEL))
    is_generated = is_generated and "without" not in found.words and "pure" not in found.words
    return 2 + 3 * is_named_so + 3 * is_generated + 2 * support


def _may_hold_passages(found: _Field, question: _Field) -> bool:
    if found.words & (_CONTEXTS | _MAYBE_CONTEXTS):
        return not ("snippet" in found.own_words and found.own_words & _ANSWER)
    return _holds(found, question) and not found.words & (_ANSWER | _GENERATED)


def _as_contexts(found: _Field, question: _Field, answer: _Field) -> float:
    if found.length < 4 or found.is_reference or lacks_text(found.values):
        return 0
    by_name: float = 2 if found.words & _CONTEXTS else 1 if found.words & _MAYBE_CONTEXTS else 0
    if "citation" in found.words:
        by_name = 0.5  # Only some of what was retrieved.
    is_other = found.own_words & (_ANSWER | _QUESTION | _GENERATED | {"prompt"})
    if not by_name and (is_other or "[]" not in found.path or _holds(found, question)):
        return 0
    if not by_name and answer.share_in([found]) < 0.5:
        return 0
    shared = answer.share_in([found]) + question.share_in([found])
    return shared and by_name + 2 * shared


def _as_reference(found: _Field) -> float:
    is_text = found.length >= 2 and not lacks_text(found.values) and len(found.values) == 1
    return found.is_reference and is_text and not found.words & (_CONTEXTS | _MAYBE_CONTEXTS)


def _holds(outer: _Field, inner: _Field) -> bool:
    text = str(inner.values[0])[:200]
    return len(outer.text) > len(inner.text) + 20 and text in outer.text


def _one(found: _Field) -> str:
    """The path of a single value. A list around it has it only once, or only repeats it."""
    return f"{found.path} | [0]" if "[]" in found.path else found.path


def _fields(record: Record) -> list[_Field]:
    fields: dict[str, _Field] = {}
    for path, value in islice(_walk(record, "", 0), _MAX_FIELDS * _MAX_ITEMS):
        if path in fields or len(fields) < _MAX_FIELDS:
            is_scalar = not isinstance(value, dict | list)
            fields.setdefault(path, _Field(path)).values.append(value if is_scalar else None)
    return list(fields.values())


def _walk(value: Any, path: str, depth: int, stop_at: str = "") -> Iterator[tuple[str, Any]]:
    """Each path and its value. The objects at `stop_at` come whole, under an empty path."""
    value = structure_in(value) if isinstance(value, str) and len(value) < 10**6 else value
    if isinstance(value, dict) and path == stop_at != "":
        yield "", value
    elif isinstance(value, dict) and depth < _MAX_DEPTH:
        keys = list(islice(value, _MAX_FIELDS))
        # If one name is a sentence, the row is data and not a header, short cells included.
        name = _LOWER_CASE_NAME if any(map(_SENTENCE.search, keys)) else _LOOKS_LIKE_A_NAME
        for key in filter(name.fullmatch, keys):
            step = key if key.isascii() and key.isidentifier() else f'"{key}"'
            yield from _walk(value[key], f"{path}.{step}" if path else step, depth + 1, stop_at)
    elif isinstance(value, list) and value and depth < _MAX_DEPTH:
        if messages := messages_in(value):
            # Of a chat, only the last message can be the question or the answer.
            if messages[-1].role in ("user", "assistant"):
                yield from _walk(value[-1], f"{path}[-1]", depth + 1)
        else:
            for item in value[:_MAX_ITEMS]:
                yield from _walk(item, f"{path}[]", depth + 1, stop_at)
    else:
        yield path, value
