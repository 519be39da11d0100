"""The commands for alerts: `accept`, `backtest` and `test-alert`."""

import json
from contextlib import suppress
from datetime import UTC, datetime

import click

from ragvigil.cli import options
from ragvigil.errors import RunError


@click.command()
@click.argument("alert_id")
@options.output_option
@options.config_option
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
    ledger, now = Ledger.outside_a_run(tables), datetime.now(UTC)

    def close() -> str:
        state, closed = accepting.accept(ledger.state.alerts, alert_id, settings, now)
        ledger.commit(ledger.state.but(alerts=state), now, alerts=[a.as_row() for a in closed])
        return closed[0].summary

    click.echo(ledger.until_committed(close))
    state = ledger.state.alerts

    # A message that is not taken now waits for the next run, as does one whose record is lost.
    delivery = alerts.deliver(state, settings, now)
    for problem in delivery.problems:
        click.echo(problem, err=True)
    if delivery.sent:
        with suppress(LostRace):
            ledger.commit(ledger.state.but(alerts=alerts.mark_delivered(state, delivery.sent)), now)
    dashboard.publish(tables, settings, now)


@click.command()
@click.argument("scores", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print every change of state, as JSON.")
@options.output_option
@options.config_option
def backtest(scores: str | None, as_json: bool, output: str | None, config: str | None) -> None:
    """Show when the quality rules would have fired.

    It replays the published scores an hour at a time, and notifies nobody. SCORES names a Parquet
    file to replay instead, with a `timestamp` column and one column for each metric.

    \b
      ragvigil backtest --config stricter.toml
    """
    from ragvigil.alerts.alert import iso
    from ragvigil.alerts.detect import backtesting
    from ragvigil.alerts.wording import clock_time, duration, plural
    from ragvigil.settings import load_settings
    from ragvigil.settings.places import output_of

    settings = load_settings(config, output=output)
    if scores:
        rows = backtesting.scores_in_file(scores, settings)
    else:
        rows = backtesting.published_scores(output_of(settings), settings)
    changes = backtesting.backtest(rows, settings)

    if as_json:
        listed = [{"time": iso(c.time), "rule": c.rule, "state": c.state} for c in changes]
        click.echo(json.dumps(listed))
        return
    incidents = backtesting.incidents(changes)
    for time, alert in incidents:
        click.echo(f"{clock_time(time)}  {'firing':8}  {alert.rule}")
        click.echo(f"    {alert.summary}")
    fired = plural(len(incidents), "incident")
    span = duration(int(rows.time[-1] - rows.time[0]))
    click.echo(f"{fired} would have fired, on {plural(len(rows), 'trace')} over {span}.")


@click.command("test-alert")
@options.config_option
def test_alert(config: str | None) -> None:
    """Send a test message to every alert channel.

    \b
      RAGVIGIL_ALERTS__WEBHOOK=https://hooks.acme.example/rag ragvigil test-alert
    """
    from ragvigil.alerts.notify.delivery import send_test_message
    from ragvigil.settings import load_settings

    reached, problems = send_test_message(load_settings(config), datetime.now(UTC))
    for name in reached:
        click.echo(f"{name} took the test message.")
    if problems:
        raise RunError(f"{' '.join(problems)} Check the URL, and that the service is up.")
