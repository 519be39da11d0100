"""`ragvigil serve`."""

import signal
import time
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
    from ragvigil.cli.launching import configure_prefect
    from ragvigil.dashboard import serving
    from ragvigil.pipeline.spec import RunSpec
    from ragvigil.settings import load_settings
    from ragvigil.settings.places import output_of, remember_default_output

    configure_prefect(log_level="INFO")
    settings = load_settings(config, source=source, output=output)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if no_schedule:
        with suppress(KeyboardInterrupt), serving(settings, output_of(settings)) as url:
            click.echo(f"Dashboard: {url} ({settings.dashboard.describe_access()})", err=True)
            while True:
                time.sleep(3600)
        return

    from ragvigil.deployments.servers import PrefectServer
    from ragvigil.deployments.supervisor import Supervisor

    spec = RunSpec(settings)  # Wrong settings fail now, not in the first scheduled run.
    remember_default_output(settings)
    supervisor = Supervisor(
        settings.model_copy(update={"source": spec.source, "output": spec.output}),
        config=str(Path(config).resolve()) if config else None,
        prefix=f"{name}-" if name else "",
    )
    dashboard = serving(settings, spec.output, problem=lambda: supervisor.problem)
    with suppress(KeyboardInterrupt), dashboard as url, PrefectServer(prefect_port) as server:
        click.echo(f"Dashboard: {url} ({settings.dashboard.describe_access()})", err=True)
        server.wait_until_it_answers()
        click.echo(f"Prefect:   {server.url.removesuffix('/api')}", err=True)
        supervisor.serve_forever(server)
