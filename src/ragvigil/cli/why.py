"""`ragvigil why`."""

from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import click

from ragvigil.cli import options

if TYPE_CHECKING:
    from ragvigil.analysis.documents import DocumentSummary
    from ragvigil.analysis.selection import Selection
    from ragvigil.analysis.why import Gap, TopicSummary, Why

_SHOWN = 10
_LONGEST_DETAIL = 300


class _Item(NamedTuple):
    name: str
    figures: str
    detail: str
    trace_id: str


@click.command()
@click.option("--alert", metavar="ALERT_ID", help="The period and segment of this alert.")
@options.segment_option
@options.since_option
@options.until_option
@options.json_option
@options.output_option
@options.config_option
def why(
    alert: str | None,
    segments: dict[str, str],
    since: datetime | None,
    until: datetime | None,
    as_json: bool,
    output: str | None,
    config: str | None,
) -> None:
    """Say what the bad answers have in common: documents, topics and gaps.

    \b
      ragvigil why --since 2026-03-01
      ragvigil why --alert 5f0c2a91d3b7e648
    """
    from ragvigil.analysis.scores import Scores
    from ragvigil.analysis.selection import Selection
    from ragvigil.analysis.why import find_why
    from ragvigil.cli.display import print_json
    from ragvigil.settings import load_settings

    scores = Scores.stored(load_settings(config, output=output))
    selection = Selection.of(since, until, segments).within_incident(scores.tables, alert)
    found = find_why(scores, selection)
    if as_json:
        print_json(found)
    else:
        _print_period(selection)
        _print(found)


def _print_period(selection: "Selection") -> None:
    from ragvigil.cli.display import plain, say

    ends = {"from": selection.since, "until": selection.until}
    if parts := [f"{word} {time:%Y-%m-%d %H:%M} UTC" for word, time in ends.items() if time]:
        say(plain(f"Period: {' '.join(parts)}."))


def _print(found: "Why") -> None:
    from ragvigil.cli.display import plain, say

    if found.traces:
        say(plain(f"{found.traces:,} traces. Flagged: {_share(found.flagged_share)}.", "bold"))
        say()
        none = "None is retrieved for flagged answers more than chance explains."
        _print_list("Documents", list(map(_document, found.documents)), if_empty=none)
        if found.suspects:
            remark = "Chance, or a hard question, can explain these."
            _print_list("Suspects", list(map(_document, found.suspects)), remark)
        none = "No topic mostly ends in refusals, or in contexts that do not answer."
        _print_list("Gaps", list(map(_gap, found.gaps)), if_empty=none)
        _print_list("Topics", list(map(_topic, found.topics)), if_empty="No question is kept.")
    for note in found.notes:
        say(plain(note, "dim"))


def _print_list(title: str, items: list[_Item], remark: str = "", if_empty: str = "") -> None:
    """Not a table, which would break the ids across lines in a narrow terminal."""
    from ragvigil.cli.display import plain, say

    if len(items) > _SHOWN:
        remark = f"(the first {_SHOWN} of {len(items)})"
    say(plain(title, "bold"), plain(remark if items else if_empty, "dim"))
    for item in items[:_SHOWN]:
        say(" ", plain(item.name, "bold"), f" {item.figures}")
        if item.detail:
            say("   ", plain(item.detail, most=_LONGEST_DETAIL))
        say("   ", plain(f"trace {item.trace_id}", "dim"))
    say()


def _document(found: "DocumentSummary") -> _Item:
    figures = f"{found.flagged:,} of {found.traces:,} flagged"
    return _Item(found.id, figures, found.note, found.trace_ids[0])


def _gap(gap: "Gap") -> _Item:
    figures = f"{gap.unanswered:,} of {gap.traces:,} unanswered, {gap.refusals:,} refused"
    return _Item(gap.label, figures, _example(gap), gap.trace_ids[0])


def _topic(topic: "TopicSummary") -> _Item:
    figures = f"{topic.traces:,} asked, {topic.trend}, flagged: {_share(topic.flagged_share)}"
    return _Item(topic.label, figures, _example(topic), topic.trace_ids[0])


def _example(found: "Gap | TopicSummary") -> str:
    return "" if found.example == found.label else f"Such as: {found.example}"


def _share(share: float | None) -> str:
    return "no score" if share is None else f"{share:.0%}"
