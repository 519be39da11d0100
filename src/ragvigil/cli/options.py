"""Options that several commands share."""

import click

config_option = click.option(
    "--config", metavar="FILE", help="The settings file.  [default: ragvigil.toml, if it exists]"
)
output_option = click.option(
    "--output", metavar="URI", help="The folder or s3:// prefix that holds the tables."
)
