"""The record of whom `forget` has forgotten. It holds marks: salted hashes of the ids."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Literal, Self

import orjson
import pyarrow.compute as pc

from ragvigil.store.tables import Tables
from ragvigil.trace import Ids, Message, Trace, digest, pseudonym

IdKind = Literal["user", "session", "trace", "own session", "turn", "history"]
"""An `own session` is a forgotten user's, and covers its turns that name no user. A `turn` is a
forgotten trace's question or answer, which later turns hold as their history. A `history` is a
session with a forgotten turn that had no text left to know it by, so all its history goes."""

_ID_KINDS: tuple[IdKind, ...] = ("user", "session", "trace", "own session")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.){1,400}+"')
_CELL = re.compile(r"""(?:[^,;\t\r\n"'\\:=\[\]{}])+""")
_WORD = re.compile(r"[\w@.+%-]+")


def turn_id(session_id: str | None, text: str) -> str:
    """With no text, it stands for the session: one in which some turn is forgotten."""
    return digest(session_id and pseudonym(session_id), text.strip())


class Forgotten:
    def __init__(self, salt: str = "", rows: Iterable[dict[str, str]] = ()) -> None:
        self._salt = salt
        self._marks: dict[str, set[str]] = {}
        for row in rows:
            self._marks.setdefault(row["kind"], set()).add(row["mark"])

    @classmethod
    def in_(cls, tables: Tables, salt: str) -> Self:
        rows = tables.read("forgotten", ["kind", "mark"], pc.field("mark").is_valid())
        return cls(salt, rows.to_pylist())

    def __bool__(self) -> bool:
        return bool(self._marks)

    def with_ids(self, ids: Iterable[tuple[IdKind, str]]) -> Self:
        for kind, value in ids:
            self._marks.setdefault(kind, set()).add(self._mark(kind, value))
        return self

    def rows(self, but: "Forgotten") -> list[dict[str, str]]:
        """For the `forgotten` table, which holds those of `but` already."""
        return [
            {"kind": kind, "mark": mark}
            for kind, marks in self._marks.items()
            for mark in sorted(marks.difference(but._marks.get(kind, ())))
        ]

    def has(self, kind: IdKind, values: Iterable[str]) -> bool:
        marks = self._marks.get(kind)
        return marks is not None and any(self._mark(kind, value) in marks for value in values)

    def has_ids(self, ids: Ids) -> bool:
        return (
            self.has("user", ids.users)
            or self.has("session", ids.sessions)
            or self.has("trace", ids.traces)
            or (not any(ids.users) and self.has("own session", ids.sessions))
        )

    def covers(self, trace: Trace) -> bool:
        return bool(self) and self.has_ids(trace.ids)

    def touches(self, trace: Trace) -> bool:
        """Whether any of the trace's text is forgotten, if only in its history."""
        return self.covers(trace) or self.without_turns(trace) is not trace

    def has_turns_of(self, session_id: str | None) -> bool:
        return "turn" in self._marks and self.has("turn", [turn_id(session_id, "")])

    def without_turns(self, trace: Trace) -> Trace:
        """The trace, without the forgotten turns in its history."""
        kept = self.kept_history(trace.session_id, trace.history)
        return trace if len(kept) == len(trace.history) else replace(trace, history=kept)

    def kept_history(self, session_id: str | None, history: list[Message]) -> list[Message]:
        """A forgotten turn takes its whole exchange along, such as its tools' results."""
        if not self.has_turns_of(session_id):
            return history
        if session_id and self.has("history", [session_id]):
            return []
        kept = []
        for exchange in _exchanges(history):
            question = "\n".join(said.content for said in exchange if said.role == "user")
            texts = filter(str.strip, [question, *(said.content for said in exchange)])
            if not self.has("turn", (turn_id(session_id, text) for text in texts)):
                kept += exchange
        return kept

    def is_named_in(self, raw: str | None, owners: Iterable[str] | None = None) -> bool:
        """For a record that could not be read, in which any value may be the id."""
        if not self:
            return False
        values = {*(owners or ()), *_values_in(raw or "")}
        return any(self.has(kind, values) for kind in _ID_KINDS)

    def _mark(self, kind: IdKind, value: str) -> str:
        return digest(self._salt, kind, pseudonym(value))


def _exchanges(history: list[Message]) -> list[list[Message]]:
    """Each starts where the user starts to speak, as the turns of a conversation do."""
    exchanges: list[list[Message]] = []
    for said in history:
        if not exchanges or (said.role == "user" and exchanges[-1][-1].role != "user"):
            exchanges.append([])
        exchanges[-1].append(said)
    return exchanges


def _values_in(raw: str) -> Iterator[str]:
    for string in _JSON_STRING.findall(raw):
        with suppress(orjson.JSONDecodeError):
            yield orjson.loads(string).strip()
    yield from (cell.strip() for cell in _CELL.findall(raw))
    yield from (cell.strip(" \"'") for cell in re.split(r"[,;\t\r\n]", raw))
    yield from (word.strip(".") for word in _WORD.findall(raw))
