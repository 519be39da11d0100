"""`ragvigil rescore`."""

from datetime import datetime

import click

from ragvigil.cli import options


@click.command()
@options.since_option
@options.until_option
@options.output_option
@options.config_option
@options.json_option
@options.no_prefect_option
def rescore(
    since: datetime | None,
    until: datetime | None,
    output: str | None,
    config: str | None,
    as_json: bool,
    no_prefect: bool,
) -> None:
    """Score stored traces with the present judge and metrics. Notifies nobody.

    Earlier scores are kept, and none is made twice. A time with no zone is in UTC.

    \b
      ragvigil rescore --since 2026-03-01
    """
    from ragvigil.cli.launching import launch
    from ragvigil.pipeline.partitions import Window

    period = Window.between(since, until)
    launch("rescore", None, output, config, as_json, no_prefect, period=period)
