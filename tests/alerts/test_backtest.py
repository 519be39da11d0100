"""`ragvigil backtest`, and through it the detector's promises."""

import json
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from ragvigil.cli import main
from ragvigil.store.ledger import Ledger
from ragvigil.store.staging import State
from ragvigil.store.tables import Tables
from tests.alerts.simulation import HOUR, SCHEMA, START, Monitor, flips, settings_with, traces

RULE = '[[alerts.rules]]\nmetric = "faithfulness"\nbelow = 0.85\n'


@pytest.fixture
def backtest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(columns, *arguments, config=RULE):
        (tmp_path / "ragvigil.toml").write_text(config)
        if columns:
            pq.write_table(pa.table(columns), "scores.parquet")
            arguments = ("scores.parquet", *arguments)
        return CliRunner().invoke(main, ["backtest", *arguments], catch_exceptions=False)

    return invoke


def hourly(means, seed=0, per_hour=50):
    means = np.repeat(means, per_hour)
    seconds = np.arange(len(means)) * 3600 // per_hour
    times = np.datetime64(START.replace(tzinfo=None), "s") + seconds
    return {
        "timestamp": times,
        "faithfulness": flips(np.random.default_rng(seed), means, len(means)),
    }


def hours_of(result, state):
    times = [change["time"] for change in json.loads(result.stdout) if change["state"] == state]
    return [(datetime.fromisoformat(time) - START) / HOUR for time in times]


def test_half_a_healthy_year_raises_no_alert(backtest):
    assert hours_of(backtest(hourly([0.9] * 24 * 180), "--json"), "firing") == []


def test_a_year_on_the_line_keeps_the_budget(backtest):
    assert len(hours_of(backtest(hourly([0.85] * 24 * 360), "--json"), "firing")) <= 12


def test_each_fall_raises_one_alert_soon_and_resolves(backtest):
    result = backtest(hourly(([0.9] * 72 + [0.7] * 24) * 30 + [0.9] * 24), "--json")
    fired, resolved = hours_of(result, "firing"), hours_of(result, "resolved")
    assert [hour // 96 for hour in fired] == list(range(30))
    assert np.mean([hour % 96 - 72 for hour in fired]) <= 3.5
    assert [hour // 96 for hour in resolved] == list(range(1, 31))


def test_default_rules_on_many_healthy_segments_stay_quiet(backtest):
    columns = hourly([0.7] * 24 * 45)
    tenants = np.random.default_rng(1).zipf(1.5, len(columns["timestamp"]))
    result = backtest(columns | {"tenant": tenants}, "--json", config='segments = ["tenant"]')
    assert hours_of(result, "firing") == []
    assert hours_of(result, "suspect")


def test_it_agrees_with_hourly_runs(backtest):
    columns = hourly([0.9] * 10 + [0.7] * 10 + [0.9] * 10)
    monitor = Monitor(settings_with({"metric": "faithfulness", "below": 0.85}))
    for hour, scores in enumerate(columns["faithfulness"].reshape(-1, 50)):
        monitor.run(traces(scores, hour=hour))
    result = backtest(columns, "--json")
    for state in ("firing", "resolved"):
        [row] = [row for row in monitor.rows if row["state"] == state]
        assert hours_of(result, state) == [(row["time"] - START) // HOUR + 1]


@pytest.mark.parametrize(
    "time",
    [
        pa.scalar(datetime.fromisoformat("2026-03-02T00:30:00Z"), pa.timestamp("ns", "Asia/Tokyo")),
        pa.scalar("2026-03-02T09:30:00+09:00"),
        pa.scalar("2026-03-02 00:30:00.5"),
    ],
    ids=["zoned", "text", "text with no zone"],
)
def test_a_file_as_people_save_it(backtest, time):
    columns = {
        "timestamp": pa.array([time.as_py()] * 21 + [None], time.type),
        "faithfulness": [0] * 20 + [None, 1],
        "model": pa.array(["small"] * 22).dictionary_encode(),
    }
    config = f'segments = ["model"]\n{RULE}segment = "model"'
    assert json.loads(backtest(columns, "--json", config=config).stdout) == [
        {
            "time": "2026-03-02T01:00:00Z",
            "rule": "faithfulness below 0.85 by model in model = small",
            "state": "firing",
        }
    ]


def test_published_scores_under_the_default_rules(backtest, tmp_path):
    rows = traces([1] * 40) + traces([0] * 40, hour=5)
    Ledger(Tables(str(tmp_path / "out")), "run", SCHEMA).commit(State(), START, scores=rows)
    text = backtest(None, "--output", "out", config="").stdout
    assert "2026-03-02 06:00 UTC  firing    flagged answers rise" in text
    assert "1 incident would have fired, on 80 traces over 5 hours." in text


@pytest.mark.parametrize(
    ("columns", "arguments", "cause"),
    [
        ({"timestamp": [START], "fidelity": [1]}, [], "has no column faithfulness"),
        ({"time": [START], "faithfulness": [1]}, [], "has no column timestamp"),
        ({"timestamp": [START], "faithfulness": [85]}, [], "outside 0 to 1"),
        ({"timestamp": [START], "faithfulness": ["good"]}, [], "wrong type"),
        ({"timestamp": [1772409600], "faithfulness": [1]}, [], "wrong type"),
        (None, ["ragvigil.toml"], "is not a Parquet file"),
        (None, ["absent.parquet"], "There is no file"),
        (None, ["--output", "empty"], "holds no tables"),
    ],
)
def test_bad_input_names_its_cause(backtest, columns, arguments, cause):
    result = backtest(columns, *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
