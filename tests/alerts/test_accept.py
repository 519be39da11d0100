"""Accepting an incident's level."""

import numpy as np
import pytest

from ragvigil.alerts.accepting import accept
from tests.alerts.simulation import HOUR, TENANT, Monitor, flips, settings_with, statuses, traces


def accept_first(monitor):
    alert_id = monitor.active[0]["alert_id"]
    monitor.state, _ = accept(monitor.state, alert_id, monitor.settings, monitor.now)
    return monitor.run()


@pytest.mark.parametrize("level", [0.75, 0.4], ids=["a rise", "over a fixed line"])
def test_the_level_becomes_the_baseline_of_every_segment_and_a_further_fall_fires(level):
    monitor, rng = Monitor(settings_with(segments=[TENANT])), np.random.default_rng(0)

    def hours(mean, start, count):
        tenants = [f"t{n}" for n in rng.integers(5, size=50 * count)]
        return monitor.run(traces(flips(rng, mean, 50 * count), start, count, tenant=tenants))

    hours(0.97, 0, 48)
    assert statuses(hours(level, 48, 6)) == ["firing"]
    assert statuses(accept_first(monitor)) == ["resolved"]
    assert [message for day in range(5) for message in hours(level, 54 + 24 * day, 24)] == []
    assert statuses(hours(level - 0.35, 174, 6)) == ["firing"]


def test_a_fixed_line_holds_again_once_the_scores_are_back_over_it():
    monitor = Monitor(settings_with({"metric": "faithfulness", "below": 0.85}))
    monitor.run(traces([0.5] * 50))
    accept_first(monitor)
    assert monitor.run(traces([0.86] * 800, 1, 24 * 8)) == []
    assert monitor.run(traces([0.88] * 8000, 200, 24 * 8)) == []
    assert statuses(monitor.run(traces([0.83] * 2000, 400, 2))) == ["firing"]


def test_a_health_alert_stays_closed_until_its_cause_changes():
    monitor, facts = Monitor(settings_with()), {"error": "The bucket is gone."}
    monitor.run(**facts)
    monitor.state, _ = accept(
        monitor.state, monitor.active[0]["alert_id"], monitor.settings, monitor.now
    )
    assert statuses(monitor.run(**facts)) == ["resolved"]
    assert monitor.run(after=48 * HOUR, **facts) == []
    assert statuses(monitor.run(error="Access is denied.")) == ["firing"]


def test_a_lower_volume_can_be_accepted():
    monitor = Monitor(settings_with())
    for day, count in enumerate([100, 100, 100, 2, 2]):
        monitor.run(traces([1] * count, 24 * day, 24))
    assert statuses(accept_first(monitor)) == ["resolved"]
    assert [m for day in range(5, 9) for m in monitor.run(traces([1] * 2, 24 * day, 24))] == []
