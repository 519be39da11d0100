"""`ragvigil worst`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ragvigil.cli import options
from ragvigil.errors import UsageError

if TYPE_CHECKING:
    import pyarrow.compute as pc

    from ragvigil.analysis.scores import Scores
    from ragvigil.analysis.selection import Selection


@click.command()
@click.option("--metric", help="Rank by this metric.  [default: each row's lowest]")
@click.option("--limit", "-n", type=click.IntRange(1, 100_000), default=10, show_default=True)
@click.option("--jsonl", is_flag=True, help="Print JSON Lines, as Ragas's datasets load them.")
@click.option(
    "--sheet",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write a new CSV file to label for `ragvigil calibrate`: a random sample.",
)
@click.option(
    "--regression-set",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write a new JSON Lines file of distinct failures, spread over topics and segments.",
)
@options.segment_option
@options.since_option
@options.until_option
@options.output_option
@options.config_option
def worst(
    metric: str | None,
    limit: int,
    jsonl: bool,
    sheet: Path | None,
    regression_set: Path | None,
    segments: dict[str, str],
    since: datetime | None,
    until: datetime | None,
    output: str | None,
    config: str | None,
) -> None:
    """Show the lowest rows, with their evidence.

    \b
      ragvigil worst --metric faithfulness --segment model=gpt-4o --since 2026-03-01
    """
    import pyarrow.compute as pc

    from ragvigil.analysis.scores import Scores
    from ragvigil.analysis.selection import Selection
    from ragvigil.analysis.worst import worst_rows
    from ragvigil.cli.display import print_json, say
    from ragvigil.cli.display_results import print_worst
    from ragvigil.settings import load_settings
    from ragvigil.store.erasing import count_without_text
    from ragvigil.store.schemas import WHY_NO_TEXT
    from ragvigil.trace import SAMPLE_FIELDS

    if regression_set and (jsonl or sheet):
        raise UsageError("--regression-set goes with neither --jsonl nor --sheet. Drop one.")
    scores = Scores.stored(load_settings(config, output=output))
    selection = Selection.of(since, until, segments)
    where = selection.where(scores)
    metrics = scores.metrics
    if metric not in (None, *metrics):
        raise UsageError(f"The tables have no {metric}. Give one of: {', '.join(metrics)}.")
    if (jsonl or sheet or regression_set) and (missing := count_without_text(scores.tables, where)):
        click.echo(f"{missing:,} traces are left out: their text was {WHY_NO_TEXT}.", err=True)
    if sheet:
        _write_sheet(sheet, scores, selection, limit)
        return
    if regression_set:
        _write_regression_set(regression_set, scores, metric, limit, where)
        return
    rows = worst_rows(scores, metric, limit, where & pc.field("has_text") if jsonl else where)
    if jsonl:
        for row in rows:
            shown = ("trace_id", "timestamp", *SAMPLE_FIELDS, *metrics, "passed", "evidence")
            print_json({name: row[name] for name in shown})
    elif rows:
        for row in rows:
            print_worst(row, metrics)
            say()
    else:
        is_filtered = segments or since or until
        click.echo(f"No row has such a score {'there' if is_filtered else 'yet'}.", err=True)


def _write_sheet(path: Path, scores: "Scores", selection: "Selection", limit: int) -> None:
    from ragvigil.calibration.sampling import rows_to_label
    from ragvigil.calibration.sheet import labelling_sheet

    rows = rows_to_label(scores, selection, limit)
    _write_new(path, labelling_sheet(rows), "utf-8-sig")
    click.echo(f"Wrote {len(rows)} rows to {path}. Label them; then calibrate.", err=True)


def _write_regression_set(
    path: Path, scores: "Scores", metric: str | None, limit: int, where: "pc.Expression"
) -> None:
    import orjson

    from ragvigil.analysis.regression_set import regression_set

    records = regression_set(scores, metric, limit, where)
    if not records:
        raise UsageError("No failure there has its text kept. Try a longer period, or no filter.")
    _write_new(path, "".join(f"{orjson.dumps(record).decode()}\n" for record in records), "utf-8")
    topics = len({record["regression"]["topic"] for record in records})
    click.echo(f"Wrote {len(records):,} questions to {path}. Topics: {topics:,}.", err=True)


def _write_new(path: Path, text: str, encoding: str) -> None:
    """Never over an existing file, which may hold someone's labels or references."""
    try:
        with path.open("x", encoding=encoding, newline="") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Name a new file.") from None
