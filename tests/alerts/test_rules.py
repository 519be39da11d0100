"""Rules as users write them."""

import subprocess
import sys
from datetime import timedelta

import pytest

from ragvigil.alerts import check_rules, lines
from ragvigil.errors import UsageError
from ragvigil.settings import Settings, load_settings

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
