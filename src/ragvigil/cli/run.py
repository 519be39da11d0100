"""`ragvigil run`."""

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
