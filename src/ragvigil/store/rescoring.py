"""Reading stored traces back, and adding further judgements to them. `scores` does not change."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

import pyarrow.compute as pc

from ragvigil.judgement import LACKS_FIELD, Judgement
from ragvigil.store import erasing
from ragvigil.store.ledger import Ledger
from ragvigil.store.lookups import in_period, rows_of
from ragvigil.store.rows import TRACE_COLUMNS, Row, judgement_rows, stored_trace
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace

_OUTCOME = ["trace_key", "metric", "variant", "judge", "status", "applies", "reason"]


@dataclass(frozen=True, slots=True)
class StoredTrace:
    trace: Trace
    judgements: list[Row]
    """Those that it has, without their scores or evidence."""

    def lacks(self, metric: str, variant: str, judge: str) -> bool:
        """True unless that judge has scored it, or has read it and found nothing to judge."""
        return self._outcomes(metric, variant, judge).isdisjoint(("scored", "skipped"))

    def gains(self, new: Judgement) -> bool:
        """Whether to store `new`: not a repeat, nor a skip for a field that an earlier one had."""
        outcome = _outcome(new.status, new.reason, new.applies)
        identity = new.metric, new.variant, new.judge
        if outcome == "no field" and self._outcomes(new.metric) - {outcome}:
            return False
        return self.lacks(*identity) and outcome not in self._outcomes(*identity)

    def _outcomes(self, *identity: str) -> set[str]:
        return {
            _outcome(row["status"], row["reason"], row["applies"])
            for row in self.judgements
            if (row["metric"], row["variant"], row["judge"])[: len(identity)] == identity
        }


def stored_batches(
    tables: Tables, since: datetime | None, until: datetime | None, size: int
) -> Iterator[list[StoredTrace]]:
    """The period's traces that still have their text, `size` at a time, last published first.

    Each group of batches is a read of its own, since files may be merged during a long rescoring.
    """
    wanted = in_period(since, until) & erasing.HAS_TEXT
    counts: Counter[int] = Counter()
    for piece in tables.scan("scores", ["batch"], wanted):
        counts.update(piece["batch"].to_pylist())
    for group in _groups(counts, size):
        in_group = (pc.field("batch") >= min(group)) & (pc.field("batch") <= max(group))
        rows = tables.read("scores", TRACE_COLUMNS, wanted & in_group)
        rows = rows.sort_by([("timestamp", "descending"), ("trace_key", "ascending")])
        for start in range(0, len(rows), size):
            piece = rows.slice(start, size).to_pylist(maps_as_pydicts="strict")
            stored = _with_judgements(tables, [stored_trace(row) for row in piece])
            for each, row in zip(stored, piece, strict=True):
                if row["ends_conversation"] is None:
                    each.trace.ends_conversation = _was_judged_as_conversation(each)
            yield stored


def commit_judgements(
    ledger: Ledger, judged: Sequence[tuple[Trace, Sequence[Judgement]]], now: datetime
) -> int:
    """Add those of the judgements that are new, and return how many traces gained any."""

    def commit() -> int:
        stored = _with_judgements(ledger.tables, [trace for trace, _ in judged])
        erased = keys_without_text(ledger.tables, [each.trace for each in stored])
        gained = [
            judgement_rows(each.trace, new)
            for each, (_, judgements) in zip(stored, judged, strict=True)
            if (new := list(filter(each.gains, judgements)))
            if each.trace.key not in erased and not ledger.forgotten.touches(each.trace)
        ]
        if rows := list(chain.from_iterable(gained)):
            times = [row["timestamp"] for row in rows]
            entry = {"traces": len(gained), "earliest": min(times), "latest": max(times)}
            entry["metrics"] = sorted({row["metric"] for row in rows})
            # In this order: a reader that finds the entry must find its judgements.
            ledger.commit(ledger.state, now, judgements=rows, rescores=[entry])
        return len(gained)

    return ledger.until_committed(commit) if judged else 0


def keys_without_text(tables: Tables, traces: Sequence[Trace]) -> set[str]:
    """`forget` or retention may remove a trace's text while it is being scored."""
    rows = tables.read("scores", ["trace_key"], rows_of(traces) & ~erasing.HAS_TEXT)
    return set(rows["trace_key"].to_pylist())


def _groups(counts: Counter[int], size: int) -> Iterator[list[int]]:
    """Runs of neighbouring batches that hold at most `size` traces, or else one batch."""
    group: list[int] = []
    held = 0
    for batch in sorted(counts, reverse=True):
        if group and held + counts[batch] > size:
            yield group
            group, held = [], 0
        group.append(batch)
        held += counts[batch]
    if group:
        yield group


def _with_judgements(tables: Tables, traces: list[Trace]) -> list[StoredTrace]:
    times, time = [trace.timestamp for trace in traces], pc.field("timestamp")
    where = rows_of(traces) & (time >= min(times)) & (time <= max(times))
    found = defaultdict(list)
    for row in tables.read("judgements", _OUTCOME, where).to_pylist():
        found[row["trace_key"]].append(row)
    return [StoredTrace(trace, found[trace.key]) for trace in traces]


def _outcome(status: str, reason: str | None, applies: bool) -> str:
    """Two skips are not final: a golden set may supply a field, and a model know a language."""
    if (reason or "").startswith(LACKS_FIELD):
        return "no field"
    return "passed over" if status == "skipped" and applies else status


def _was_judged_as_conversation(stored: StoredTrace) -> bool:
    """Format 1 did not store where a conversation ends, but its judgements may show it."""
    return any(row["metric"] == "goal_accuracy" and row["applies"] for row in stored.judgements)
