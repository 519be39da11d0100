"""`ragvigil accept`."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime

import click

from ragvigil.cli.options import config_option, output_option


@click.command()
@click.argument("alert_id")
@output_option
@config_option
def accept(alert_id: str, output: str | None, config: str | None) -> None:
    """Close an open alert, and take the present level as the baseline.

    It closes every alert of the same incident. Messages and `ragvigil run` show the id.

    \b
      ragvigil accept 5f0c2a91d3b7e648
    """
    from ragvigil import alerts, dashboard
    from ragvigil.alerts import accepting
    from ragvigil.settings import load_settings
    from ragvigil.settings.places import output_of
    from ragvigil.store.ledger import Ledger, LostRace
    from ragvigil.store.tables import Tables

    settings = load_settings(config, output=output)
    tables = Tables.existing(output_of(settings))
    ledger = Ledger(tables, str(uuid.uuid4()), tables.schema("scores"))
    now = datetime.now(UTC)
    while True:
        ledger.catch_up()
        state, closed = accepting.accept(ledger.state.alerts, alert_id, settings, now)
        with suppress(LostRace):
            rows = [alert.as_row() for alert in closed]
            ledger.commit(ledger.state.but(alerts=state), now, alerts=rows)
            break
    click.echo(closed[0].summary)

    # A message that is not taken now waits for the next run, as does one whose record is lost.
    delivery = alerts.deliver(state, settings, now)
    for problem in delivery.problems:
        click.echo(problem, err=True)
    if delivery.sent:
        with suppress(LostRace):
            ledger.commit(ledger.state.but(alerts=alerts.mark_delivered(state, delivery.sent)), now)
    dashboard.publish(tables, settings, now)
