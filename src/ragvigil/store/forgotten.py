"""The record of whom `forget` has forgotten. It holds marks: salted hashes of the ids."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Literal, Self

import orjson
import pyarrow.compute as pc

from ragvigil.store.tables import Tables
from ragvigil.trace import Ids, Trace, digest, pseudonym

IdKind = Literal["user", "session", "trace", "own session", "turn"]
"""An `own session` is a forgotten user's, and covers its turns that name no user. A `turn` is a
forgotten trace's question or answer, which later turns hold as their history."""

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
        if not self.has_turns_of(session := trace.session_id):
            return trace
        kept = [
            said for said in trace.history if not self.has("turn", [turn_id(session, said.content)])
        ]
        return trace if len(kept) == len(trace.history) else replace(trace, history=kept)

    def is_named_in(self, raw: str | None, owners: Iterable[str] | None = None) -> bool:
        """For a record that could not be read, in which any value may be the id."""
        if not self:
            return False
        values = {*(owners or ()), *_values_in(raw or "")}
        return any(self.has(kind, values) for kind in _ID_KINDS)

    def _mark(self, kind: IdKind, value: str) -> str:
        return digest(self._salt, kind, pseudonym(value))


def _values_in(raw: str) -> Iterator[str]:
    for string in _JSON_STRING.findall(raw):
        with suppress(orjson.JSONDecodeError):
            yield orjson.loads(string).strip()
    yield from (cell.strip() for cell in _CELL.findall(raw))
    yield from (cell.strip(" \"'") for cell in re.split(r"[,;\t\r\n]", raw))
    yield from (word.strip(".") for word in _WORD.findall(raw))
