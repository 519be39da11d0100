"""`ragvigil backtest`."""

import json

import click

from ragvigil.cli.options import config_option, output_option


@click.command()
@click.argument("scores", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print every change of state, as JSON.")
@output_option
@config_option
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
