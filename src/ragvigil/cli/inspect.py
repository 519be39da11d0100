"""`ragvigil inspect`."""

from datetime import UTC, datetime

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
    from ragvigil.pipeline.inspection import inspect_objects
    from ragvigil.pipeline.listing import list_source, nothing_at
    from ragvigil.pipeline.preview import preview
    from ragvigil.settings import load_settings
    from ragvigil.settings.places import output_of, source_of

    settings = load_settings(config, source=source)
    source, now = source_of(settings), datetime.now(UTC)
    objects = list_source(source, output_of(settings)).objects
    if not objects:
        raise nothing_at(source)

    if jsonl:
        counts = print_traces(preview(objects, settings, now))
    else:
        inspection = inspect_objects(objects, settings, limit, now)
        counts = inspection.counts
        if as_json:
            print_json(inspection.to_dict())
        else:
            print_inspection(inspection)
    if counts.are_mostly_bad:
        raise UsageError(
            f"Most of the source is bad: {counts.quarantined:,} of {counts.read:,} records. "
            "Mend the problems that are listed."
        )
