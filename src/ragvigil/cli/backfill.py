"""`ragvigil backfill`."""

from datetime import UTC, datetime

import click

from ragvigil.cli import options
from ragvigil.cli.importing import long_lived_imports


def _time(context: click.Context, option: click.Parameter, text: str | None) -> datetime:
    try:
        return datetime.fromisoformat(text) if text else datetime.now(UTC)
    except ValueError:
        raise click.BadParameter("write it as 2026-03-01, or as 2026-03-01T09:30Z") from None


@click.command()
@options.source_argument
@click.option("--since", required=True, metavar="TIME", callback=_time, help="The period's start.")
@click.option("--until", metavar="TIME", callback=_time, help="Its end, excluded.  [default: now]")
@options.output_option
@options.config_option
@options.json_option
@options.no_prefect_option
def backfill(
    source: str | None,
    since: datetime,
    until: datetime,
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
    with long_lived_imports():
        from ragvigil.cli.launching import launch
    from ragvigil.pipeline.partitions import Window

    launch(source, output, config, as_json, no_prefect, period=Window.between(since, until))
