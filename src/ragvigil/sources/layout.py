"""How a record is read: by a tracing tool's dialect, or by where its keys put a trace's fields."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from ragvigil.settings.sources import FieldSettings
from ragvigil.sources.dialects import Dialect, dialect_of, langsmith
from ragvigil.sources.names import SETTING_OF, usual_fields
from ragvigil.sources.other_names import (
    OTHER_NAMES,
    first_fit,
    generated_beside,
    holds_answer,
    keys_for,
)
from ragvigil.sources.paths import Record, finder
from ragvigil.sources.values.context_lists import is_label
from ragvigil.sources.values.document_ids import id_of
from ragvigil.sources.values.feedback import feedback_among
from ragvigil.sources.values.messages import messages_in
from ragvigil.sources.values.plain import folded, is_missing
from ragvigil.sources.values.reprs import structure_in

Getter = Callable[[Record], Any]

_CONTENT = ("user_input", "response", "retrieved_contexts")
_VAGUE_TIME_NAMES = ("date", "time", "ts")
_FIRST_STEP = re.compile(r"(\w+)(?:[.\[]|$)")
_TEXT_OF_EACH = re.compile(r"(.+\[\*?\])\.[\w.]+")
_MAX_SHAPES = 256


class Layout:
    """Where a flat record keeps each field. Worked out once for records with the same keys."""

    def __init__(self, keys: Sequence[str], fields: FieldSettings) -> None:
        paths = {field: getattr(fields, setting) for field, setting in SETTING_OF.items()}
        # A key that [fields] maps is not also read by its usual name.
        usual = usual_fields(key for key in keys if key not in paths.values())
        # A source may hold records with the usual names beside those that need the mapping.
        mapped = {
            field: path
            for field, path in paths.items()
            if path and not (field in _CONTENT and field in usual and _is_absent(path, keys))
        }
        self.sources = {field: names[0] for field, names in usual.items()} | mapped
        self.getters = {field: _first_present(names) for field, names in usual.items()}
        self.getters |= {field: finder(path) for field, path in mapped.items()}
        if "feedback" in usual and "feedback" not in mapped:
            self.getters["feedback"] = feedback_among  # The first may hold only a comment.
        texts = _TEXT_OF_EACH.fullmatch(mapped.get("retrieved_contexts", ""))
        self.documents: Getter = finder(texts[1]) if texts else lambda record: None
        """Where the contexts are `hits[].text`, this finds `hits[]`."""
        if texts and "context_ids" not in self.getters:
            self.getters["context_ids"] = _ids_of_each(self.documents)
        self._in_keys = {field for field, source in self.sources.items() if source in keys}
        free = tuple(key for key in keys if key not in paths.values())
        self._other_keys = {
            field: found
            for field in OTHER_NAMES
            if field not in mapped and (found := keys_for(field, free))
        }
        self._only_by_other_names = [name for name in self._other_keys if name not in self.getters]
        answer = usual["response"][0] if "response" in usual and "response" not in mapped else ""
        self._generated = generated_beside(answer, free) if answer else []
        self._answer_is_reference = folded(answer) == "answer" and "reference" not in mapped
        context_keys = self._other_keys.get("retrieved_contexts", ())
        self._has_rival_contexts = "retrieved_contexts" in usual and len(context_keys) > 1
        self.has_other_names = bool(
            self._only_by_other_names or self._generated or self._has_rival_contexts
        )

        self.metadata_columns = [key for key in keys if key.startswith("metadata.")]
        self.is_deepeval = folded(self.sources.get("retrieved_contexts", "")) == "retrievalcontext"
        time_name = folded(self.sources.get("timestamp", ""))
        self.has_vague_time = "timestamp" not in mapped and time_name in _VAGUE_TIME_NAMES
        times = {folded(key): key for key in usual.get("timestamp", ())}
        if self.has_vague_time and {"date", "time"} <= times.keys():
            self.getters["timestamp"] = _date_and_time(times["date"], times["time"])

    def values(self, record: Record) -> dict[str, Any]:
        return {field: get(record) for field, get in self.getters.items()}

    def other_values(self, record: Record) -> dict[str, tuple[str, Any]]:
        """The path and value of each field that is not under its first usual name."""
        fields = self._only_by_other_names
        found = {field: place for field in fields if (place := self.first_fit(field, record))}
        if self._has_rival_contexts:
            usual = self.getters["retrieved_contexts"](record)
            if (is_missing(usual) or is_label(usual)) and (passages := self.passages(record)):
                found["retrieved_contexts"] = passages
        return self._generated_answer(record) | found if self._generated else found

    def _generated_answer(self, record: Record) -> dict[str, tuple[str, Any]]:
        """Beside a generated answer, one that is only called `answer` is the reference."""
        plain = self.sources["response"]
        filled = [key for key in self._generated if not is_missing(record[key])]
        key = next((key for key in filled if holds_answer(key, record[key], record[plain])), None)
        if not self._answer_is_reference or (filled and not key):
            return {"response": (key, record[key])} if key else {}
        # Where nothing was generated, the reference must not be scored in its place.
        found = {"response": (key, record[key]) if key else (self._generated[0], "")}
        if "reference" not in self.getters or is_missing(self.getters["reference"](record)):
            found["reference"] = plain, record[plain]
        return found

    def passages(self, record: Record) -> tuple[str, Any] | None:
        """The path and value of the first contexts that are neither ids nor a label."""
        found = self.first_fit("retrieved_contexts", record)
        return None if found and is_label(found[1]) else found

    def first_fit(self, field: str, record: Record) -> tuple[str, Any] | None:
        return first_fit(field, self._other_keys.get(field, ()), record)

    def finds_content(self, record: Record) -> bool:
        """False for a record with no question, answer or messages. It may be an envelope."""
        if "user_input" in self._in_keys:
            return True
        has = self._has
        return has("user_input", record) or has("response", record) or self.finds_pair(record)

    def finds_pair(self, record: Record) -> bool:
        """True for a record with a question and an answer or reference, or with messages."""
        others = self.other_values(record)
        question, *answers = (
            self._has(field, record) or field in others
            for field in ("user_input", "response", "reference")
        )
        return (question and any(answers)) or self._has_messages(record)

    def _has(self, field: str, record: Record) -> bool:
        if field in self._in_keys:
            return True
        return field in self.getters and self.getters[field](record) is not None

    def _has_messages(self, record: Record) -> bool:
        getters = [
            self.getters[field] for field in ("messages", "user_input") if field in self.getters
        ]
        return any(messages_in(structure_in(get(record))) for get in getters)


def _is_absent(path: str, keys: Sequence[str]) -> bool:
    first = _FIRST_STEP.match(path)
    return first is not None and not any(
        folded(key) in (folded(first[1]), folded(path)) for key in keys
    )


def _first_present(names: list[str]) -> Getter:
    if len(names) == 1:
        return itemgetter(names[0])
    return lambda record: next((record[key] for key in names if not is_missing(record[key])), None)


def _ids_of_each(find: Getter) -> Getter:
    return lambda record: list(map(id_of, hits)) if type(hits := find(record)) is list else None


def _date_and_time(date_key: str, time_key: str) -> Getter:
    def get(record: Record) -> Any:
        day, clock = record[date_key], record[time_key]
        is_clock = isinstance(clock, str) and ":" in clock[:3]
        return f"{day} {clock}" if day and is_clock else day or clock

    return get


@lru_cache(maxsize=_MAX_SHAPES)
def _format(keys: tuple[str, ...], fields: FieldSettings) -> Dialect | Layout:
    dialect = None if _is_flat(keys) else dialect_of(frozenset(keys))
    # Mappings written for LangSmith runs with no id expect flat records, so they keep that reading.
    if dialect is langsmith and fields.question_field and not langsmith.has_id(frozenset(keys)):
        dialect = None
    return dialect or Layout(keys, fields)


def _is_flat(keys: tuple[str, ...]) -> bool:
    """A flat record may have a tracing tool's columns beside its own."""
    usual = usual_fields(keys)
    if not {"user_input", "response"} <= usual.keys():
        return False
    return "retrieved_contexts" in usual or usual["user_input"] != ["input"]


class Shapes:
    """Finds each record's format by its keys, which are usually those of the record before."""

    def __init__(self, fields: FieldSettings) -> None:
        self._fields = fields
        self._keys: tuple[str, ...] = ()
        self._format = _format((), fields)

    def format_of(self, record: Record) -> Dialect | Layout:
        keys = tuple(record)
        if keys != self._keys:
            self._keys, self._format = keys, _format(keys, self._fields)
        return self._format

    def may_be_record(self, record: Record) -> bool:
        found = self.format_of(record)
        return (
            found.finds_content(record) if isinstance(found, Layout) else _is_tools_record(record)
        )

    def is_record(self, record: Record) -> bool:
        """Stricter than `may_be_record`, for a value that is nested in another."""
        found = self.format_of(record)
        return found.finds_pair(record) if isinstance(found, Layout) else _is_tools_record(record)


def _is_tools_record(record: Record) -> bool:
    """False for an envelope that lists its records under `data`, which can have MLflow's keys."""
    return type(record.get("data")) is not list
