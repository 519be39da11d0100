"""Rules as users write them."""

import subprocess
import sys
from datetime import timedelta

import pytest

from ragvigil.analysis.rules import check_rules, lines
from ragvigil.errors import UsageError
from ragvigil.settings import Settings, load_settings
from tests.alerts.simulation import UNUSED_URL, HeldTables, Monitor, traces

BELOW = {"metric": "faithfulness", "below": 0.85}


def test_each_metric_has_a_line_until_rules_are_listed():
    settings = Settings(metrics=["faithfulness", "context_recall"], score_threshold=0.6)
    assert {(line.metric, line.line) for line in lines(settings)} == {
        ("faithfulness", 0.5),
        ("faithfulness", 0.6),
        ("context_recall", 0.6),
    }
    rules = [BELOW | {"statistic": "pass_rate"}, {"metric": "context_recall", "drop": 0.2}]
    [line] = lines(Settings(alerts={"rules": rules}))
    assert (line.statistic, line.line, line.segment) == ("pass_rate", 0.85, None)
    assert lines(Settings(alerts={"rules": []})) == []


def test_a_threshold_that_only_a_perfect_score_meets_is_no_line_for_the_mean():
    thresholds = {"faithfulness": 1.0, "context_recall": 1.0, "context_precision": 0.7}
    settings = Settings(metrics=list(thresholds), thresholds=thresholds)
    assert [line.rule for line in lines(settings)] == [
        "flagged answers above 50%",
        "context_recall pass rate below 0.5",
        "context_precision below 0.7",
    ]


@pytest.mark.parametrize(
    ("metric", "good", "bad", "rule"),
    [
        ("noise_sensitivity", 0.1, 0.3, "rise of 0.1"),
        ("rubrics_score_without_reference", 4.6, 3.6, "drop of 0.4"),
    ],
)
def test_a_metric_is_watched_in_its_own_direction_and_units(metric, good, bad, rule):
    judge = {"model": "large", "base_url": "http://127.0.0.1:1/v1"}
    settings = Settings(
        metrics=[metric], judge=judge, alerts={"webhook": UNUSED_URL, "prefect_events": False}
    )
    monitor = Monitor(settings, HeldTables([metric]))
    assert monitor.run(traces([good] * 200, metric=metric, settings=settings)) == []
    [message] = monitor.run(traces([bad] * 200, 1, metric=metric, settings=settings))
    assert message["title"] == f"[Firing] {metric} {rule}"
    assert f"went from {good:.2f} to {bad:.2f} on 200 traces" in message["text"]


@pytest.mark.parametrize(
    ("alerts", "cause"),
    [
        ({"rules": [BELOW | {"metric": "faithfullness"}]}, "'faithfullness', which is not scored"),
        ({"rules": [BELOW | {"metric": "context_recall"}]}, "add it to `metrics`"),
        ({"rules": [BELOW | {"segment": "model"}]}, "Add it to `segments`"),
        ({"rules": [BELOW, BELOW]}, "Two alert rules"),
        ({"rules": [{"metric": "faithfulness"}]}, "one of `below`, `above`"),
        ({"rules": [BELOW | {"below": 85}]}, "runs from 0 to 1"),
        ({"quiet_after": 24}, "with its unit"),
        ({"webhook": "hooks.acme.example/SECRET"}, "starts with http"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_remedy(alerts, cause):
    with pytest.raises(UsageError, match=cause) as error:
        check_rules(load_settings(metrics=["faithfulness"], alerts=alerts))
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize(
    ("given", "hours"), [("90m", 1.5), ("2 days", 48), ("PT6H", 6), ("off", None), (False, None)]
)
def test_durations_survive_a_trip_through_json(given, hours):
    settings = Settings(alerts={"quiet_after": given})
    again = Settings.model_validate_json(settings.model_dump_json())
    assert again.alerts.quiet_after == (hours and timedelta(hours=hours))


def test_a_review_with_nothing_to_send_loads_no_heavy_library(tmp_path):
    program = f"""
import sys
from datetime import UTC, datetime
from ragvigil import alerts
from ragvigil.settings import Settings
from ragvigil.store.tables import Tables
settings, now = Settings(), datetime.now(UTC)
result = alerts.review({{}}, Tables({str(tmp_path)!r}), alerts.RunFacts(), settings, now)
alerts.deliver(result.state, settings, now)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"apprise", "httpx", "scipy", "ragas"} & set(loaded)
