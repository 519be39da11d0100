"""The notes that a run or a dry run prints. A note names a trace, and quotes no text."""

from collections.abc import Iterator, Sequence

from attrs import Factory, frozen

from ragvigil.metrics.isolation import FAILED_ALONE
from ragvigil.pipeline.batch import ScoredBatch
from ragvigil.pipeline.isolation import NOT_VALIDATED
from ragvigil.sources import UNREADABLE
from ragvigil.trace import Trace

_MOST_NAMED = 10
_LONGEST_ID = 80


@frozen
class MissingFields:
    """What the traces so far have lacked."""

    traces: int = 0
    without_context_text: int = 0
    segments_found: frozenset[str] = Factory(frozenset)
    without_encoding: str | None = None
    """The first object whose code page was assumed."""

    def after(self, traces: Sequence[Trace]) -> "MissingFields":
        return MissingFields(
            self.traces + len(traces),
            self.without_context_text + sum(trace.contexts_lack_text for trace in traces),
            self.segments_found.union(*(trace.segments for trace in traces)),
            self.without_encoding
            or next((t.source for t in traces if t.encoding_is_assumed), None),
        )

    def notes(self, segments: Sequence[str]) -> Iterator[str]:
        if self.without_context_text:
            yield (
                f"{self.without_context_text:,} trace(s) have document ids, or a type's name such "
                "as System.Object[], in place of the contexts, so those are not scored. Record "
                "the passages' texts, or point `fields.contexts_field` at them."
            )
        if self.without_encoding:
            yield (
                f"CSV that is not UTF-8, such as {self.without_encoding}, is read as Windows-1252. "
                "Set `fields.encoding` to cp1252 if that is right, or else to its code page."
            )
        for name in segments:
            if self.traces and name not in self.segments_found:
                yield (
                    f"The segment {name} matches none of these {self.traces:,} trace(s). "
                    "Check its name against `ragvigil inspect --jsonl`."
                )


def notes_on_failures(scored: ScoredBatch) -> list[str]:
    """The traces and objects that failed by themselves, while the rest went on."""
    notes = [
        f"{rejected.place} is quarantined. {rejected.reason}"
        for rejected in scored.batch.rejected
        if rejected.reason.startswith((UNREADABLE, NOT_VALIDATED))
    ]
    for trace, judgements in scored.finished():
        reasons = (each.reason for each in judgements if each.status == "failed" and each.reason)
        if reason := next((text for text in reasons if text.startswith(FAILED_ALONE)), None):
            notes.append(f"{name_of(trace)} is published as failed. {reason}")
    more = len(notes) - _MOST_NAMED
    return notes[:_MOST_NAMED] + ([f"{more:,} more failed likewise."] if more > 0 else [])


def name_of(trace: Trace) -> str:
    return f"Trace {trace.trace_id[:_LONGEST_ID]} ({trace.source}:{trace.position})"
