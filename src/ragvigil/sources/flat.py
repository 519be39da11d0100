"""Flat records: one row, or one JSON object, for each trace or conversation."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Any

import orjson

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources.containers.rows import UnescapedRecord
from ragvigil.sources.conversation import RECENT_MESSAGES, Turn, answered_turns
from ragvigil.sources.layout import Layout
from ragvigil.sources.limits import BadContent
from ragvigil.sources.paths import Record, segments_of
from ragvigil.sources.proposal import proposal
from ragvigil.sources.values.context_lists import lacks_text, listed_references, postgres_array
from ragvigil.sources.values.document_ids import apart, with_ids
from ragvigil.sources.values.documents import contexts_in_cell, documents_beside
from ragvigil.sources.values.feedback import feedback_in, feedback_in_metadata
from ragvigil.sources.values.messages import ChatMessage, as_history, last_question, messages_in
from ragvigil.sources.values.payloads import answer_in, question_in, reference_in
from ragvigil.sources.values.plain import (
    NAMES_LIKE_NULL,
    count,
    label,
    number,
    object_in,
    plain,
    scalar_text,
)
from ragvigil.sources.values.reprs import structure_in
from ragvigil.sources.values.times import AmbiguousDate, is_future, time_in
from ragvigil.trace import Trace, digest

_NO_ERROR = ("false", "0", "no", "none", "ok")
_MAY_BE_MESSAGES = ("user_input", "messages")
_LISTS = ("retrieved_contexts", "reference", "reference_contexts", "context_ids")


def _messages(cell: Any) -> list[ChatMessage] | None:
    return messages_in(structure_in(cell))


def _is_error(value: Any) -> bool | None:
    if isinstance(value, dict | list):
        return bool(value)
    text = label(value)
    return None if text is None else text.lower() not in _NO_ERROR


_DETAILS: dict[str, Callable[[Any], Any]] = {
    "reference": reference_in,
    "reference_contexts": lambda value: apart(contexts_in_cell(value))[0] or None,
    "history": lambda value: as_history(_messages(value) or []),
    "session_id": label,
    "user_id": label,
    "model": label,
    "latency_ms": number,
    "input_tokens": count,
    "output_tokens": count,
    "error": _is_error,
    "feedback": feedback_in,
    "metadata": lambda value: dict(
        value if type(value) is dict else object_in(structure_in(value))
    ),
}


class FlatParser:
    """Turns the flat records of one object into traces."""

    def __init__(
        self, source: str, settings: SourceSettings, arrived: datetime, now: datetime
    ) -> None:
        self._source = source
        self._settings = settings
        self._segments = settings.segments
        self._date_order = settings.fields.date_order
        self._feedback_field = settings.fields.feedback_field
        self._arrived = min(arrived, now)
        self._now = now
        self._seen: set[int] = set()
        self._repeats: Counter[int] = Counter()

    def traces(self, record: Record, layout: Layout, position: int) -> list[Trace]:
        values = layout.values(record)
        corrections = _corrections(values, record, layout)
        traces = self._traces(
            values | corrections if corrections else values, record, layout, position
        )
        if not (corrections or type(record) is UnescapedRecord or _has_name_like_null(traces[-1])):
            return traces

        # Version 0.1 made no corrections, and the rows that it published must stay duplicates.
        as_written = _earlier_values(getattr(record, "as_written", record), layout)
        with suppress(BadContent):
            uncorrected = self._uncorrected._traces(as_written, record, layout, position)
            for trace, earlier in zip(traces, uncorrected, strict=False):
                trace.earlier = earlier
        for trace in traces:
            trace.contexts_lack_text = corrections.get("retrieved_contexts", ()) is None
        return traces

    @cached_property
    def _uncorrected(self) -> "FlatParser":
        """A second parser, because generated ids depend on a parser's count of identical rows."""
        return FlatParser(self._source, self._settings, self._arrived, self._now)

    def _traces(
        self, values: dict[str, Any], record: Record, layout: Layout, position: int
    ) -> list[Trace]:
        question, answer = values.get("user_input"), values.get("response")
        contexts = contexts_in_cell(values.get("retrieved_contexts"), joined=layout.is_deepeval)
        if contexts and "context_ids" in values:
            contexts = with_ids(contexts, values["context_ids"])
        trace = Trace(
            trace_id=label(values.get("trace_id")) or "",
            timestamp=self._arrived,
            user_input=question if type(question) is str else _question(question),
            response=answer if type(answer) is str else answer_in(answer) or "",
            retrieved_contexts=documents_beside(answer) if contexts is None else contexts,
            source=self._source,
            position=position,
            raw=record,
        )
        for field, value in values.items():
            if field in _DETAILS:
                setattr(trace, field, _DETAILS[field](value))
        for key in layout.metadata_columns:
            if record[key] is not None:
                trace.metadata[key.removeprefix("metadata.")] = plain(record[key])
        if trace.metadata and trace.feedback is None:
            trace.feedback = feedback_in_metadata(trace.metadata, self._feedback_field)
        recorded = self._time(values.get("timestamp"), is_vague=layout.has_vague_time)

        if type(question) is str and question[:1] != "[" and "messages" not in values:
            return [self._finished(trace, recorded)]
        if not layout.finds_content(record):
            raise BadContent(f"No question or answer was found. {proposal(record)}")
        return self._with_messages(trace, values, recorded)

    def _with_messages(
        self, trace: Trace, values: dict[str, Any], recorded: datetime | None
    ) -> list[Trace]:
        as_question = _messages(values.get("user_input"))
        messages = as_question or _messages(values.get("messages")) or []
        if values.get("response") is None and (turns := answered_turns(messages)):
            if as_question:
                trace.reference = None  # A MultiTurnSample's reference is a goal, not an answer.
            return self._conversation(trace, turns, recorded)
        if asked := last_question(messages):
            if as_question or not trace.user_input:
                trace.user_input = asked[0]
            trace.history = asked[1] if asked[0] == trace.user_input else as_history(messages)
        return [self._finished(trace, recorded)]

    def _conversation(
        self, whole: Trace, turns: list[Turn], recorded: datetime | None
    ) -> list[Trace]:
        opening = digest(turns[0].question, turns[0].answer, recorded)
        whole.session_id = whole.session_id or whole.trace_id or opening
        # The record's own contexts, references, usage and feedback belong to its last turn.
        earlier = replace(whole, retrieved_contexts=None, reference=None, reference_contexts=None)
        earlier.latency_ms = earlier.input_tokens = earlier.output_tokens = earlier.feedback = None
        whole.ends_conversation = True
        traces = []
        for turn_number, turn in enumerate(turns, 1):
            shared = whole if turn is turns[-1] else earlier
            trace = replace(
                shared,
                trace_id=shared.trace_id and f"{shared.trace_id}#{turn_number}",
                user_input=turn.question,
                response=turn.answer,
                retrieved_contexts=shared.retrieved_contexts
                if turn.contexts is None
                else turn.contexts,
                reference=reference_in(turn.own.get("reference")) or shared.reference,
                model=label(turn.own.get("model")) or shared.model,
                history=turn.history,
            )
            if (feedback := feedback_in(turn.own.get("feedback"))) is not None:
                trace.feedback = feedback
            own_time = self._time(turn.own.get("timestamp"), is_vague=True)
            traces.append(self._finished(trace, own_time or recorded))
            if not own_time and turn is not turns[-1]:
                trace.recorded_at = None  # The record's time may move as the conversation grows.
        return traces

    def _time(self, value: Any, *, is_vague: bool) -> datetime | None:
        try:
            return None if value is None else time_in(value, self._date_order)
        except BadContent as error:
            # A column called `time` may as well hold a duration.
            if is_vague and not isinstance(error, AmbiguousDate):
                return None
            raise

    def _finished(self, trace: Trace, recorded: datetime | None) -> Trace:
        if recorded and not is_future(recorded, self._now):
            trace.timestamp, trace.dated = recorded, True
        trace.retrieved_contexts, trace.context_ids = apart(trace.retrieved_contexts)
        if trace.trace_id:
            trace.recorded_at = recorded
        else:
            trace.is_anonymous = recorded is None
            trace.trace_id = self._id_from_content(trace, recorded)
        if trace.reference or trace.reference_contexts:
            trace.reference_source = "trace"
        if self._segments:
            trace.segments = segments_of(trace, self._segments, trace.raw)
        return trace

    def _id_from_content(self, trace: Trace, recorded: datetime | None) -> str:
        history = trace.history[-RECENT_MESSAGES:]
        said = (history, trace.user_input, trace.response, trace.retrieved_contexts)
        whose = (recorded, trace.session_id, trace.user_id, trace.model)
        # SHA-256 is hardware-accelerated, which makes it the quickest hash on long texts.
        content = sha256(orjson.dumps((said, whose))).hexdigest()[:32]
        short = int(content[:15], 16)  # Half the memory, for an object of millions of rows.
        if short not in self._seen:
            self._seen.add(short)
            return content
        self._repeats[short] += 1
        return digest(content, self._repeats[short])


def _has_name_like_null(trace: Trace) -> bool:
    names = trace.trace_id, trace.user_id, trace.session_id, trace.model, trace.reference
    return not NAMES_LIKE_NULL.isdisjoint(names) or trace.response[:4] in NAMES_LIKE_NULL


def _earlier_values(record: Record, layout: Layout) -> dict[str, Any]:
    """As version 0.1 found them. To it Nat was null, unless it was the only question or answer."""
    values, blanked = layout.values(record), layout.values(_without_names_like_null(record))
    texts = {name: blanked.get(name) or values.get(name) for name in ("user_input", "response")}
    return _without_names_like_null(blanked) | texts


def _without_names_like_null(record: Record) -> Record:
    return {
        key: None if type(value) is str and value.strip() in NAMES_LIKE_NULL else value
        for key, value in record.items()
    }


def _corrections(values: dict[str, Any], record: Record, layout: Layout) -> dict[str, Any]:
    """Overrides for `values`: better names, Postgres arrays, and ids in place of contexts."""
    if values.get("response") is None and any(_messages(values.get(f)) for f in _MAY_BE_MESSAGES):
        return {}
    found, names = {}, layout.sources
    if layout.has_other_names and (others := layout.other_values(record)):
        found = {field: value for field, (_, value) in others.items()}
        names = names | {field: path for field, (path, _) in others.items()}
    if "retrieved_contexts" in found and documents_beside(values.get("response")) is not None:
        del found["retrieved_contexts"]
    contexts = found.get("retrieved_contexts", values.get("retrieved_contexts"))
    if lacks_text(postgres_array(contexts) if type(contexts) is str else contexts):
        texts = layout.passages(record)
        found["retrieved_contexts"] = texts[1] if texts else None
        found["context_ids"] = values.get("context_ids") or contexts
    elif contexts == [] and layout.documents(record):
        found["retrieved_contexts"] = None  # Documents were retrieved, but lack the mapped text.
    current = values | found if found else values
    for field in _LISTS:
        cell = current.get(field)
        if type(cell) is str and cell[:1] == "{":
            is_reference = field == "reference"
            items = listed_references(names[field], cell) if is_reference else postgres_array(cell)
            if items is not cell:
                found[field] = items
    return found


def _question(value: Any) -> str:
    asked = question_in(value)
    return asked[0] if asked else scalar_text(value) or ""
