"""A listed rule on simulated scores: its delay and its false alarms.

Targets: `backtest` on seeded hours of 50 scores of 0 or 1, under a line at 0.85, over several
seeds. A fall lasts a day and follows three healthy ones; its delay runs to the end of the hour in
which the alert fires.

Beside threshold-and-hold (fire when each of the last h hourly means is under the line): both see
the same scores. In each kind of traffic, h is the shortest hold that, in a year spent exactly on
the line, raises no more alerts than the sequential test did (or one, if that raised none); and then
the shortest that keeps within the test's budget of 12. With a daily rhythm, traffic swings between
5 and 95 traces an hour.
"""

from collections.abc import Callable, Iterator
from itertools import chain, count

import numpy as np
import pyarrow as pa

from benchmarks.report import print_table, verdict
from ragvigil.alerts.detect.backtesting import END_OF_TIME, backtest
from ragvigil.analysis.rows import HOUR, Columns, gather
from tests.alerts.simulation import (
    START,
    flips,
    settings_with,
)

LINE = 0.85
YEAR = 360 * 24
BUDGET = 12
FALLS = 60
CYCLE = [0.05] * 72 + [-0.15] * 24
"""The true mean in each hour, less the line."""
SEEDS = range(5)
EPOCH = int(START.timestamp())

Draw = Callable[[np.random.Generator, float, int], np.ndarray]
"""The scores of one hour, given how far their mean is from the line, and the hour's number."""


def fired(hours: list[np.ndarray]) -> list[int]:
    """The hours at whose end `backtest` fires, given the scores of each."""
    times = np.repeat(EPOCH + HOUR * np.arange(len(hours)), [len(hour) for hour in hours])
    columns = {"timestamp": pa.array(times, pa.timestamp("s", "UTC"))}
    piece = pa.record_batch(columns | {"faithfulness": np.concatenate(hours)})
    rows = gather([piece], Columns(["faithfulness"], []), END_OF_TIME)
    changes = backtest(rows, settings_with({"metric": "faithfulness", "below": LINE}))
    return [(alert.time - EPOCH) // HOUR - 1 for alert in changes if alert.state == "firing"]


def backtest_alerts(means: list[float], seed: int) -> list[int]:
    rng = np.random.default_rng(seed)
    return fired([flips(rng, mean, 50) for mean in means])


def delays(alerts: list[int]) -> list[int]:
    """For each fall that was caught while it lasted, the hours until its first alert."""
    caught = {hour // 96: hour % 96 - 71 for hour in reversed(alerts) if hour % 96 >= 72}
    return list(caught.values())


def targets() -> Iterator[list[object]]:
    healthy = [len(backtest_alerts([0.9] * (YEAR // 2), seed)) for seed in SEEDS]
    yield ["0.90 for 180 days", f"{max(healthy)} alerts", "none", verdict(max(healthy) == 0)]

    on_line = [len(backtest_alerts([LINE] * YEAR, seed)) for seed in SEEDS]
    result = f"{min(on_line)} to {max(on_line)} alerts"
    yield ["0.85 for 360 days", result, "at most 12", verdict(max(on_line) <= BUDGET)]

    runs = [backtest_alerts([LINE + gap for gap in CYCLE] * FALLS, seed) for seed in SEEDS]
    hours, falls = list(chain(*map(delays, runs))), FALLS * len(SEEDS)
    alerts = sum(map(len, runs))
    result = f"{alerts} alerts for {falls} falls, {len(hours)} caught, in {np.mean(hours):.1f} h"
    met = alerts == len(hours) == falls and np.mean(hours) <= 3.5
    yield ["0.90, then 0.70 for a day", result, "one each, within 3.5 h", verdict(met)]


def simulate(draw: Draw, gaps: list[float]) -> tuple[list[int], np.ndarray]:
    """The hours in which the sequential test fires, and each hour's mean."""
    rng = np.random.default_rng(0)
    hours = [draw(rng, gap, hour) for hour, gap in enumerate(gaps)]
    return fired(hours), np.array([hour.mean() for hour in hours])


def threshold_and_hold(means: np.ndarray, hold: int) -> list[int]:
    alerts, streak = [], 0
    for hour, mean in enumerate(means):
        streak = streak + 1 if round(mean, 9) < LINE else 0
        if streak == hold:
            alerts.append(hour)
    return alerts


def compare(traffic: str, draw: Draw) -> list[object]:
    false_alarms, on_line = simulate(draw, [0] * YEAR)
    alerts, means = simulate(draw, CYCLE * FALLS)
    row = [traffic, outcome(alerts, false_alarms)]
    for allowed in (max(len(false_alarms), 1), BUDGET):
        hold = next(h for h in count(1) if len(threshold_and_hold(on_line, h)) <= allowed)
        held = (threshold_and_hold(hours, hold) for hours in (means, on_line))
        row.append(f"{outcome(*held)}; hold {hold} h")
    return row


def outcome(alerts: list[int], false_alarms: list[int]) -> str:
    hours = delays(alerts)
    return f"**{np.mean(hours):.1f} h**; {len(hours)} caught; {len(false_alarms)} false"


def steady(per_hour: int) -> Draw:
    return lambda rng, gap, hour: flips(rng, LINE + gap, per_hour)


def daily_rhythm(rng: np.random.Generator, gap: float, hour: int) -> np.ndarray:
    # Each fall begins seven hours later in the day than the one before.
    time_of_day = (hour + 7 * (hour // 96)) % 24
    return flips(rng, LINE + gap, round(50 - 45 * np.cos(2 * np.pi * time_of_day / 24)))


def comparisons() -> Iterator[list[object]]:
    for per_hour in (5, 50, 500):
        yield compare(f"{per_hour:,} an hour", steady(per_hour))
    yield compare("A daily rhythm", daily_rhythm)


def main() -> None:
    print_table(
        f"Alerts: backtest, {len(SEEDS)} seeds", ["True mean", "Result", "Target", ""], targets()
    )
    print_table(
        f"Alerts: mean delay; falls caught, of {FALLS}; false alarms in a year on the line",
        ["Traffic", "Sequential test", "Hold, as few false alarms", "Hold, the same budget"],
        comparisons(),
    )


if __name__ == "__main__":
    main()
