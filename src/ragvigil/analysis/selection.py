"""Which traces a query covers: a period, the values of some segments, or an incident."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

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
        opened = [n for n, row in enumerate(changes) if row["state"] in ("firing", "suspect")]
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
        where = self.in_period()
        for name, value in self.segments.items():
            where &= _has_value(scores, name, value)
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


def _has_value(scores: Scores, name: str, value: str) -> pc.Expression:
    schema = scores.tables.schema("scores")
    segments = segments_in(scores.tables, scores.settings)
    if name not in segments and _METADATA + name in segments:
        name = _METADATA + name
    in_map = pc.map_lookup(pc.field("segments"), pa.scalar(name), "first")
    if name in schema.names and not pa.types.is_nested(schema.field(name).type):
        return pc.coalesce(in_map, pc.field(name).cast(TEXT)) == value
    if name in segments:
        return in_map == value
    keys = _keys_with(scores.tables, name.removeprefix(_METADATA), value)
    if keys is None:
        known = ", ".join(dict.fromkeys([*segments, *SEGMENT_FIELDS]))
        raise UsageError(f"No trace has {name}. Give a key of the metadata, or one of: {known}.")
    return is_in("trace_key", keys)


def _keys_with(tables: Tables, path: str, value: str) -> list[str] | None:
    """The traces whose metadata has this value. None if no trace has the key at all."""
    found = {}
    may_have_key = pc.match_substring(pc.field("metadata"), path.rpartition(".")[2])
    for piece in tables.scan("scores", ["trace_key", "metadata"], may_have_key):
        for key, metadata in zip(*piece.to_pydict().values(), strict=True):
            if (held := _at(orjson.loads(metadata), path)) is not None:
                found[key] = held if isinstance(held, str) else orjson.dumps(held).decode()
    return [key for key, held in found.items() if held == value] if found else None


def _at(holder: Any, path: str) -> Any:
    if not isinstance(holder, dict):
        return None
    first, _, rest = path.partition(".")
    return holder[path] if path in holder else _at(holder.get(first), rest)
