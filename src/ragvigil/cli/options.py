"""Options that several commands share."""

import os
from datetime import datetime

import click

from ragvigil.errors import DEBUG_VARIABLE


def _turn_on_debugging(context: click.Context, option: click.Parameter, is_on: bool) -> None:
    """Through the variable, which the runs that `serve` starts inherit."""
    if is_on:
        os.environ[DEBUG_VARIABLE] = "1"


def parse_time(
    context: click.Context, option: click.Parameter, text: str | None
) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text else None
    except ValueError:
        raise click.BadParameter("write it as 2026-03-01, or as 2026-03-01T09:30Z") from None


def _parse_segments(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    if not all(name and equals for name, equals, _ in pairs):
        raise click.BadParameter("write it as NAME=VALUE, such as model=gpt-4o")
    segments = {name: value for name, _, value in pairs}
    if len(segments) < len(pairs):
        raise click.BadParameter("a trace has one value of each segment, so name each once")
    return segments


debug_option = click.Option(
    ["--debug"],
    is_flag=True,
    expose_value=False,
    callback=_turn_on_debugging,
    help="Print an unexpected error's traceback, which may quote traces.",
)
config_option = click.option(
    "--config", metavar="FILE", help="The settings file.  [default: ragvigil.toml, if it exists]"
)
output_option = click.option(
    "--output", metavar="URI", help="The folder or bucket prefix that holds the tables."
)
since_option = click.option(
    "--since",
    metavar="TIME",
    callback=parse_time,
    help="The period's start; UTC if it has no zone.",
)
until_option = click.option(
    "--until", metavar="TIME", callback=parse_time, help="Its end, excluded."
)
segment_option = click.option(
    "--segment",
    "segments",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_segments,
    help="Only traces with this value. May be repeated.",
)
source_argument = click.argument("source", required=False)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
no_prefect_option = click.option(
    "--no-prefect",
    is_flag=True,
    help="Run the same steps without Prefect: quicker to start, and with no artifact or events.",
)
