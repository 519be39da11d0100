"""Removing text on request, from every file under an output.

The first commit records whom to forget. A run that is at work then loses its race, plans again and
passes those traces over, so no more of their text arrives while the rest is removed. The rows of
`scores` are changed last, since a rerun after a crash finds everything else through them.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ragvigil import dashboard
from ragvigil.alerts.erasing import Renaming, quotes_in, without_removed_quotes
from ragvigil.judges.llm.reply_store import StoredReplies, forget_replies_of
from ragvigil.pipeline import pending_text, personal_data
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of
from ragvigil.store import erasing
from ragvigil.store.files import delete_files, partial_files
from ragvigil.store.forgotten import Forgotten, IdKind
from ragvigil.store.ledger import Ledger
from ragvigil.store.lookups import stored_among
from ragvigil.store.rows import Row
from ragvigil.store.schemas import TEXT_COLUMNS, segment_columns
from ragvigil.store.staging import State
from ragvigil.store.tables import Tables, again_if_replaced

_ALSO_PERSONAL = ("session_id", "context_ids", "question_key")
_WITH_SEGMENT_VALUES = {
    "alerts": ("segment_value", "summary", "diagnosis"),
    "runs": ("alerts",),
    "labels": ("segments",),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Removal:
    """What a request removes."""

    traces: int
    later_turns: int = 0
    quarantined: int
    pending: int
    quotes: int
    replies: int
    stray_replies: int
    """Replies of no stored trace, as from version 0.1 or a killed run. They may be about anyone."""
    period: tuple[datetime, datetime] | None
    named_in: Sequence[str] = ()
    """The columns that are kept although they hold the id."""


class ForgetRequest(ABC):
    def __init__(self, settings: Settings, kind: str) -> None:
        self._settings, self._kind = settings, kind
        self.tables = Tables.existing(output_of(settings))
        self._ledger = Ledger.outside_a_run(self.tables)

    def preview(self) -> Removal:
        """What `carry_out` would remove now."""
        self._ledger.catch_up()
        return again_if_replaced(self._preview)

    def carry_out(self, removal: Removal) -> None:
        output = self.tables.output
        unfinished_pages = partial_files(output)
        again_if_replaced(self._remove)
        receipt = {"kind": self._kind, "traces": removal.traces}
        # This also sweeps away the staged batches, which hold the rows as they were.
        self._commit(lambda state: (self._trimmed(state), [receipt]))
        erasing.delete_old_files(self.tables, [*TEXT_COLUMNS, *_WITH_SEGMENT_VALUES])
        dashboard.publish(self.tables, self._settings, datetime.now(UTC))
        delete_files(output, unfinished_pages)

    @abstractmethod
    def _preview(self) -> Removal: ...

    @abstractmethod
    def _remove(self) -> None: ...

    @abstractmethod
    def _without_pending_text(self, state: State) -> State: ...

    def _trimmed(self, state: State) -> State:
        state = self._without_pending_text(state)
        return state.but(alerts=without_removed_quotes(state.alerts, self.tables))

    def _replies(self, keys: list[str]) -> tuple[set[str], set[str], list[str]]:
        """The paths of those traces' replies, of the stray ones, and of the links to both."""
        stored = StoredReplies(self.tables.output)
        published = stored_among(self.tables, "scores", "trace_key", stored.trace_keys)
        pending = {entry.trace.key for entry in self._ledger.state.pending}
        known = pending | published
        chosen = {*keys, *self._changed_pending()}
        links = stored.links_of(chosen | (stored.trace_keys - known))
        return stored.asked_by(chosen), stored.not_asked_by(known), links

    def _changed_pending(self) -> set[str]:
        """The keys of the pending traces that lose any text."""
        state = self._ledger.state.but(spans=None)
        after = {entry.trace.key: entry for entry in self._without_pending_text(state).pending}
        return {entry.trace.key for entry in state.pending if after.get(entry.trace.key) != entry}

    def _delete_replies(self, keys: list[str]) -> None:
        delete_files(self.tables.output, chain.from_iterable(self._replies(keys)))

    def _removal(self, rows: pa.Table, keys: list[str], **more: Any) -> Removal:
        replies, strays, _ = self._replies(keys)
        state, times = self._ledger.state, pc.min_max(rows["timestamp"]).as_py()
        left = pending_text.count_with_text(self._without_pending_text(state))
        quoted = pa.array([quote["trace_id"] for quote in quotes_in(state.alerts)], pa.string())
        return Removal(
            traces=len(rows),
            pending=pending_text.count_with_text(state) - left,
            quotes=pc.is_in(quoted, rows["trace_id"].cast(pa.string())).true_count,
            replies=len(replies),
            stray_replies=len(strays),
            period=(times["min"], times["max"]) if rows else None,
            **more,
        )

    def _commit(self, change: Callable[[State], tuple[State, list[Row]]]) -> None:
        """Commit the next state, and new rows of `forgotten`."""

        def commit() -> None:
            forget_replies_of(self.tables.output, self._changed_pending())
            state, rows = change(self._ledger.state)
            self._ledger.commit(state, datetime.now(UTC), forgotten=rows)

        self._ledger.until_committed(commit)


class ForgetOne(ForgetRequest):
    """A user, a session or a trace, for good."""

    def __init__(self, settings: Settings, kind: IdKind, id_: str) -> None:
        super().__init__(settings, kind)
        self._id = kind, id_
        self._found = personal_data.PersonalData(ids=[self._id])

    def _preview(self) -> Removal:
        found = self._find()
        schema = self.tables.schema("scores")
        rows = pa.Table.from_pylist(
            found.traces, pa.schema(map(schema.field, ("trace_id", "timestamp")))
        )
        kind, id_ = self._id
        stay = ("source",) if kind == "trace" else ("trace_id", "source")
        return self._removal(
            rows,
            found.keys,
            later_turns=len(found.later_turns),
            quarantined=len(found.quarantined),
            named_in=[name for name in stay if any(id_ in row[name] for row in found.traces)],
        )

    def _remove(self) -> None:
        self._commit(self._with_marks)
        found, tables = self._find(), self.tables  # A run may have added more since `preview`.
        self._commit(self._with_marks)
        self._delete_replies(found.keys)
        self._rename_segment_values()
        _blank(tables, "quarantine", "key", list(found.quarantined))
        _blank(tables, "judgements", "trace_key", found.keys)
        _overwrite_scores(tables, found.later_turns, ["history"])

        segments = segment_columns(tables.schema("scores"))
        rows = [
            {"trace_key": row["trace_key"], "has_text": False, "segments": row["segments"]}
            | {name: row["segments"].get(name) for name in segments}
            for row in found.traces
        ]
        columns = [*TEXT_COLUMNS["scores"], *_ALSO_PERSONAL, "has_text", "segments", *segments]
        _overwrite_scores(tables, rows, columns)

    def _find(self) -> personal_data.PersonalData:
        self._found = personal_data.find(self._ledger, *self._id)
        return self._found

    def _with_marks(self, state: State) -> tuple[State, list[Row]]:
        salt = state.salt or secrets.token_hex(16)
        rows = Forgotten(salt).with_ids(self._found.ids).rows(but=self._ledger.forgotten)
        state = state.but(salt=salt, forgotten_in=self._ledger.number + 1)
        return self._without_pending_text(state), rows

    def _without_pending_text(self, state: State) -> State:
        state = pending_text.without_forgotten(state, Forgotten().with_ids(self._found.ids))
        return state.but(alerts=Renaming(self._found.segment_values).state(state.alerts))

    def _rename_segment_values(self) -> None:
        renaming = Renaming(self._found.segment_values)

        def reworded(column: str, cell: str) -> str:
            if column in ("segment_value", "summary"):
                return str(renaming.within(cell, column))
            old = orjson.loads(cell)
            if column == "segments":  # In `labels`: the filter that a sheet was sampled with.
                new = {name: renaming.within(of, "segment_value") for name, of in old.items()}
            else:
                new = renaming.within(old)
            return cell if new == old else orjson.dumps(new).decode()

        for name, columns in _WITH_SEGMENT_VALUES.items() if self._found.segment_values else ():
            for column in columns:
                erasing.reword(self.tables, name, column, partial(reworded, column))


class ForgetBefore(ForgetRequest):
    """The text and user id of every stored trace that is older than a time."""

    def __init__(self, settings: Settings, before: datetime) -> None:
        super().__init__(settings, "period")
        self._before = before

    def _preview(self) -> Removal:
        rows = self._older("scores", ["trace_id", "timestamp", "trace_key"])
        quarantined = len(self._older("quarantine", ["key"]))
        return self._removal(rows, rows["trace_key"].to_pylist(), quarantined=quarantined)

    def _remove(self) -> None:
        # A rescore may commit evidence during the first pass. After the second commit it loses its
        # race, looks again, and finds that the text has gone.
        for _ in range(2):
            self._commit(lambda state: (self._without_pending_text(state), []))
            erasing.remove_text(self.tables, self._before, with_expired=True)
        older = self.tables.read("scores", ["trace_key"], pc.field("timestamp") < self._before)
        self._delete_replies(older["trace_key"].to_pylist())

    def _older(self, name: str, columns: list[str]) -> pa.Table:
        where = erasing.older_than(self._before, name, with_expired=True)
        return self.tables.read(name, columns, where)

    def _without_pending_text(self, state: State) -> State:
        return pending_text.without_text_before(state, self._before)


def _blank(tables: Tables, name: str, key: str, keys: list[str]) -> None:
    rows = [{key: value, "has_text": False} for value in keys]
    erasing.overwrite(tables, name, rows, [key, *TEXT_COLUMNS[name], "has_text"])


def _overwrite_scores(tables: Tables, rows: list[Row], columns: list[str]) -> None:
    erasing.overwrite(tables, "scores", rows, ["trace_key", *columns])
