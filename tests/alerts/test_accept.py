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


def of_tenants(hour, hours, **scores):
    rows = [row for name, each in scores.items() for row in traces(each, hour, hours, tenant=name)]
    return [row | {"trace_key": row[TENANT] + row["trace_key"]} for row in rows]


@pytest.mark.parametrize(
    "meanwhile", [[], [1] * 5, [1, 1, 1, 1, 0]], ids=["idle", "well", "a slip"]
)
@pytest.mark.parametrize(
    "rules",
    [[], [{"metric": "faithfulness", "below": 0.85, "segment": TENANT}]],
    ids=["default rules", "a fixed line"],
)
def test_accepting_one_tenants_fall_leaves_the_others_watched(rules, meanwhile):
    monitor = Monitor(settings_with(*rules, segments=[TENANT]))
    monitor.run(of_tenants(0, 72, a=[1] * 70, b=[1] * 70, c=[1] * 1400))
    monitor.run(of_tenants(72, 3, a=[1, 0, 0] * 10, b=meanwhile, c=[1] * 200))
    assert statuses(accept_first(monitor)) == ["resolved"]
    [message] = monitor.run(of_tenants(76, 24, a=[1, 0, 0] * 30, b=[0] * 27, c=[1] * 600))
    assert [alert["segment_value"] for alert in message["alerts"]] == ["b"]


def test_a_tenant_that_was_idle_during_a_general_fall_is_accepted_with_it():
    monitor, fallen = Monitor(settings_with(segments=[TENANT])), [1, 0, 0] * 30
    monitor.run(of_tenants(0, 48, a=[1] * 200, b=[1] * 200, c=[1] * 200, d=[1] * 200))
    monitor.run(of_tenants(48, 3, a=fallen, b=fallen, d=[1]))
    assert statuses(accept_first(monitor)) == ["resolved"]
    assert monitor.run(of_tenants(52, 24, a=fallen, b=fallen, c=fallen, d=fallen)) == []


def test_a_metric_that_did_not_fall_keeps_its_baseline():
    monitor = Monitor(settings_with())
    monitor.run(traces([1] * 200, 0, 48, answer_relevancy=0.9))
    monitor.run(traces([0] * 10, 48, answer_relevancy=0.9))
    accept_first(monitor)
    [message] = monitor.run(traces([0] * 100, 49, answer_relevancy=0.6))
    assert message["title"] == "[Firing] answer_relevancy drop of 0.1"


def test_a_fixed_line_that_was_not_crossed_still_holds():
    monitor = Monitor(settings_with())
    monitor.run(traces([1] * 200, 0, 48))
    monitor.run(traces([1, 1, 1, 0] * 3 + [0] * 2, 48))
    assert statuses(accept_first(monitor)) == ["resolved"]
    [message] = monitor.run(traces([0] * 100, 49))
    assert message["title"] == "[Firing] flagged answers above 50%"
