"""The `ragvigil` command. A command imports what it needs when it runs, so --help stays quick."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from ragvigil import __version__
from ragvigil.cli.options import debug_option
from ragvigil.errors import RagvigilError, unforeseen

COMMANDS = {
    "run": "runs",
    "inspect": "inspect",
    "worst": "worst",
    "show": "show",
    "why": "why",
    "compare": "compare",
    "score": "score",
    "serve": "serve",
    "backfill": "runs",
    "rescore": "runs",
    "forget": "forget",
    "calibrate": "judge",
    "accept": "alerts",
    "backtest": "alerts",
    "test-alert": "alerts",
    "download-models": "judge",
}
"""Each command's module, in the order of the help."""
ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


class Commands(click.Group):
    """Imports each command when it is wanted, and ends any error in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"ragvigil.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        if debug_option not in command.params:
            command.params.append(debug_option)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            known = error if isinstance(error, RagvigilError) else unforeseen(error)
            click.echo(f"Error: {known}", err=True)
            ctx.exit(known.exit_code)
        except KeyboardInterrupt:
            # Click would exit 1, which means a breach.
            click.echo("Interrupted. Nothing is lost, and a rerun carries on.", err=True)
            ctx.exit(130)


@click.group(
    cls=Commands, params=[debug_option], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="ragvigil")
@click.pass_context
def main(context: click.Context) -> None:
    """Watch the quality of a RAG application in production.

    \b
    See how your traces are read, then score them:
      ragvigil inspect s3://acme-traces/support-bot/
      ragvigil run s3://acme-traces/support-bot/

    Exit codes: 0 done; 1 a breach, with --fail-on-breach or --fail-if-worse; 2 wrong usage,
    settings or input; 3 the run could not finish, and a rerun carries on.
    """
    # The libraries' imports leave millions of objects that never die, and by default the garbage
    # collector spends a fifth of a run on them. Only the command may tune it: it owns its process.
    if context.invoked_subcommand != "serve":
        gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
