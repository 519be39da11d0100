"""Flat records: one row, or one JSON object, for each trace or conversation."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from operator import itemgetter
from typing import Any

from ragvigil.settings.sources import FieldSettings, SourceSettings
from ragvigil.sources.conversation import answered_turns
from ragvigil.sources.limits import BadContent
from ragvigil.sources.names import SETTING_OF, usual_fields
from ragvigil.sources.paths import Record, finder
from ragvigil.sources.proposal import proposal
from ragvigil.sources.segments import segments_of
from ragvigil.sources.values.documents import contexts_in_cell
from ragvigil.sources.values.messages import Said, as_history, last_question, messages_in, text_in
from ragvigil.sources.values.payloads import answer_in, question_in
from ragvigil.sources.values.plain import (
    count,
    folded,
    is_missing,
    label,
    number,
    object_in,
    plain,
    scalar_text,
)
from ragvigil.sources.values.reprs import structure_in
from ragvigil.sources.values.times import AmbiguousDate, is_future, time_in
from ragvigil.trace import Trace, digest

_VAGUE_TIME_NAMES = ("time", "date", "ts")
_CONTENT = ("user_input", "response", "messages")
_NO_ERROR = ("false", "0", "no", "none", "ok")


class Layout:
    """Where the fields of a trace are, in records that have these keys."""

    def __init__(self, keys: Sequence[str], fields: FieldSettings) -> None:
        usual = usual_fields(keys)
        mapped = {field: getattr(fields, setting) for field, setting in SETTING_OF.items()}
        mapped = {field: path for field, path in mapped.items() if path}
        # A key that the user gave to one field is not another's by its name.
        usual = {
            field: free
            for field, names in usual.items()
            if (free := [name for name in names if name not in mapped.values()])
        }
        self.sources = {field: names[0] for field, names in usual.items()} | mapped
        self.getters = {field: _first_present(names) for field, names in usual.items()}
        for field, path in mapped.items():
            self.getters[field] = _mapped(path, self.getters.get(field))
        self._has_named_content = any(self.sources.get(field) in keys for field in _CONTENT[:2])
        self.metadata_columns = [key for key in keys if key.startswith("metadata.")]
        self.joined = folded(self.sources.get("retrieved_contexts", "")) == "retrievalcontext"
        self.vague_time = (
            "timestamp" not in mapped
            and folded(self.sources.get("timestamp", "")) in _VAGUE_TIME_NAMES
        )
        split_time = [key for key in usual.get("timestamp", ()) if folded(key) in ("time", "date")]
        if self.vague_time and len(split_time) == 2:
            self.getters["timestamp"] = _date_and_time(*reversed(split_time))

    def finds_content(self, record: Record) -> bool:
        """False for a record with no question, answer or messages: it may be an envelope."""
        if self._has_named_content:
            return True
        return any(
            self.getters[field](record) is not None for field in _CONTENT if field in self.getters
        )

    def values(self, record: Record) -> dict[str, Any]:
        return {field: get(record) for field, get in self.getters.items()}


def _first_present(names: list[str]) -> Callable[[Record], Any]:
    if len(names) == 1:
        return itemgetter(names[0])
    return lambda record: next((record[key] for key in names if not is_missing(record[key])), None)


def _mapped(path: str, usual: Callable[[Record], Any] | None) -> Callable[[Record], Any]:
    """A bucket may hold records with the usual names beside those that need the mapping."""
    find = finder(path)
    if usual is None:
        return find

    def get(record: Record) -> Any:
        value = find(record)
        is_elsewhere = value is None and path not in record and not isinstance(usual(record), dict)
        return usual(record) if is_elsewhere else value

    return get


def _date_and_time(date_key: str, time_key: str) -> Callable[[Record], Any]:
    def get(record: Record) -> Any:
        day, clock = record[date_key], record[time_key]
        is_clock = isinstance(clock, str) and ":" in clock[:3]
        return f"{day} {clock}" if day and is_clock else day or clock

    return get


class FlatReader:
    """Turns the flat records of one object into traces."""

    def __init__(
        self, source: str, settings: SourceSettings, arrived: datetime, now: datetime
    ) -> None:
        self._source = source
        self._segments = settings.segments
        self._date_order = settings.fields.date_order
        self._arrived = min(arrived, now)
        self._now = now
        self._seen: set[int] = set()
        self._repeats: Counter[int] = Counter()

    def traces(self, record: Record, layout: Layout, position: int) -> list[Trace]:
        values = layout.values(record)
        question, answer = values.get("user_input"), values.get("response")
        recorded = self._time(values.get("timestamp"), layout.vague_time)
        trace = Trace(
            trace_id=label(values.get("trace_id")) or "",
            timestamp=self._arrived,
            user_input=question if type(question) is str else _question(question),
            response=answer if type(answer) is str else answer_in(answer, depth=1) or "",
            retrieved_contexts=contexts_in_cell(
                values.get("retrieved_contexts"), joined=layout.joined
            ),
            source=self._source,
            position=position,
            raw=record,
        )
        for field in values.keys() & _DETAILS:
            setattr(trace, field, _DETAILS[field](values[field]))
        for key in layout.metadata_columns:
            if record[key] is not None:
                trace.metadata[key.removeprefix("metadata.")] = plain(record[key])

        if "messages" in values or type(question) is not str or question.startswith("["):
            messages = _messages(question) or _messages(values.get("messages"))
            if messages and not trace.response and answer is None:
                return self._conversation(trace, messages, recorded, _messages(question) is None)
            if messages and (asked := last_question(messages)):
                if question is None or _messages(question):
                    trace.user_input = asked[0]
                trace.history = asked[1] if asked[0] == trace.user_input else as_history(messages)
            if not messages and not layout.finds_content(record):
                raise BadContent(f"No question or answer was found. {proposal(record)}")
        return [self._finished(trace, recorded)]

    def _conversation(
        self, whole: Trace, messages: list[Said], recorded: datetime | None, has_reference: bool
    ) -> list[Trace]:
        """What the record says of contexts, references and usage belongs to its last turn."""
        turns = list(answered_turns(messages))
        if not turns:
            whole.user_input = (last_question(messages) or [""])[0]
            return [self._finished(whole, recorded)]
        session = (
            whole.session_id
            or whole.trace_id
            or digest(turns[0].question, turns[0].answer, recorded)
        )
        earlier = replace(whole, retrieved_contexts=None, reference=None, reference_contexts=None)
        earlier.latency_ms = earlier.input_tokens = earlier.output_tokens = None
        if not has_reference:
            whole.reference = None  # A MultiTurnSample's reference is an outcome, not an answer.
        traces = []
        for number_of_turn, turn in enumerate(turns, 1):
            is_last = number_of_turn == len(turns)
            trace = replace(
                whole if is_last else earlier,
                trace_id=whole.trace_id and f"{whole.trace_id}#{number_of_turn}",
                user_input=turn.question,
                response=turn.answer,
                history=turn.history,
                session_id=session,
                ends_conversation=is_last,
            )
            if turn.contexts is not None:
                trace.retrieved_contexts = turn.contexts
            trace.reference = reference_in(turn.own.get("reference")) or trace.reference
            trace.model = label(turn.own.get("model")) or trace.model
            traces.append(
                self._finished(trace, self._time(turn.own.get("timestamp"), True) or recorded)
            )
        return traces

    def _time(self, value: Any, is_vague: bool) -> datetime | None:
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
        if not trace.trace_id:
            trace.trace_id = self._id_from_content(trace, recorded)
        if trace.reference or trace.reference_contexts:
            trace.reference_source = "trace"
        if self._segments:
            trace.segments = segments_of(trace, self._segments, trace.raw)
        return trace

    def _id_from_content(self, trace: Trace, recorded: datetime | None) -> str:
        content = digest(
            *(trace.user_input, trace.response, trace.retrieved_contexts, trace.history),
            *(recorded, trace.session_id, trace.user_id, trace.model),
        )
        short = int(content[:15], 16)  # A third of the memory, for an object of millions of rows.
        if short not in self._seen:
            self._seen.add(short)
            return content
        self._repeats[short] += 1
        return digest(content, self._repeats[short])


def _question(value: Any) -> str:
    return scalar_text(value) or (question_in(value) or [""])[0]


def _messages(cell: Any) -> list[Said] | None:
    return messages_in(structure_in(cell))


def reference_in(value: Any) -> str | None:
    """Old Ragas keeps a list of ground truths, which together are the reference."""
    if isinstance(value, str) and value.startswith(("['", '["', "[]")):
        items = structure_in(value)
        value = items if isinstance(items, list) else value
    if is_missing(value):
        return None
    text = answer_in(value) if isinstance(value, dict) else text_in(value)
    return text if text and text.strip() else None


def _is_error(value: Any) -> bool | None:
    if isinstance(value, dict | list):
        return bool(value)
    text = label(value)
    return None if text is None else text.lower() not in _NO_ERROR


def _metadata(value: Any) -> dict[str, Any]:
    return dict(object_in(structure_in(value)))


_DETAILS: dict[str, Callable[[Any], Any]] = {
    "reference": reference_in,
    "reference_contexts": lambda value: contexts_in_cell(value) or None,
    "history": lambda value: as_history(_messages(value) or []),
    "session_id": label,
    "user_id": label,
    "model": label,
    "latency_ms": number,
    "input_tokens": count,
    "output_tokens": count,
    "error": _is_error,
    "metadata": _metadata,
}
