"""Finding traces by text, id, segment, period and score.

An index in memory says which words, times and scores each block of batches has, so a search reads
only the blocks that can match. What it returns is always read from the tables. Contexts are most of
the text and are not indexed, so a search that needs them reads every block of its period.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ragvigil.analysis.lookalikes import spellings
from ragvigil.analysis.lookup import TEXT_ID, text_id
from ragvigil.analysis.scores import Scores, segment_column
from ragvigil.analysis.segments import segments_in
from ragvigil.analysis.selection import Selection, value_in_metadata
from ragvigil.errors import UsageError
from ragvigil.judgement import FLAGGED_METRIC

PAGE = 20
SECONDS = 0.7
"""A search then returns what it has, with a cursor to go on from."""

_BLOCK_TRACES = 5000
_UNINDEXED_STEP = 10
_TEXTS = ["trace_id", "user_input", "response", "context_ids"]
_CONTEXTS = "retrieved_contexts"
_NEWEST_FIRST = [("batch", "descending"), ("timestamp", "descending"), ("trace_key", "ascending")]


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    text: str = ""
    """Each of its words is in the id, the question, the answer or a document's id, in any case."""
    in_contexts: bool = False
    """A word may also be in the text of a context."""
    selection: Selection = field(default_factory=Selection)
    metric: str = FLAGGED_METRIC
    least: float | None = None
    most: float | None = None

    @property
    def words(self) -> list[list[str]]:
        """The spellings of each word, of which any will do."""
        words = pc.utf8_lower(pa.array(self.text.split(), pa.string())).to_pylist()
        return list(map(spellings, words))

    @property
    def has_text_id(self) -> bool:
        return any(word[-1].startswith(TEXT_ID) for word in self.words)

    @property
    def reads_contexts(self) -> bool:
        return self.has_text_id or (self.in_contexts and bool(self.words))

    @property
    def limits_score(self) -> bool:
        return self.least is not None or self.most is not None


class Cursor(NamedTuple):
    """Go on from this batch downwards, leaving out the first few matches."""

    batch: int
    skip: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class IndexBlock:
    batches: range
    traces: int
    words: bytes
    """Every distinct word in lower case, between spaces."""
    times: tuple[datetime, datetime]
    scores: dict[str, tuple[float | None, float | None]]
    values: dict[str, frozenset[str | None]]

    def has(self, words: list[list[str]]) -> bool:
        return all(any(each.encode() in self.words for each in word) for word in words)

    def may_match(self, query: Query, words: list[list[str]], has_present_scores: bool) -> bool:
        chosen = query.selection
        if (chosen.since and self.times[1] < chosen.since) or (
            chosen.until and self.times[0] >= chosen.until
        ):
            return False
        for name, value in chosen.segments.items():
            if name in self.values and self.values[name].isdisjoint(spellings(value)):
                return False
        if query.limits_score and has_present_scores:
            low, high = self.scores.get(query.metric, (None, None))
            if low is None or high is None or not _is_within(query, low, high):
                return False
        return self.has(words)


class Index:
    """One thread refreshes it, while others search with whatever it has so far."""

    def __init__(self) -> None:
        self._blocks: tuple[IndexBlock, ...] = ()
        self.is_closed = False
        self._version = 0
        self._basis: object = None

    def refresh(self, scores: Scores) -> None:
        """Index the new batches. After a rescore or a removal of text, start again."""
        tables = scores.tables
        version = tables.version("scores")
        if scores.basis != self._basis or not tables.has_only_grown("scores", self._version):
            self._blocks = ()
        self._version, self._basis = version, scores.basis
        if (tables.greatest("scores", "batch") or 0) < self._end:
            return
        if self._blocks and self._blocks[-1].traces < _BLOCK_TRACES:
            self._blocks = self._blocks[:-1]
        sizes: Counter[int] = Counter()
        for piece in tables.scan("scores", ["batch"], pc.field("batch") >= self._end):
            counts = piece["batch"].value_counts().to_pylist()
            sizes.update({count["values"]: count["counts"] for count in counts})
        segments, traces, last = segments_in(tables, scores.settings), 0, max(sizes, default=0)
        for batch in sorted(sizes):
            if self.is_closed:
                return
            traces += sizes[batch]
            if traces >= _BLOCK_TRACES or batch == last:
                self._blocks += (_block(scores, range(self._end, batch + 1), segments),)
                traces = 0

    def search(
        self, scores: Scores, query: Query, cursor: Cursor | None = None
    ) -> tuple[list[dict[str, Any]], Cursor | None]:
        """A page of matches, the latest published first, and a cursor if there may be more."""
        deadline = time.monotonic() + SECONDS
        if query.limits_score and query.metric not in scores.metrics:
            raise UsageError(f"Give one of these metrics: {', '.join(scores.metrics)}.")
        top, skip = cursor or Cursor(scores.tables.greatest("scores", "batch") or 0)
        query = replace(query, selection=query.selection.resolved(scores))
        found: list[dict[str, Any]] = []
        for number, batches in enumerate(self._candidates(scores, query, top)):
            if len(found) == PAGE or (number and time.monotonic() > deadline):
                return found, Cursor(batches[-1], skip)
            where = query.selection.where_among(scores.tables, _in(batches))
            matches = _matches(scores, query, where)
            taken = matches.slice(skip, PAGE - len(found)).to_pylist() if matches else []
            found += taken
            if skip + len(taken) < len(matches):
                return found, Cursor(batches[-1], skip + len(taken))
            skip = max(skip - len(matches), 0)
        return found, None

    def may_hold(self, trace_id: str) -> pc.Expression:
        """The rows of `scores` among which a trace with this id would be."""
        blocks, words = self._blocks, Query(text=trace_id).words
        holding = [b.batches for b in blocks if b.has(words)]
        where = pc.field("batch") >= (blocks[-1].batches.stop if blocks else 0)
        return where | _in(range(holding[0].start, holding[-1].stop)) if holding else where

    @property
    def _end(self) -> int:
        return self._blocks[-1].batches.stop if self._blocks else 0

    def _candidates(self, scores: Scores, query: Query, top: int) -> Iterator[range]:
        blocks, has_present_scores = self._blocks, scores.basis == self._basis
        end = blocks[-1].batches.stop if blocks else 0
        for stop in range(top + 1, end, -_UNINDEXED_STEP):
            yield range(max(stop - _UNINDEXED_STEP, end), stop)
        words = [] if query.reads_contexts else query.words
        for block in reversed(blocks):
            if block.batches.start <= top and block.may_match(query, words, has_present_scores):
                yield range(block.batches.start, min(block.batches.stop, top + 1))


def _in(batches: range) -> pc.Expression:
    return (pc.field("batch") >= batches.start) & (pc.field("batch") < batches.stop)


def _is_within(query: Query, low: float, high: float) -> bool:
    return (query.least is None or high >= query.least) and (
        query.most is None or low <= query.most
    )


def _read(scores: Scores, columns: Sequence[str], where: pc.Expression) -> pa.Table:
    pieces = list(scores.scan(list(dict.fromkeys(columns)), where))
    return pa.Table.from_batches(pieces) if pieces else pa.table({})


def _searched_text(rows: pa.Table, query: Query) -> pa.ChunkedArray:
    parts = [*(rows[name] for name in _TEXTS[:-1]), _joined(rows["context_ids"])]
    if query.in_contexts:
        parts.append(_joined(rows[_CONTEXTS]))
    if query.has_text_id:
        ids = [" ".join(map(text_id, texts or ())) for texts in rows[_CONTEXTS].to_pylist()]
        parts.append(pa.array(ids, pa.string()))
    return pc.utf8_lower(pc.binary_join_element_wise(*parts, " ", null_handling="replace"))


def _joined(column: pa.ChunkedArray) -> pa.Array:
    lists = column.combine_chunks()
    # A null in a list would make all of it null.
    return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null("")), " ")


def _block(scores: Scores, batches: range, segments: Sequence[str]) -> IndexBlock:
    columns = [*_TEXTS, "timestamp", "metadata", *scores.metrics, *map(segment_column, segments)]
    rows = _read(scores, columns, _in(batches))
    words = pc.list_flatten(pc.ascii_split_whitespace(_searched_text(rows, Query()))).unique()

    def extremes(name: str) -> tuple[Any, Any]:
        found = pc.min_max(rows[name]).as_py()
        return found["min"], found["max"]

    def values(name: str) -> frozenset[str | None]:
        stored = rows[segment_column(name)]
        others = rows["metadata"].filter(stored.is_null()).unique().to_pylist()
        unstored = (value_in_metadata(metadata, name) for metadata in others)
        return frozenset([*stored.unique().to_pylist(), *unstored])

    return IndexBlock(
        batches=batches,
        traces=len(rows),
        words=" ".join(words.to_pylist()).encode(),
        times=extremes("timestamp"),
        scores={metric: extremes(metric) for metric in scores.metrics},
        values={name: values(name) for name in segments},
    )


def _matches(scores: Scores, query: Query, where: pc.Expression) -> pa.Table:
    shown = ["trace_id", "trace_key", "batch", "timestamp", "user_input", *scores.metrics]
    searched = [*(_TEXTS if query.words else ()), *([_CONTEXTS] if query.reads_contexts else ())]
    rows = _read(scores, [*shown, *searched], where)
    if not rows:
        return rows
    keep = pc.scalar(True)
    if query.words:
        rows = rows.append_column("searched text", _searched_text(rows, query))
    for word in query.words:
        keep &= reduce(or_, (pc.match_substring(pc.field("searched text"), each) for each in word))
    if query.least is not None:
        keep &= pc.field(query.metric) >= query.least
    if query.most is not None:
        keep &= pc.field(query.metric) <= query.most
    return rows.filter(keep).select(shown).sort_by(_NEWEST_FIRST)
