"""A comparison in words, the same for the terminal, a pull request and the page."""

from collections.abc import Iterator

from ragvigil.alerts.wording import plural
from ragvigil.analysis.comparison import ComparisonResult, Doubt, MetricDifference, SideSummary
from ragvigil.analysis.pairing import SHARES
from ragvigil.analysis.worse_questions import Answer, WorseQuestion
from ragvigil.judgement import FLAGGED_METRIC

HEADER = ("metric", "A", "B", "B less A", "interval", "questions", "B is")
METHOD = (
    "Each question counts once. The intervals allow for the number of metrics: all of them hold "
    "together 95 times in 100."
)
_TITLES = {
    "better": "B is better than A.",
    "worse": "B is worse than A.",
    "unclear": "It is unclear whether B is better than A.",
}
_MOST_CLAIMS = 3


def title(result: ComparisonResult) -> str:
    return _TITLES[result.verdict]


def explanation(result: ComparisonResult) -> Iterator[str]:
    for verdict in ("worse", "better"):
        if rows := [row for row in result.metrics if row.verdict == verdict]:
            yield f"B is {verdict} on {', '.join(dict.fromkeys(row.metric for row in rows))}."
    if result.doubt:
        yield from _of_doubt(result.doubt)
    if result.test == "paired":
        yield f"The test is paired, on the {plural(result.paired, 'question')} that both have."
    else:
        yield f"The test is unpaired, as the sides share {plural(result.paired, 'question')}."


def size_of(side: SideSummary) -> str:
    return f"{plural(side.answers, 'answer')} to {plural(side.questions, 'question')}"


def cells(row: MetricDifference, result: ComparisonResult) -> list[str]:
    """Under `HEADER`."""
    has_several = sum(other.metric == row.metric for other in result.metrics) > 1
    name = f"{row.metric} ({row.variant}, {row.judge})" if has_several else row.metric
    levels = (f"{mean:.1%}" if row.metric in SHARES else f"{mean:.3f}" for mean in (row.a, row.b))
    low, high = (_amount(end, row.metric, "+", unit="") for end in row.interval)
    change = _amount(row.difference, row.metric, "+")
    return [name, *levels, change, f"{low} to {high}", f"{row.questions:,}", row.verdict]


def judges(result: ComparisonResult) -> str:
    return ", ".join(dict.fromkeys(row.judge for row in result.metrics if row.judge))


def worse_heading(result: ComparisonResult, shown: int) -> str:
    heading = f"{plural(result.got_worse, 'question')} got worse"
    return f"{heading}; the first {shown}" if 0 < shown < result.got_worse else heading


def question_of(question: WorseQuestion) -> str:
    if question.user_input is None:
        return "The output does not keep this text."
    return " → ".join([*question.earlier_questions[-1:], question.user_input])


def side_by_side(question: WorseQuestion) -> list[tuple[str, str, str]]:
    """Rows of a label, A's text and B's. They hold trace text."""
    a, b = (dict(_lines(answer, question)) for answer in (question.a, question.b))
    labels = sorted({**b, **a}, key=lambda label: label == "trace")
    return [(label, a.get(label, ""), b.get(label, "")) for label in labels]


def _lines(answer: Answer, question: WorseQuestion) -> Iterator[tuple[str, str]]:
    if answer.response is not None:
        yield "answer", answer.response
    for metric, finding in answer.findings.items():
        score = answer.scores.get(metric)
        if metric in question.worse_on or (metric == FLAGGED_METRIC and finding):
            yield metric, finding if score is None else f"{score:.2f}: {finding}".rstrip(": ")
    claims = answer.evidence.get(FLAGGED_METRIC, {}).get("claims") or []
    unsupported = [claim for claim in claims if not claim["supported"]]
    for number, claim in enumerate(unsupported[:_MOST_CLAIMS], 1):
        yield f"unsupported {number}", claim["text"]
        yield f"nearest passage {number}", claim.get("passage") or "None."
    yield "trace", answer.trace_id


def _of_doubt(doubt: Doubt) -> Iterator[str]:
    worse, better, size = (
        _amount(amount, doubt.metric)
        for amount in (
            doubt.could_be_worse_by,
            doubt.could_be_better_by,
            doubt.difference_to_settle,
        )
    )
    yield f"On {doubt.metric}, B could be up to {worse} worse, or {better} better."
    if doubt.more_questions:
        more = plural(doubt.more_questions, "more question")
        yield f"About {more} for each side would settle a difference of {size}."
    else:
        yield f"These questions are enough to show a difference of {size}."


def _amount(change: float, metric: str, sign: str = "", unit: str = " points") -> str:
    return f"{100 * change:{sign}.1f}{unit}" if metric in SHARES else f"{change:{sign}.3f}"
