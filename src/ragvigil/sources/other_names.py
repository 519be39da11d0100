"""Less usual names of a record's fields. They count only where the value is of the right kind."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from ragvigil.sources.limits import BadContent
from ragvigil.sources.names import usual_fields
from ragvigil.sources.paths import Record
from ragvigil.sources.values.context_lists import is_label, lacks_text, postgres_array
from ragvigil.sources.values.documents import contexts_in_cell
from ragvigil.sources.values.payloads import answer_in, reference_in
from ragvigil.sources.values.plain import is_missing, object_in

OTHER_NAMES = {
    "user_input": ("questions", "queries", "question_text", "query_text", "user_message"),
    "response": (
        *("rag_answer", "rag_response", "final_answer", "predicted_answer", "generated_response"),
        *("model_response", "llm_answer", "llm_response", "bot_response", "assistant_response"),
        *("answer_text", "response_text", "responses", "prediction", "answer_snippet"),
    ),
    "retrieved_contexts": (
        *("retrieved_passages", "retrieved_texts", "retrieved_nodes", "retrieval_results"),
        *("retriever_resources", "source_nodes", "context_docs", "context_chunks"),
    ),
    "reference": (
        *("gt_answer", "true_answer", "gold_answer", "golden_answer", "correct_answer"),
        *("ideal_answer", "ground_truth_answers", "reference_answers", "expected_answers", "truth"),
    ),
}
"""Best first. The order of the words and a plural do not matter: `answer_rag` is `rag_answer`."""

# Evaluation tools group their fields, as `inputs.query` or as {"vars": {"query": ...}}.
_GROUPS = {
    "user_input": ("inputs", "vars"),
    "response": ("outputs", "inputs"),
    "retrieved_contexts": ("outputs", "inputs", "vars"),
    "reference": ("expectations", "inputs", "vars"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")

# Words of a name, as `words_of` gives them.
PREDICTED = {"generated", "generation", "predicted", "prediction", "pred"}
MODELS = {"model", "llm", "ai", "assistant", "system", "rag", "bot", "chatbot"}
_SAID = {"answer", "response", "reply"}
_FIGURE = re.compile(r"-?[\d.]+|true|false", re.IGNORECASE)


def words_of(name: str) -> list[str]:
    """The words of a name in any casing, in lower case and in the singular."""
    return [re.sub("(?<=[^s])s$", "", word.lower()) for word in _WORD.findall(name[:200])]


_FIELD_AND_RANK = {
    frozenset(words_of(name)): (field, rank)
    for field, names in OTHER_NAMES.items()
    for rank, name in enumerate(names)
}


@lru_cache(maxsize=256)
def keys_for(field: str, keys: tuple[str, ...]) -> list[str]:
    """Those of `keys` that may hold the field, best first. Some may be groups of fields."""
    groups = _GROUPS[field]
    if field == "response" and any(re.fullmatch(r"outputs(\.[^.]+)?", key) for key in keys):
        groups = groups[:1]  # With `outputs` present, an answer in `inputs` is not the response.
    found = list(_named(field, keys))
    for group in groups:
        prefix = f"{group}."
        inner = tuple(key.removeprefix(prefix) for key in keys if key.startswith(prefix))
        found += [prefix + key for key in _named(field, inner)]
        found += [group] if group in keys else []
    return found


def first_fit(field: str, keys: Sequence[str], record: Record) -> tuple[str, Any] | None:
    """The path and value of the first of `keys` that holds what the field needs."""
    fitting = (found for found in _values(field, keys, record) if _FITS[field](found[1]))
    first = next(fitting, None)
    if first and field == "retrieved_contexts" and is_label(first[1]):
        return next((found for found in fitting if not is_label(found[1])), first)
    return first


def generated_beside(plain: str, keys: Sequence[str]) -> list[str]:
    """Those of `keys` that say, as `plain` does not, that a model made the answer. Best first."""
    if _says_generated(plain):
        return []
    found = filter(_says_generated, dict.fromkeys([*_ranked("response", keys), *keys]))
    # `response` is Ragas's name for what was generated, so it yields only to a closer one.
    return [key for key in found if words_of(plain) != ["response"] or "response" in words_of(key)]


def _says_generated(name: str) -> bool:
    in_order = words_of(name)
    if in_order[-1:] in (["model"], ["system"]) or in_order == ["generated"]:
        return False  # `response_model` holds a model's name, and `generated` a time.
    words = set(in_order)
    makers = words & (PREDICTED | MODELS | {"actual"})
    rest = words - makers - {"text"}
    if not rest:
        return bool(makers & PREDICTED) and in_order[-1] not in MODELS
    is_the_truth = words == {"actual", "answer"}  # As often as not.
    return bool(makers) and rest <= _SAID | {"output", "completion"} and not is_the_truth


def holds_answer(name: str, value: Any, plain: Any) -> bool:
    """False for a score, a flag or token counts, which a `prediction` or `llm_output` may be."""
    text = value if type(value) is str else answer_in(value)
    if not text or not _FIGURE.fullmatch(text):
        return text is not None
    is_named_so = words_of(name)[-1] in _SAID and type(value) is not bool
    return is_named_so or bool(_FIGURE.fullmatch(answer_in(plain) or ""))


def _values(field: str, keys: Sequence[str], record: Record) -> Iterator[tuple[str, Any]]:
    for key in keys:
        if key in _GROUPS[field]:
            group = object_in(record[key])
            yield from ((f"{key}.{name}", group[name]) for name in _named(field, tuple(group)))
        else:
            yield key, record[key]


@lru_cache(maxsize=1024)
def _named(field: str, keys: tuple[str, ...]) -> list[str]:
    found = _ranked(field, keys)
    if field == "response" and found:
        return list(dict.fromkeys([*generated_beside(found[0], keys), *found]))
    return found


def _ranked(field: str, keys: Sequence[str]) -> list[str]:
    places = {key: _FIELD_AND_RANK.get(frozenset(words_of(key)), ("", 0)) for key in keys}
    others = sorted((key for key in keys if places[key][0] == field), key=places.__getitem__)
    return list(dict.fromkeys([*usual_fields(keys).get(field, ()), *others]))


def _is_text(value: Any) -> bool:
    return type(value) is str and not is_missing(value) and not value.startswith(("[{", '{"'))


def _is_reference(value: Any) -> bool:
    """A column called `truth` may as well hold a label."""
    text = reference_in(value) if isinstance(value, str | list) else None
    return text is not None and text.lower() not in ("true", "false", "0", "1")


def _holds_passages(value: Any) -> bool:
    try:
        value = postgres_array(value)
        return contexts_in_cell(value) is not None and not lacks_text(value)
    except BadContent:
        return False


_FITS: dict[str, Callable[[Any], bool]] = {
    "user_input": _is_text,
    "response": _is_text,
    "retrieved_contexts": _holds_passages,
    "reference": _is_reference,
}
