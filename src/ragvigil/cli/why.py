"""`ragvigil why`."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from ragvigil.cli import options

if TYPE_CHECKING:
    from ragvigil.analysis.documents import DocumentSummary
    from ragvigil.analysis.why import Why

_SHOWN = 10
_QUOTED = 60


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
        _print(found)


def _print(found: "Why") -> None:
    from ragvigil.cli.display import plain, print_table, say

    def section(title: str, header: list[str], rows: list[list[object]], remark: str) -> None:
        more = f"(the first {_SHOWN} of {len(rows)})" if len(rows) > _SHOWN else ""
        say(plain(title, "bold"), plain(more or remark, "dim"))
        print_table(header, rows[:_SHOWN])
        if not rows:
            say()

    if found.traces:
        say(plain(f"{found.traces:,} traces. Flagged: {_share(found.flagged_share)}.", "bold"))
        say()
        header = ["id", "flagged", "notes", "worst trace"]
        none = "None is retrieved for flagged answers more than chance explains."
        section("Documents", header, _rows(found.documents), "" if found.documents else none)
        if found.suspects:
            remark = "Chance, or a hard question, can explain these."
            section("Suspects", header, _rows(found.suspects), remark)
        none = "No topic mostly ends in refusals, or in contexts that do not answer."
        section(
            "Gaps",
            ["topic", "traces", "unanswered", "refusals", "such as", "trace"],
            [
                [g.label, g.traces, g.unanswered, g.refusals, _start(g.example), g.trace_ids[0]]
                for g in found.gaps
            ],
            "" if found.gaps else none,
        )
        section(
            "Topics",
            ["topic", "traces", "trend", "flagged", "such as", "worst trace"],
            [
                [
                    t.label,
                    t.traces,
                    t.trend,
                    _share(t.flagged_share),
                    _start(t.example),
                    t.trace_ids[0],
                ]
                for t in found.topics
            ],
            "" if found.topics else "No question's text is kept.",
        )
    for note in found.notes:
        say(plain(note, "dim"))


def _start(question: str) -> str:
    return question if len(question) <= _QUOTED else f"{question[: _QUOTED - 1]}…"


def _share(share: float | None) -> str:
    return "no score" if share is None else f"{share:.0%}"


def _rows(documents: list["DocumentSummary"]) -> list[list[object]]:
    return [[d.id, f"{d.flagged:,} of {d.traces:,}", d.note, d.trace_ids[0]] for d in documents]
