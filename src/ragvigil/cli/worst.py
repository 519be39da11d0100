"""`ragvigil worst`."""

from datetime import datetime
from pathlib import Path

import click

from ragvigil.cli import options
from ragvigil.errors import UsageError


@click.command()
@click.option("--metric", help="Rank by this metric.  [default: each row's lowest]")
@click.option("--limit", "-n", type=click.IntRange(1, 100_000), default=10, show_default=True)
@click.option("--jsonl", is_flag=True, help="Print JSON Lines, as Ragas's datasets load them.")
@click.option(
    "--sheet",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write a new CSV file to label for `ragvigil calibrate`: half the lowest, half random.",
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
    from ragvigil.analysis.worst import rows_to_label, worst_rows
    from ragvigil.cli.display import print_json, say
    from ragvigil.cli.display_results import print_worst
    from ragvigil.settings import load_settings
    from ragvigil.trace import SAMPLE_FIELDS

    scores = Scores.stored(load_settings(config, output=output))
    where = Selection.of(since, until, segments).where(scores)
    metrics = scores.metrics
    if metric not in (None, *metrics):
        raise UsageError(f"The tables have no {metric}. Give one of: {', '.join(metrics)}.")
    if sheet:
        from ragvigil.calibration import labelling_sheet

        rows = rows_to_label(scores, metric, limit, where)
        _write_new(sheet, labelling_sheet(rows))
        click.echo(f"Wrote {len(rows)} rows to {sheet}. Label them; then calibrate.", err=True)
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


def _write_new(path: Path, text: str) -> None:
    """Never over an existing file, which may hold someone's labels."""
    try:
        with path.open("x", encoding="utf-8-sig", newline="") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Name a new file.") from None
