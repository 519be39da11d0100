"""`ragvigil serve`."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from ragvigil.cli import options


@click.command()
@options.source_argument
@options.output_option
@options.config_option
@click.option("--name", help="Put this before the deployments' names, to serve several sources.")
@click.option(
    "--prefect-port",
    type=click.IntRange(1, 65535),
    default=4200,
    show_default=True,
    help="For the Prefect server that starts if PREFECT_API_URL is not set.",
)
@click.option("--no-schedule", is_flag=True, help="Serve only the dashboard and /metrics.")
def serve(
    source: str | None,
    output: str | None,
    config: str | None,
    name: str | None,
    prefect_port: int,
    no_schedule: bool,
) -> None:
    """Run on a schedule, and serve the dashboard and /metrics.

    The first run starts at once.

    \b
      ragvigil serve s3://acme-traces/support-bot/
    """
    from ragvigil.cli.launching import through_prefect
    from ragvigil.dashboard import serving
    from ragvigil.pipeline.run import Run
    from ragvigil.settings import load_settings
    from ragvigil.settings.places import output_of, remember_default_output

    settings = load_settings(config, source=source, output=output)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(settings, output_of(settings)) as url:
        click.echo(f"Dashboard: {url}", err=True)
        if no_schedule:
            signal.pause()
            return
        run = Run(settings)  # Wrong settings fail now, not in the first scheduled run.
        remember_default_output(settings)
        file = str(Path(config).resolve()) if config else None
        parameters = {"source": run.source, "output": run.output, "config": file}
        with through_prefect(log_level="INFO"):
            from ragvigil.deployments.serving import prefect_server, serve_deployments

            with prefect_server(prefect_port) as api:
                click.echo(f"Prefect:   {api.removesuffix('/api')}", err=True)
                serve_deployments(parameters, settings.schedule, f"{name}-" if name else "")
