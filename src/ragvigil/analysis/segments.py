"""Which segments are followed, and which of their values get a series of their own.

With no `segments` setting, they are `model` and the metadata keys that have a few short, recurring
values. Those values reach messages, so a key or a value that could be personal is never taken.
"""

import heapq
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from ragvigil.privacy import PLACEHOLDER
from ragvigil.settings import Settings
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace, digest

FOLLOWED = 50
OTHER = "(other)"
"""The series that pools every value that is not followed. A trace with no value is in neither."""

MOST_CHOSEN = 10
MOST_COUNTED = 100
COUNTED_TRACES = 2000
"""Counting starts again after this many traces, so that old versions do not pile up."""
LEAST_TRACES = 10
RECENT_BATCHES = 10

SegmentRole = Literal["retrieval", "generation", "release", "audience"]

_ROLE_WORDS: dict[SegmentRole, str] = {
    "retrieval": "retriever retrieval index embedding embeddings embedder reranker rerank chunk "
    "chunker chunking corpus kb search k",
    "generation": "model llm prompt template temperature generator",
    "release": "version release build deploy deployment commit revision variant experiment arm "
    "config pipeline",
    "audience": "tenant org organization organisation workspace team department topic category "
    "intent domain language lang locale region country channel platform product plan tier",
}
_PRIVATE_WORDS = (
    "id ids uid uuid guid key token secret password hash session thread conversation request "
    "user username login handle nickname name firstname lastname surname fullname person who by "
    "customer client account member contact author owner agent assignee operator rep employee "
    "buyer seller guest visitor approver creator editor "
    "staff manager reviewer requester caller sender recipient patient doctor student teacher "
    "email mail phone mobile ip host hostname address addr street city town zip postcode postal "
    "location lat lon url uri path file birth dob age gender "
    "text message comment note notes query question answer title subject description summary"
)
_MISLEADING_WORDS = (
    "date time timestamp hour day weekday week month year at "
    "feedback rating thumbs score label faithful"
)
"""A date would seem to begin with every incident, and a rating would seem to cause it."""
_KIND_WORDS = ("version", "type", "kind", "tier", "plan", "role", "model", "language", "region")

_SHORT = re.compile(r"[\w.:/+-]{1,60}( [\w.&/+()-]{1,20}){0,2}")
_IDENTIFIER = re.compile(r"://|\d+\.\d+\.\d+\.\d+|[0-9a-f]{8}-[0-9a-f]{4}|[0-9a-f]{16}|^\+?\d+ ")
_PERSONAL = re.compile(r"\d{5}|\d{3}\W\d{3}|^[^\W\d_]+\.[^\W\d_]+$")


def is_listed(settings: Settings) -> bool:
    """Whether the user chose the segments. An empty list is a choice."""
    return "segments" in settings.model_fields_set


def busiest(
    counts: Mapping[str, float], limit: int = FOLLOWED, keep: Collection[str] = ()
) -> list[str]:
    """The values to follow, busiest first. Those in `keep` come before all others."""
    values = (value for value in counts if value != OTHER)
    return heapq.nsmallest(
        limit, values, key=lambda value: (value not in keep, -counts[value], value)
    )


@lru_cache(1024)
def role_of(segment: str) -> SegmentRole | None:
    """What a segment describes, going by its name: a part of the application, or its users."""
    words = _words(segment)
    return next((role for role, of in _ROLE_WORDS.items() if set(words) & set(of.split())), None)


def is_release(segment: str) -> bool:
    return role_of(segment) not in ("audience", None)


def segments_in(tables: Tables, settings: Settings) -> list[str]:
    """The listed segments, or else those that the latest traces were published with."""
    if is_listed(settings):
        return settings.segments
    is_recent = pc.field("batch") > (tables.greatest("scores", "batch") or 0) - RECENT_BATCHES
    names: set[str] = set()
    for piece in tables.scan("scores", ["segments"], is_recent):
        if pa.types.is_map(piece["segments"].type):
            names.update(piece["segments"].keys.unique().to_pylist())
    return sorted(names, key=lambda name: (name != "model", name))


class Count(BaseModel):
    traces: int = 0
    unsafe: int = 0
    values: list[str] = []
    """Short hashes, since the key may yet prove to be personal."""


class Census(BaseModel):
    """Counts the values of each key as traces are published, and chooses the keys to follow."""

    chosen: list[str] = []
    traces: int = 0
    counts: dict[str, Count] = {}

    def label(self, traces: Sequence[Trace]) -> list[Trace]:
        """Count the traces, and give them their values of the chosen segments."""
        found = [self._count(trace) for trace in traces]
        self._choose()
        return [
            replace(trace, segments={name: values[name] for name in self.chosen if name in values})
            for trace, values in zip(traces, found, strict=True)
        ]

    def _count(self, trace: Trace) -> dict[str, str]:
        self.traces += 1
        safe = {}
        for name, value in _candidates(trace.model, trace.metadata):
            if name not in self.counts and len(self.counts) < MOST_COUNTED:
                self.counts[name] = Count()
            if (count := self.counts.get(name)) is None:
                continue
            count.traces += 1
            if not is_safe(name, value):
                count.unsafe += 1
                continue
            safe[name] = value
            if len(count.values) <= FOLLOWED and (key := digest(value)[:4]) not in count.values:
                count.values.append(key)
        return safe

    def _choose(self) -> None:
        recurring = []
        for name, count in self.counts.items():
            if count.unsafe > count.traces / 10 or len(count.values) > FOLLOWED:
                self.chosen = [other for other in self.chosen if other != name]
            elif count.traces >= max(LEAST_TRACES, (2 if role_of(name) else 4) * len(count.values)):
                recurring.append(name)
        if self.traces >= COUNTED_TRACES:
            self.chosen = [name for name in self.chosen if name in self.counts]
            self.traces, self.counts = 0, {}
        names = dict.fromkeys([*self.chosen, *recurring])
        self.chosen = sorted(names, key=lambda name: role_of(name) is None)[:MOST_CHOSEN]


def _candidates(model: str | None, metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if model:
        yield "model", model
    for key, value in metadata.items():
        inner = value.items() if isinstance(value, dict) else [(None, value)]
        for part, leaf in inner:
            name = f"metadata.{key}.{part}" if part else f"metadata.{key}"
            if isinstance(leaf, str | int | float) and leaf != "" and is_candidate(name):
                yield name, str(leaf).lower() if isinstance(leaf, bool) else str(leaf).strip()


@lru_cache(1024)
def is_candidate(name: str) -> bool:
    """Whether a key's name allows it. `agent` may be a person, but `agent_version` is not."""
    words = _words(name)
    if not words or not re.fullmatch(r"[\w.-]{1,60}", name):
        return False
    if words[-1] in _KIND_WORDS:
        return True
    if len(words) > 1 and (
        (words[-1] == "name" and role_of(words[-2]))
        or (words[-1] == "id" and is_release(words[-2]))
    ):
        words = words[:-1]
    return not set(words) & set(f"{_PRIVATE_WORDS} {_MISLEADING_WORDS}".split())


@lru_cache(4096)
def is_safe(name: str, value: str) -> bool:
    if (
        not _SHORT.fullmatch(value)
        or PLACEHOLDER.search(value)
        or _IDENTIFIER.search(value.lower())
    ):
        return False
    if is_release(name):
        return True
    if _PERSONAL.search(value):
        return False
    # Under a key of unknown meaning, words with spaces or a capital may be somebody's name.
    return role_of(name) is not None or not (" " in value or re.match("[A-Z][a-z]|[^ -~]", value))


def _words(name: str) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name.removeprefix("metadata."))
    return re.findall("[a-z]+", spaced.lower())
