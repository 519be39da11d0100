"""The records that move from step to step, and when two of them are the same."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

import orjson

SAMPLE_FIELDS = ("user_input", "retrieved_contexts", "response", "reference", "reference_contexts")
"""The fields that a trace shares with a Ragas sample."""
SEGMENT_FIELDS = ("model", "session_id", "user_id", "error")
"""The fields of a trace that can serve as segments."""
_PSEUDONYM = re.compile(r"hash-[0-9a-f]{20}")
_ID_IN_METADATA = re.compile(
    r"(?:(?P<user>user|(?:user_?)?email)|session|thread|conversation)(?:[_.]?id)?", re.IGNORECASE
)


def digest(*parts: object) -> str:
    """A stable 128-bit hash of JSON-like values."""
    return blake2b(orjson.dumps(parts), digest_size=16).hexdigest()


def pseudonym(value: str) -> str:
    """Stands for an id wherever only equality matters. A pseudonym is its own pseudonym."""
    return value if _PSEUDONYM.fullmatch(value) else f"hash-{digest('pseudonym', value)[:20]}"


@dataclass(slots=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    content: str


class Ids(NamedTuple):
    """Every id by which `forget` knows a trace."""

    traces: list[str]
    sessions: list[str]
    users: list[str]

    @classmethod
    def of(
        cls, traces: list[str], session: str | None, user: str | None, metadata: dict[str, Any]
    ) -> "Ids":
        ids = cls([*traces, *map(id_at_source, traces)], [session] if session else [], [])
        ids.users.extend([user] if user else [])
        for key, value in metadata.items():
            if type(value) in (str, int) and (named := _ID_IN_METADATA.fullmatch(key)):
                (ids.users if named["user"] else ids.sessions).append(str(value))
        return ids


@dataclass(slots=True, kw_only=True)
class Trace:
    """One question, what was retrieved for it, and the answer that was given.

    Until validation, `user_input` and `response` may be blank. Text is always valid Unicode.
    """

    trace_id: str
    timestamp: datetime
    """In UTC: the trace's own time if `dated`, else its object's."""
    dated: bool = False
    recorded_at: datetime | None = None
    """The time of a record with an id. It is part of the key, since a nightly test reuses ids."""
    is_anonymous: bool = False
    """True for a record with neither an id nor a time."""

    user_input: str
    response: str
    retrieved_contexts: list[str] | None = None
    """None when contexts were not recorded; empty when the retrieval found nothing."""
    context_ids: list[str | None] | None = None
    """The document id of each retrieved context. None when no context has one."""
    contexts_lack_text: bool = False
    """True when ids, or the name of a type, were recorded in place of the contexts."""
    reference: str | None = None
    reference_contexts: list[str] | None = None
    reference_source: Literal["trace", "golden"] | None = None
    key_as_read: str | None = None
    """The key, once it is settled. References that a golden set adds do not change it."""

    history: list[Message] = field(default_factory=list)
    """The turns before this one, oldest first."""
    ends_conversation: bool = False
    """True for the last answered turn of a list of messages: it gets the conversation metrics."""

    session_id: str | None = None
    user_id: str | None = None
    model: str | None = None
    latency_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: bool | None = None
    feedback: bool | float | None = None
    """The user's thumb, up or down, or their rating as it was recorded."""
    metadata: dict[str, Any] = field(default_factory=dict)
    segments: dict[str, str] = field(default_factory=dict)
    """The value of each configured segment that this trace has, under the configured name."""

    source: str = ""
    position: int = 0
    """The line or record number in `source`, from 1."""
    encoding_is_assumed: bool = False
    """True when `source` is not UTF-8, and was taken for Windows-1252."""
    span_sources: tuple[str, ...] = ()
    """The objects that held its spans, if it was made of spans."""
    raw: Any = field(default=None, repr=False, compare=False)
    """The record as it was read, for quarantine."""
    earlier: Any = field(default=None, repr=False, compare=False)
    """The Trace that version 0.1 made of the same record, if that differs from this one."""

    @property
    def ids(self) -> Ids:
        return Ids.of([self.trace_id], self.session_id, self.user_id, self.metadata)

    @property
    def content_key(self) -> str:
        """Equal for the same id with the same content. Stored keys depend on it."""
        return digest(self.trace_id, *(getattr(self, name) for name in SAMPLE_FIELDS))

    @property
    def key(self) -> str:
        """Equal for duplicates. The same content at another time is another trace."""
        if self.key_as_read:
            return self.key_as_read
        if self.is_anonymous:
            return key_in_file(self.content_key, self.source, self.timestamp)
        if self.recorded_at:
            return key_at_time(self.content_key, self.recorded_at)
        return self.content_key


def id_at_source(trace_id: str) -> str:
    """Without the number that a turn gains when a conversation is split."""
    whole, _, turn = trace_id.rpartition("#")
    return whole if whole and turn.isdigit() else trace_id


def key_at_time(content_key: str, time: datetime) -> str:
    """To the second, since exports differ in their precision."""
    return digest(content_key, int(time.timestamp()))


def key_in_file(content_key: str, source: str, modified: datetime) -> str:
    return digest(content_key, source, modified.date())


@dataclass(slots=True, kw_only=True)
class Rejected:
    """A record, or a whole object, on its way to quarantine."""

    source: str
    position: int | None
    """None when the whole object could not be read."""
    reason: str
    """The cause and how to fix it. It may name fields, and never quotes their values."""
    raw: str | None = None
    ids: Ids | None = None
    """Whose it is, if it was read far enough to tell."""

    @property
    def place(self) -> str:
        return f"{self.source}:{self.position}" if self.position else self.source


@dataclass(slots=True, kw_only=True)
class Ignored:
    """A trace that is not RAG, such as an indexing job. It is counted, and raises no alarm."""

    source: str
    reason: str
    key: str = ""
    """Distinguishes it within its object: the id of its spans' trace, or its position."""


def normal_question(question: str) -> str:
    """Equal for questions that differ only in case or spacing."""
    return "".join(unicodedata.normalize("NFKC", question).casefold().split())


def question_key(question: str, history: Iterable[Message]) -> str:
    """Equal for the same question after the same earlier ones, whatever was answered."""
    earlier = [message.content for message in history if message.role == "user"]
    return digest(*map(normal_question, [*earlier, question]))[:16]
