"""The two sides, from outputs, sources or records. A source is scored, and nothing is published."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from ragvigil.analysis.comparison import compare_sides
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.selection import Selection
from ragvigil.analysis.sides import Side
from ragvigil.comparison.result import Comparison
from ragvigil.errors import UsageError
from ragvigil.evaluation import RecordScorer, judge_all, place_for_replies
from ragvigil.metrics import Scorer, plan
from ragvigil.pipeline.batch import Counts
from ragvigil.pipeline.extraction import listing_of
from ragvigil.pipeline.inspection import valid_traces
from ragvigil.settings import Settings
from ragvigil.settings.places import source_of
from ragvigil.store.files import locate, storage_errors
from ragvigil.store.schemas import MARKER
from ragvigil.store.tables import Tables
from ragvigil.trace import Trace

MOST_TRACES = 50_000
"""In a source, whose traces are held in memory. An output has no such limit."""
MOST_QUESTIONS = 100
"""How many of the questions that got worse are fetched whole."""
_CHOSEN_FOR_FAILING = (
    "One side is a regression set. If its answers are still those that were chosen for failing, "
    "even the same version would beat them. For a fair verdict, have both versions answer afresh."
)

Place = str | list[Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class _Unscored:
    name: str
    traces: list[Trace]
    rejected: int = 0


def compare_values(
    segment: str, a: str, b: str, selection: Selection, settings: Settings
) -> Comparison:
    if a == b:
        raise UsageError(f"A and B are the same value of {segment}. Give two different ones.")
    scores = Scores.stored(settings)
    first, second = (
        _stored(
            f"{segment} = {value}",
            scores,
            replace(selection, segments={**selection.segments, segment: value}),
        )
        for value in (a, b)
    )
    return Comparison.of(compare_sides(first, second, settings, MOST_QUESTIONS))


def compare_places(
    a: Place, b: Place, selection: Selection, settings: Settings, llm: Any = None
) -> Comparison:
    # Both are read before either is scored, so that a mistake in B costs nothing.
    sides = [_read(place, selection, settings) for place in (a, b)]
    output = place_for_replies(settings)
    traces = [trace for side in sides if isinstance(side, _Unscored) for trace in side.traces]
    with Scorer(settings, output, llm) as scorer:
        if llm is None:
            scorer.require_cap_if_costly([traces])
        first, second = (
            _scored(side, scorer, settings) if isinstance(side, _Unscored) else side
            for side in sides
        )
    result = compare_sides(first, second, settings, MOST_QUESTIONS)
    if sum(map(_is_a_regression_set, sides)) == 1:
        result.notes.insert(0, _CHOSEN_FOR_FAILING)
    return Comparison.of(result)


def _is_a_regression_set(side: Side | _Unscored) -> bool:
    return isinstance(side, _Unscored) and "regression_set" in side.traces[0].metadata


def _read(place: Place, selection: Selection, settings: Settings) -> Side | _Unscored:
    if isinstance(place, str):
        at_place = settings.model_copy(update={"source": _checked(place)})
        if _is_an_output(uri := source_of(at_place)):
            return _stored(place, Scores(Tables(uri), settings), selection)
    if selection != Selection():
        raise UsageError(
            "A period or a segment chooses among an output's traces. "
            "Use `ragvigil run` on each source, and compare the outputs."
        )
    if isinstance(place, str):
        side = _read_source(place, at_place)
    else:
        with RecordScorer(settings) as reader:
            side = _Unscored(f"{len(place):,} records", reader.traces_of(place))
    if not side.traces:
        raise UsageError(f"{side.name}: there is no trace to compare. Try `ragvigil inspect`.")
    return side


def _checked(place: str) -> str:
    with suppress(ValidationError):
        if source := Settings(source=place).source:
            return source
    raise UsageError(
        "Give each side as a path, or as s3://bucket/prefix with no credentials in it."
    )


def _is_an_output(uri: str) -> bool:
    fs, path = locate(f"{uri}/{MARKER}")
    with storage_errors(uri):
        return bool(fs.isfile(path))


def _stored(name: str, scores: Scores, selection: Selection) -> Side:
    side = Side.stored(name, scores, selection.where(scores))
    if not side.answers:
        raise UsageError(f"{name}: no stored trace matches. Check the value, period and output.")
    return side


def _read_source(name: str, settings: Settings) -> _Unscored:
    traces: list[Trace] = []
    counts = Counts()
    for batch in valid_traces(listing_of(settings).objects, settings):
        traces += (replace(trace, raw=None) for trace in batch.traces)
        counts += batch.counts
        if len(traces) > MOST_TRACES:
            raise UsageError(
                f"{name} has over {MOST_TRACES:,} traces. "
                "Use `ragvigil run` on it, and compare its output."
            )
    if counts.are_mostly_bad:
        raise UsageError(
            f"Most of {name} is bad: {counts.quarantined:,} of {counts.read:,} records. "
            "`ragvigil inspect` lists the problems."
        )
    return _Unscored(name, traces, counts.quarantined)


def _scored(side: _Unscored, scorer: Scorer, settings: Settings) -> Side:
    as_judged = [plan(trace, settings).trace for trace in side.traces]
    judgements = judge_all(scorer, side.traces)
    return Side.judged(side.name, list(zip(as_judged, judgements, strict=True)), side.rejected)
