"""Options that several commands share."""

import click

config_option = click.option(
    "--config", metavar="FILE", help="The settings file.  [default: ragvigil.toml, if it exists]"
)
output_option = click.option(
    "--output", metavar="URI", help="The folder or s3:// prefix that holds the tables."
)
source_argument = click.argument("source", required=False)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
no_prefect_option = click.option(
    "--no-prefect",
    is_flag=True,
    help="Run the same steps without Prefect: quicker to start, and with no artifact or events.",
)
