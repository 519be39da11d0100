"""Which traces a query covers: a period, the values of some segments, or an incident."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis.lookalikes import spellings
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.segments import OTHER, segments_in
from ragvigil.errors import UsageError
from ragvigil.store.lookups import in_period, is_in
from ragvigil.store.schemas import TEXT
from ragvigil.store.tables import Tables
from ragvigil.trace import SEGMENT_FIELDS

_METADATA = "metadata."


@dataclass(frozen=True, slots=True)
class Selection:
    since: datetime | None = None
    until: datetime | None = None
    """Excluded from the period."""
    segments: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        segments: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    ) -> "Selection":
        """From what a user gave. A time with no zone is in UTC."""
        start, end = _in_utc(since), _in_utc(until)
        if start and end and start >= end:
            raise UsageError("The period is empty. Give a `since` that comes before `until`.")
        return cls(start, end, {name: str(value) for name, value in dict(segments).items()})

    def within_incident(self, tables: Tables, alert_id: str | None) -> "Selection":
        """The period and segment of an alert's latest incident, where none is given."""
        if not alert_id:
            return self
        rows = tables.read("alerts", where=pc.field("alert_id") == alert_id)
        changes = rows.sort_by([("batch", "ascending"), ("time", "ascending")]).to_pylist()
        states = [row["state"] for row in changes]
        # A suspicion that has passed sent no message, so it is not what the user asks about.
        wanted = "firing" if "firing" in states and states[-1] != "suspect" else "suspect"
        opened = [n for n, state in enumerate(states) if state == wanted]
        if not opened:
            raise UsageError("No alert has that id. Messages and `ragvigil run` show the ids.")
        alert, *after = changes[opened[-1] :]
        has_value = alert["segment"] and alert["segment_value"] != OTHER
        return replace(
            self,
            since=self.since or alert["since"] or alert["time"],
            until=self.until or (after[0]["time"] if after else None),
            segments={
                **({alert["segment"]: alert["segment_value"]} if has_value else {}),
                **self.segments,
            },
        )

    def where(self, scores: Scores) -> pc.Expression:
        """Selects rows of `scores`."""
        return self.resolved(scores).where_among(scores.tables, pc.scalar(True))

    def resolved(self, scores: Scores) -> "Selection":
        """With each segment under its full name. One that no trace has is an error."""
        named = {_full_name(scores, name): value for name, value in self.segments.items()}
        return replace(self, segments=named)

    def where_among(self, tables: Tables, among: pc.Expression) -> pc.Expression:
        """As `where`, once `resolved`. Only the metadata of the rows `among` is read."""
        where = among = among & self.in_period()
        for name, value in self.segments.items():
            where &= _has_value(tables, name, spellings(value), among)
        return where

    def in_period(self) -> pc.Expression:
        return in_period(self.since, self.until)


def _in_utc(time: datetime | str | None) -> datetime | None:
    if not time:
        return None
    try:
        parsed = datetime.fromisoformat(time) if isinstance(time, str) else time
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError("Write a time as 2026-03-01, or as 2026-03-01T09:30Z.") from None


def value_in_metadata(metadata: str | None, name: str) -> str | None:
    """A segment's value for a row that was stored without it: too early, or as looking personal."""
    if not metadata or not name.startswith(_METADATA) or _last_part(name) not in metadata:
        return None
    if (held := _at(orjson.loads(metadata), name.removeprefix(_METADATA))) is None:
        return None
    return held.strip() if isinstance(held, str) else orjson.dumps(held).decode()


def _full_name(scores: Scores, name: str) -> str:
    segments = segments_in(scores.tables, scores.settings)
    key = _METADATA + name.removeprefix(_METADATA)
    if name not in segments and key in segments:
        return key
    if name in segments or _is_column(scores.tables, name):
        return name
    if not any(_in_metadata(scores.tables, key, pc.scalar(True))):
        known = ", ".join(dict.fromkeys([*segments, *SEGMENT_FIELDS]))
        raise UsageError(f"No trace has {name}. Give a key of the metadata, or one of: {known}.")
    return key


def _is_column(tables: Tables, name: str) -> bool:
    schema = tables.schema("scores")
    return name in schema.names and not pa.types.is_nested(schema.field(name).type)


def _has_value(tables: Tables, name: str, values: list[str], among: pc.Expression) -> pc.Expression:
    stored = pc.map_lookup(pc.field("segments"), pa.scalar(name), "first")
    if _is_column(tables, name):
        stored = pc.coalesce(stored, pc.field(name).cast(TEXT))
    where = stored.isin(values)
    if name.startswith(_METADATA):
        unstored = _in_metadata(tables, name, among & stored.is_null())
        where |= is_in("trace_key", [key for key, held in unstored if held in values])
    return where


def _in_metadata(tables: Tables, name: str, among: pc.Expression) -> Iterator[tuple[str, str]]:
    """The key of each trace whose metadata has this segment, and its value."""
    may_have = pc.match_substring(pc.field("metadata"), _last_part(name))
    for piece in tables.scan("scores", ["trace_key", "metadata"], among & may_have):
        for key, metadata in zip(*piece.to_pydict().values(), strict=True):
            if (held := value_in_metadata(metadata, name)) is not None:
                yield key, held


def _last_part(name: str) -> str:
    return name.rpartition(".")[2]


def _at(holder: Any, path: str) -> Any:
    if not isinstance(holder, dict):
        return None
    first, _, rest = path.partition(".")
    return holder[path] if path in holder else _at(holder.get(first), rest)
