"""`ragvigil compare`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ragvigil.cli import options
from ragvigil.errors import RunError

if TYPE_CHECKING:
    from ragvigil.comparison import Comparison

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_CHARACTERS_SHOWN = 400


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--by", metavar="SEGMENT", help="A and B are values of this segment, in one output.")
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 if B is worse.")
@click.option("--markdown", type=_FILE, metavar="FILE", help="Write a pull request's comment.")
@click.option("--html", type=_FILE, metavar="FILE", help="Write a page to open.")
@click.option(
    "--show",
    type=click.IntRange(0),
    default=5,
    show_default=True,
    help="How many questions that got worse to print, and to put in the Markdown.",
)
@options.json_option
@options.segment_option
@options.since_option
@options.until_option
@options.output_option
@options.config_option
def compare(
    a: str,
    b: str,
    by: str | None,
    fail_if_worse: bool,
    markdown: Path | None,
    html: Path | None,
    show: int,
    as_json: bool,
    segments: dict[str, str],
    since: datetime | None,
    until: datetime | None,
    output: str | None,
    config: str | None,
) -> None:
    """Is B better than A? Each is a source or an output.

    \b
      ragvigil compare main.jsonl new-prompt.jsonl --fail-if-worse
      ragvigil compare --by model gpt-4o gpt-4o-mini
    """
    from ragvigil import api
    from ragvigil.cli.display import print_json

    result = api.compare(
        a, b, by=by, segment=segments, since=since, until=until, output=output, config=config
    )
    if as_json:
        print_json(result.to_dict())
    else:
        _print(result, show)
    if markdown:
        _write(markdown, result.to_markdown(show))
    if html:
        _write(html, result.to_html())
    if fail_if_worse:
        _gate(result)


def _write(path: Path, text: str) -> None:
    from ragvigil.store.files import storage_errors, write_bytes

    with storage_errors(str(path)):
        write_bytes(str(path), text.encode(errors="replace"))


def _gate(result: "Comparison") -> None:
    from ragvigil.analysis.gate import LEAST_COVERAGE

    if result.verdict == "worse":
        raise click.exceptions.Exit(1)
    a, b = (side.judged / (side.answers + side.missing) for side in (result.a, result.b))
    if min(a, b) < LEAST_COVERAGE * max(a, b):
        raise RunError(
            f"Only {b:.0%} of B's answers were judged, and {a:.0%} of A's, so B cannot pass. "
            "Bad records, and questions that B left out, count as not judged. "
            "`ragvigil inspect` shows why traces get no score."
        )


def _print(result: "Comparison", show: int) -> None:
    from rich import box
    from rich.table import Column, Table

    from ragvigil.cli.display import console, plain, print_table, say
    from ragvigil.comparison import wording

    style = {"better": "bold green", "worse": "bold red"}.get(result.verdict, "bold")
    say(plain(wording.title(result), style))
    say(*wording.explanation(result))
    say(plain("A:", "dim"), f"{result.a.name}, {wording.size_of(result.a)}")
    say(plain("B:", "dim"), f"{result.b.name}, {wording.size_of(result.b)}")
    print_table(wording.HEADER, (wording.cells(row, result) for row in result.metrics))
    for note in result.notes:
        say(plain(note, "yellow"))
    say(plain(f"{wording.METHOD} Judged by {wording.judges(result)}.", "dim"))

    shown = result.worse_questions[:show]
    if result.got_worse:
        say()
        say(plain(wording.worse_heading(result, len(shown)), "bold"))
    for question in shown:
        say()
        say(plain(wording.question_of(question), "bold", _CHARACTERS_SHOWN))
        sides = (Column(name, ratio=1, overflow="fold") for name in "AB")
        table = Table(Column(style="dim"), *sides, box=box.SIMPLE_HEAD, expand=True)
        for cells in wording.side_by_side(question):
            table.add_row(*(plain(cell, most=_CHARACTERS_SHOWN) for cell in cells))
        console().print(table)
