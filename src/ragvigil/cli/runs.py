"""The commands that start a run: `run`, `backfill` and `rescore`."""

from datetime import UTC, datetime

import click

from ragvigil.cli import options


@click.command()
@options.source_argument
@options.output_option
@options.config_option
@options.json_option
@click.option("--fail-on-breach", is_flag=True, help="Exit 1 if the scores fail the gate.")
@options.no_prefect_option
def run(
    source: str | None,
    output: str | None,
    config: str | None,
    as_json: bool,
    fail_on_breach: bool,
    no_prefect: bool,
) -> None:
    """Score what is new, publish the tables, and alert.

    SOURCE is a file, folder, glob, or an s3://, gs:// or az:// prefix.

    \b
      ragvigil run s3://acme-traces/support-bot/ --output s3://acme-quality/support-bot/
    """
    from ragvigil.cli.launching import launch

    launch("manual", source, output, config, as_json, no_prefect, fail_on_breach=fail_on_breach)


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
