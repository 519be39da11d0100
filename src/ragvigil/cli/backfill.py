"""`ragvigil backfill`."""

from datetime import UTC, datetime

import click

from ragvigil.cli import options


@click.command()
@options.source_argument
@click.option(
    "--since",
    required=True,
    metavar="TIME",
    callback=options.parse_time,
    help="The period's start.",
)
@click.option(
    "--until",
    metavar="TIME",
    callback=options.parse_time,
    help="Its end, excluded.  [default: now]",
)
@options.output_option
@options.config_option
@options.json_option
@options.no_prefect_option
def backfill(
    source: str | None,
    since: datetime,
    until: datetime | None,
    output: str | None,
    config: str | None,
    as_json: bool,
    no_prefect: bool,
) -> None:
    """Score the traces of a past period. Notifies nobody.

    A time with no zone is in UTC.

    \b
      ragvigil backfill --since 2026-03-01 --until 2026-04-01
    """
    from ragvigil.cli.launching import launch
    from ragvigil.pipeline.partitions import Window

    period = Window.between(since, until or datetime.now(UTC))
    launch("backfill", source, output, config, as_json, no_prefect, period=period)
