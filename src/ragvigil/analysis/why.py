"""What the bad answers have in common: their documents, their topics, and the gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal, NamedTuple, TypeVar

import pyarrow.compute as pc

from ragvigil.analysis.documents import DocumentSummary, rank_documents
from ragvigil.analysis.gaps import TopicCoverage, local_rating, rate_samples
from ragvigil.analysis.outcomes import Outcome, keep_one_judge, read_outcomes
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.selection import Selection
from ragvigil.analysis.similarities import similarities
from ragvigil.analysis.topics import MOST_CLUSTERED, topics_of
from ragvigil.store.schemas import WHY_NO_TEXT

LEAST_PAST = timedelta(days=7)
LEAST_TREND_Z = 3
LEAST_FOR_A_TREND = 20
_LONGEST_EXAMPLE = 300
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Trend = Literal["new", "rising", "steady", "falling"]


class Limits(NamedTuple):
    """Above `traces`, `questions` or `ratings`, `why` takes a sample and says so."""

    traces: int = 200_000
    questions: int = MOST_CLUSTERED
    ratings: int = 96
    compared: int = 100
    """The leading documents whose text is compared with their questions."""
    listed: int = 200
    trace_ids: int = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class TopicSummary:
    label: str
    example: str
    """Its most typical question."""
    traces: int
    share: float
    trend: Trend
    """Of its share of the questions: against the time before the period, or else within it."""
    flagged_share: float | None
    trace_ids: list[str]
    """The worst first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    label: str
    example: str
    traces: int
    unanswered: int
    refusals: int
    trace_ids: list[str]
    """First those that are known to be unanswered."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Why:
    traces: int = 0
    flagged_share: float | None = None
    documents: list[DocumentSummary] = field(default_factory=list)
    suspects: list[DocumentSummary] = field(default_factory=list)
    topics: list[TopicSummary] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    sampled: bool = False
    notes: list[str]


Listed = TypeVar("Listed", DocumentSummary, TopicSummary, Gap)
IN_FULL = Limits()


def find_why(scores: Scores, selection: Selection, limits: Limits = IN_FULL) -> Why:
    """A period that has a start is compared with the time before it."""
    since = selection.since
    if not (total := _count(scores, selection.where(scores))):
        return Why(notes=["No trace is in this selection."])
    where = _with_past(scores, selection).where(scores)
    read = read_outcomes(scores, where, limits.traces / (_count(scores, where) if since else total))
    during = [each for each in read if since is None or each.time >= since]
    by_other_judges = keep_one_judge(read, during)
    compare = partial(similarities, scores)
    documents, suspects, replaced = rank_documents(read, since, compare, limits.compared)

    asked = _sample_of_questions(read, since, limits.questions)
    asked_during = [each for each in asked if since is None or each.time >= since]
    with_text = sum(bool(each.question) for each in during)
    scale = total / max(len(during), 1) * with_text / max(len(asked_during), 1)
    topics, gaps, rated = _topics_and_gaps(scores, asked, since, scale, limits)

    sample = f"a random sample of {{:,}} of the {total:,} traces"
    notes = [
        text
        for applies, text in (
            (len(during) < total, f"Documents are counted in {sample.format(len(during))}."),
            (scale > 1, f"Topics and gaps are estimated from {sample.format(len(asked_during))}."),
            (rated, f"For the gaps, the local judge rated the contexts of {rated} traces."),
            (replaced > len(documents), f"The text of {replaced:,} documents changed."),
            (with_text < len(during), f"Some have no topic: their text was {WHY_NO_TEXT}."),
            (by_other_judges, f"{by_other_judges:,} scores of other judges are left out."),
            (_flagged_share(during) is None, "No trace has a faithfulness, so none is flagged."),
        )
        if applies
    ]
    return Why(
        traces=total,
        flagged_share=_flagged_share(during),
        documents=[_cut(each, limits) for each in documents[: limits.listed]],
        suspects=[_cut(each, limits) for each in suspects],
        topics=[_cut(each, limits) for each in topics[: limits.listed]],
        gaps=[_cut(each, limits) for each in gaps[: limits.listed]],
        sampled=len(during) < total or scale > 1,
        notes=notes,
    )


def _count(scores: Scores, where: pc.Expression) -> int:
    return sum(map(len, scores.tables.scan("scores", ["batch"], where)))


def _with_past(scores: Scores, selection: Selection) -> Selection:
    """The period, and as much time again before it."""
    if (since := selection.since) is None:
        return selection
    end = selection.until or scores.tables.greatest("scores", "timestamp") or since
    past = max(end - since, LEAST_PAST)
    return replace(selection, since=since - past if since - _EPOCH > past else None)


def _sample_of_questions(read: list[Outcome], since: datetime | None, limit: int) -> list[Outcome]:
    """Traces in their random order, up to `limit` distinct questions, a quarter for the past."""
    distinct: set[str] = set()
    sample = []
    for is_past, room in ((True, limit // 4), (False, limit)):
        for each in read:
            if each.question and is_past == bool(since and each.time < since):
                if each.question not in distinct and len(distinct) >= room:
                    break
                distinct.add(each.question)
                sample.append(each)
    return sample


def _topics_and_gaps(
    scores: Scores, asked: list[Outcome], since: datetime | None, scale: float, limits: Limits
) -> tuple[list[TopicSummary], list[Gap], int]:
    """Both worst first, and the number of traces whose contexts were rated."""
    in_period = [each for each in asked if since is None or each.time >= since]
    if not in_period:
        return [], [], 0
    has_past = len(asked) - len(in_period) >= LEAST_FOR_A_TREND
    split = since if since and has_past else sorted(o.time for o in in_period)[len(in_period) // 2]
    sides = _sides(asked, split)

    summaries, coverages = [], []
    for topic in topics_of([o.question or "" for o in asked], scores.settings.judge.models_dir):
        members = [asked[position] for position in topic.members]
        if traces := [each for each in members if since is None or each.time >= since]:
            worst_first = sorted(traces, key=lambda o: (not o.is_flagged, o.faithfulness or 0))
            summaries.append(
                TopicSummary(
                    label=topic.label,
                    example=(traces[0].question or "")[:_LONGEST_EXAMPLE],
                    traces=round(scale * len(traces)),
                    share=round(len(traces) / len(in_period), 4),
                    trend=_trend(_sides(members, split), sides),
                    flagged_share=_flagged_share(traces),
                    trace_ids=[each.trace_id for each in worst_first],
                )
            )
            coverages.append(TopicCoverage(sorted(traces, key=lambda each: each.trace_key)))

    rate_samples(coverages, local_rating(scores), limits.ratings)
    usual = sum(len(each.unanswered) for each in coverages) / len(in_period)
    pairs = list(zip(summaries, coverages, strict=True))
    gaps = [_gap(summary, found, scale) for summary, found in pairs if found.is_gap(usual)]
    level = _flagged_share(in_period) or 0
    pairs.sort(key=lambda pair: (len(pair[1].traces) < 3, -_excess(pair[1].traces, level)))
    return (
        [summary for summary, _ in pairs],
        sorted(gaps, key=lambda gap: -gap.unanswered),
        sum(each.tried for each in coverages),
    )


def _gap(topic: TopicSummary, coverage: TopicCoverage, scale: float) -> Gap:
    answered = {each.trace_key for each, is_unanswered in coverage.rated if not is_unanswered}
    likely = [
        each for each in coverage.unrated if coverage.rated and each.trace_key not in answered
    ]
    return Gap(
        label=topic.label,
        example=topic.example,
        traces=topic.traces,
        unanswered=round(scale * coverage.estimate),
        refusals=round(scale * sum(each.is_refusal for each in coverage.traces)),
        trace_ids=list(dict.fromkeys(each.trace_id for each in (*coverage.seen, *likely))),
    )


def _sides(outcomes: Sequence[Outcome], split: datetime) -> tuple[int, int]:
    before = sum(each.time < split for each in outcomes)
    return before, len(outcomes) - before


def _trend(topic: tuple[int, int], everything: tuple[int, int]) -> Trend:
    """Whether more of the topic's traces lie after the split than of all traces."""
    expected, count = everything[1] / sum(everything), sum(topic)
    z = (topic[1] - count * expected) / max(math.sqrt(count * expected * (1 - expected)), 1)
    if abs(z) < LEAST_TREND_Z:
        return "steady"
    return "falling" if z < 0 else "rising" if topic[0] else "new"


def _flagged_share(outcomes: Sequence[Outcome]) -> float | None:
    flags = [each.is_flagged for each in outcomes if each.faithfulness is not None]
    return round(sum(flags) / len(flags), 4) if flags else None


def _excess(traces: Sequence[Outcome], level: float) -> float:
    """Flagged answers above the usual level, scaled so that a tiny topic does not rank first."""
    flags = [each.is_flagged for each in traces if each.faithfulness is not None]
    return (sum(flags) - level * len(flags)) / math.sqrt(len(flags) + 5)


def _cut(entry: Listed, limits: Limits) -> Listed:
    return replace(entry, trace_ids=entry.trace_ids[: limits.trace_ids])
