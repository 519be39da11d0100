"""`ragvigil inspect`."""

import click

from ragvigil.cli import options
from ragvigil.errors import UsageError


@click.command()
@options.source_argument
@click.option(
    "--jsonl", is_flag=True, help="Print every trace, under the column names of `scores`."
)
@options.json_option
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=100_000,
    show_default=True,
    help="Stop the report after about this many records.",
)
@options.config_option
def inspect(source: str | None, jsonl: bool, as_json: bool, limit: int, config: str | None) -> None:
    """Dry run: format, problems, metric plan and cost.

    Nothing is scored or written. Exits 2 if most of what was read is bad.

    \b
      ragvigil inspect s3://acme-traces/support-bot/
    """
    from ragvigil.cli.display import print_json
    from ragvigil.cli.display_inspection import print_inspection, print_traces
    from ragvigil.pipeline.extraction import listing_of
    from ragvigil.pipeline.inspection import inspect_source, valid_traces
    from ragvigil.settings import load_settings

    settings = load_settings(config, source=source)
    listing = listing_of(settings)
    if jsonl:
        counts = print_traces(valid_traces(listing.objects, settings), listing)
    else:
        inspection = inspect_source(listing, settings, limit)
        counts = inspection.counts
        if as_json:
            print_json(inspection.to_dict())
        else:
            print_inspection(inspection)
    if counts.are_mostly_bad:
        raise UsageError(
            f"Most of the source is bad: {counts.quarantined:,} of {counts.read:,} records. "
            "Fix the problems that are listed."
        )
