"""Finding what an output holds of a user, a session or a trace. It changes nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.alerts.detect.traffic import MOST_TURNS
from ragvigil.analysis.segments import is_candidate, is_safe
from ragvigil.store.erasing import HAS_TEXT
from ragvigil.store.forgotten import Forgotten, IdKind, turn_id
from ragvigil.store.ledger import Ledger
from ragvigil.store.lookups import is_in
from ragvigil.store.rows import Row, as_json, stored_history
from ragvigil.store.schemas import segment_columns
from ragvigil.store.tables import Tables
from ragvigil.trace import Ids, Trace, pseudonym

Segment = tuple[str, str]
"""A name and a value."""

_ID_COLUMNS: dict[IdKind, str] = {"user": "user_id", "session": "session_id", "trace": "trace_id"}
_OF_SPANS = r'^\{"trace_id":"[^"]*","spans":'


@dataclass(kw_only=True)
class PersonalData:
    ids: list[tuple[IdKind, str]]
    """The ids to record as forgotten, so that later traces with them are left out."""
    traces: list[Row] = field(default_factory=list)
    """Rows of `scores`, without text. `segments` has only the values that may stay."""
    later_turns: list[Row] = field(default_factory=list)
    """Other rows whose history holds a forgotten turn, with that `history` shortened."""
    quarantined: set[str] = field(default_factory=set)
    """The keys of rows of `quarantine`."""
    segment_values: set[str] = field(default_factory=set)
    """Those that are personal, and that no other trace has."""

    @property
    def keys(self) -> list[str]:
        """Of the traces whose evidence and stored replies hold any of the text."""
        return [row["trace_key"] for row in (*self.traces, *self.later_turns)]


def find(ledger: Ledger, kind: IdKind, id_: str) -> PersonalData:
    """Everything that `forget` must remove for this id.

    Pending traces are removed first, so their sessions and turns are looked up in `forgotten`.
    """
    tables, state, recorded = ledger.tables, ledger.state, ledger.forgotten
    found = PersonalData(ids=[(kind, id_)])
    named = Forgotten().with_ids(found.ids)
    found.traces = [row for row in _rows(tables, _may_name(kind, id_)) if named.has_ids(_ids(row))]
    pending = [entry.trace for entry in state.pending if named.covers(entry.trace)]

    if kind == "user":
        sessions = _own_sessions(tables, found.traces, pending)
        sessions.update(_recorded_sessions(tables, recorded))
        found.ids += [("own session", session) for session in sessions]
        others = _rows(tables, is_in("session_id", sessions) & ~is_in("trace_key", found.keys))
        found.traces += [row for row in others if not any(_ids(row).users)]
    if kind == "trace":
        found.ids += _turns(tables, found.traces, pending)
        found.later_turns = list(_later_turns(tables, found, recorded))
    found.quarantined = set(_quarantined(tables, Forgotten().with_ids(found.ids)))
    gone = _drop_personal_segments(tables, found.traces, id_)
    # A value is removed from alerts under any name, so forgetting user 2 must spare version 2.
    watched = state.alerts.get("traffic", {})
    kept = {(name, value) for name, values in watched.items() for value in values} - gone
    found.segment_values = {value for _, value in gone} - {value for _, value in kept}
    return found


def _may_name(kind: IdKind, id_: str) -> pc.Expression:
    if kind == "trace":
        return pc.starts_with(pc.field("trace_id"), id_)
    where = is_in(_ID_COLUMNS[kind], [id_, pseudonym(id_)])
    for form in (orjson.dumps(id_)[1:-1].decode(), pseudonym(id_)):
        where |= pc.match_substring(pc.field("metadata"), form)
    return where


def _rows(tables: Tables, where: pc.Expression) -> Iterator[Row]:
    """Format 1 has a column for each segment, and no map."""
    named = segment_columns(tables.schema("scores"))
    columns = [*_ID_COLUMNS.values(), "trace_key", "timestamp", "source", "metadata", "segments"]
    for piece in tables.scan("scores", [*columns, *named], where):
        for row in piece.to_pylist(maps_as_pydicts="strict"):
            in_columns = {name: value for name in named if (value := row.pop(name)) is not None}
            yield row | {"segments": in_columns | (row["segments"] or {})}


def _ids(row: Row) -> Ids:
    metadata = orjson.loads(row["metadata"] or "{}")
    return Ids.of([row["trace_id"]], row["session_id"], row["user_id"], metadata)


def _own_sessions(tables: Tables, rows: list[Row], pending: list[Trace]) -> set[str]:
    """The user's sessions, with the turns that name no user. A shared id is not among them."""
    named = [*(row["session_id"] for row in rows), *(trace.session_id for trace in pending)]
    sessions = {session for session in named if session}
    others = is_in("session_id", sessions) & ~is_in("trace_key", [r["trace_key"] for r in rows])
    turns: Counter[str] = Counter()
    for row in _rows(tables, others):
        turns[row["session_id"]] += MOST_TURNS + 1 if any(_ids(row).users) else 1
    return {session for session in sessions if turns[session] <= MOST_TURNS}


def _recorded_sessions(tables: Tables, recorded: Forgotten) -> Iterator[str]:
    unnamed = pc.field("user_id").is_null() & pc.field("session_id").is_valid()
    for piece in tables.scan("scores", ["session_id"], unnamed) if recorded else ():
        sessions = piece["session_id"].unique().to_pylist()
        yield from (session for session in sessions if recorded.has("own session", [session]))


def _turns(tables: Tables, rows: list[Row], pending: list[Trace]) -> set[tuple[IdKind, str]]:
    """The ids by which the history of later turns gives these traces away."""
    where = is_in("trace_key", [row["trace_key"] for row in rows])
    where &= HAS_TEXT | pc.field("session_id").is_valid()  # One that is forgotten has neither.
    stored = tables.read("scores", ["session_id", "user_input", "response"], where).to_pylist()
    said = [tuple(row.values()) for row in stored]
    said += [(trace.session_id, trace.user_input, trace.response) for trace in pending]
    ids: set[tuple[IdKind, str]] = set()
    for session, *texts in said:
        ids.update(("turn", turn_id(session, text)) for text in ("", *filter(None, texts)))
        if session and not any(texts):
            ids.add(("history", session))
    return ids


def _later_turns(tables: Tables, found: PersonalData, recorded: Forgotten) -> Iterator[Row]:
    new = Forgotten().with_ids(found.ids)
    where = pc.field("history").is_valid()
    where &= ~is_in("trace_key", [row["trace_key"] for row in found.traces])
    # A session may be stored as its pseudonym in some rows only, so its id cannot be looked up.
    sessions = tables.read("scores", ["session_id"], where)["session_id"].unique().to_pylist()
    touched = [each for each in sessions if new.has_turns_of(each) or recorded.has_turns_of(each)]
    where &= is_in("session_id", touched)
    for piece in tables.scan("scores", ["trace_key", "session_id", "history"], where):
        for row in piece.to_pylist():
            session, history = row.pop("session_id"), stored_history(row)
            kept = new.kept_history(session, recorded.kept_history(session, history))
            if kept != history:
                yield row | {"history": as_json(kept)}


def _quarantined(tables: Tables, named: Forgotten) -> Iterator[str]:
    # Format 1 did not note whose spans it rejected, so they may be anybody's.
    is_unowned = pc.field("owners").is_null() & pc.match_substring_regex(pc.field("raw"), _OF_SPANS)
    yield from tables.read("quarantine", ["key"], is_unowned)["key"].to_pylist()
    for piece in tables.scan("quarantine", ["key", "raw", "owners"], HAS_TEXT):
        rows = piece.to_pylist()
        yield from (row["key"] for row in rows if named.is_named_in(row["raw"], row["owners"]))


def _drop_personal_segments(tables: Tables, rows: list[Row], id_: str) -> set[Segment]:
    """Change the rows, and return the segments that are then in no row at all."""
    ids = {row[name] for row in rows for name in ("user_id", "session_id")} - {None}
    ids |= {id_, pseudonym(id_)}
    pairs = {pair for row in rows for pair in row["segments"].items()}
    doubtful = {pair for pair in pairs if _is_id(pair, ids) or not _is_plain(*pair)}
    others = ~is_in("trace_key", [row["trace_key"] for row in rows])
    own = doubtful - set(_pairs_in(tables, doubtful, others))
    for row in rows:
        pairs_of_row = row["segments"].items()
        row["segments"] = dict(p for p in pairs_of_row if p not in own and not _is_id(p, ids))
    # In format 1, `user_id` and `session_id` served as segments from their own columns.
    return own | _only_in(tables, rows, others)


def _is_id(segment: Segment, ids: set[str]) -> bool:
    name, value = segment
    return name in ("user_id", "session_id") or (value in ids and not is_candidate(name))


def _is_plain(name: str, value: str) -> bool:
    return is_candidate(name) and is_safe(name, value)


def _pairs_in(tables: Tables, pairs: set[Segment], where: pc.Expression) -> Iterator[Segment]:
    for name in {name for name, _ in pairs}:
        for piece in tables.scan("scores", ["segments", name], where):
            in_map = pc.map_lookup(piece["segments"], pa.scalar(name), "first")
            values = {*in_map.unique().to_pylist(), *piece[name].unique().to_pylist()}
            yield from pairs.intersection((name, value) for value in values)


def _only_in(tables: Tables, rows: list[Row], others: pc.Expression) -> set[Segment]:
    own = set()
    for column in ("user_id", "session_id"):
        values = {row[column] for row in rows} - {None}
        shared = tables.read("scores", [column], others & is_in(column, values))[column]
        own |= {(column, value) for value in values.difference(shared.unique().to_pylist())}
    return own
