"""`ragvigil test-alert`."""

from datetime import UTC, datetime

import click

from ragvigil.cli.options import config_option
from ragvigil.errors import RunError


@click.command("test-alert")
@config_option
def test_alert(config: str | None) -> None:
    """Send a test message to every alert channel.

    \b
      RAGVIGIL_ALERTS__WEBHOOK=https://hooks.acme.example/rag ragvigil test-alert
    """
    from ragvigil.alerts.notify.trial import send_test_message
    from ragvigil.settings import load_settings

    reached, problems = send_test_message(load_settings(config), datetime.now(UTC))
    for name in reached:
        click.echo(f"{name} took the test message.")
    if problems:
        raise RunError(f"{' '.join(problems)} Check the URL, and that the service is up.")
