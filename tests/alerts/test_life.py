"""When an alert begins and ends, and what people hear of it."""

import json
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ragvigil.alerts import RunFacts, review
from ragvigil.store.ledger import Ledger
from ragvigil.store.state import State
from ragvigil.store.tables import Tables
from tests.alerts.simulation import (
    HOUR,
    SCHEMA,
    START,
    TENANT,
    Monitor,
    flips,
    settings_with,
    statuses,
    traces,
)

BELOW = {"metric": "faithfulness", "below": 0.85}
DROP = {"metric": "faithfulness", "drop": 0.1}
NAME = "faithfulness below 0.85"
BAD = [0, 0, 0.5, 0, 0.25] * 4
GOOD = [1, 1, 0.8, 1, 1] * 4
MINUTE = timedelta(minutes=1)


@pytest.mark.parametrize("rules", [[], [BELOW]], ids=["default rules", "one rule"])
@pytest.mark.parametrize("hours", [0, 3, 24 * 20], ids=["undated", "hours", "weeks"])
@pytest.mark.parametrize("age", [0, 200], ids=["fresh", "months old"])
def test_a_small_bad_export_fires_once_and_recovers_once(rules, hours, age):
    monitor = Monitor(settings_with(*rules, segments=[TENANT]))
    monitor.now += timedelta(days=age)
    tenants = ["a", "b"] * 10

    first = monitor.run(traces(BAD, hours=hours, tenant=tenants), MINUTE)
    again = monitor.run(after=MINUTE)
    mended = monitor.run(traces(GOOD, hour=hours, hours=min(hours, 3), tenant=tenants), MINUTE)

    assert (statuses(first), again, statuses(mended)) == (["firing"], [], ["resolved"])
    assert monitor.run(after=MINUTE) == []


def test_a_bad_export_after_a_good_one_in_the_same_hour_fires():
    monitor = Monitor(settings_with())
    assert monitor.run(traces(GOOD * 5, hours=0), MINUTE) == []
    assert statuses(monitor.run(traces(BAD, hours=0), MINUTE)) == ["firing"]


@pytest.mark.parametrize("scores", [[0, 0, 0], [1] * 16 + [0] * 4], ids=["few", "slight"])
def test_a_low_mean_without_evidence_is_shown_and_not_sent(scores):
    monitor = Monitor(settings_with(BELOW))
    assert monitor.run(traces(scores)) == []
    assert monitor.states() == {(NAME, None): "suspect"}

    assert monitor.run(traces([1] * 50, hour=1)) == []
    assert [row["state"] for row in monitor.rows] == ["suspect", "ok"]


def test_a_plain_rule_needs_no_evidence():
    monitor = Monitor(settings_with(BELOW | {"test": "plain"}))
    assert statuses(monitor.run(traces([1, 0.6], session_id="one"))) == ["firing"]
    assert monitor.run(traces([0.5] * 3, hour=1, session_id="one")) == []
    assert statuses(monitor.run(traces([1] * 5, hour=2))) == ["resolved"]


def test_scores_exactly_on_the_line_are_no_breach():
    monitor = Monitor(settings_with(BELOW, BELOW | {"test": "plain", "name": "plain"}))
    assert monitor.run(traces([0.85] * 3000, hours=5)) == []
    assert monitor.active == []


def test_a_pass_rate_counts_scores_at_the_threshold_as_passing():
    monitor = Monitor(settings_with(BELOW | {"statistic": "pass_rate"}))
    assert monitor.run(traces([0.5] * 40)) == []
    [message] = monitor.run(traces([0.49, 1] * 20, hour=1))
    assert message["alerts"][0]["value"] == 0.5


def test_an_alert_says_what_fell_from_what_to_what_and_since_when():
    monitor = Monitor(settings_with(BELOW))
    monitor.run(traces([0.9] * 200, hours=10))
    [message] = monitor.run(traces([0.4] * 30, hour=10))
    assert message["alerts"][0]["summary"] == (
        "faithfulness fell from 0.90 to 0.40 on 30 traces since 2026-03-02 10:00 UTC; "
        "the line is 0.85."
    )
    assert "/quality/support-bot/dashboard.html" in message["text"]


def test_a_sharp_fall_is_not_dated_by_the_shallow_dip_before_it():
    monitor = Monitor(settings_with(BELOW))
    assert monitor.run(traces([0.849] * 500, hours=10)) == []
    [message] = monitor.run(traces([0.3] * 50, hour=10))
    alert = message["alerts"][0]
    assert (alert["since"], alert["value"]) == ("2026-03-02T10:00:00Z", 0.3)


def test_a_drop_fires_far_above_the_threshold_and_in_a_week_becomes_the_baseline():
    monitor = Monitor(settings_with(remind_after="off"))
    assert monitor.run(traces([0.95] * 100, hours=10)) == []
    [message] = monitor.run(traces([0.7] * 50, hour=10))
    assert message["alerts"][0]["rule"] == "faithfulness drop of 0.1"

    assert monitor.run(traces([0.7] * 200, hour=11, hours=24 * 6)) == []
    [message] = monitor.run(traces([0.7] * 200, hour=11 + 24 * 6, hours=48))
    assert "now its baseline" in message["text"]


def test_a_baseline_that_was_high_by_luck_is_corrected_without_an_alert():
    monitor = Monitor(settings_with(DROP))
    monitor.run(traces([1] * 20))
    assert monitor.run(traces([1, 1, 1, 0] * 200, hour=1, hours=100)) == []
    assert monitor.active == []
    assert statuses(monitor.run(traces([1, 0, 0] * 50, hour=101))) == ["firing"]


def test_lack_of_data_brings_reminders_and_no_recovery():
    monitor = Monitor(settings_with(BELOW))
    monitor.run(traces(BAD))
    sent = [statuses(monitor.run(after=12 * HOUR)) for _ in range(40)]
    assert sent == [[], ["reminder"]] * 20
    assert monitor.states() == {(NAME, None): "firing"}


def test_scores_that_swing_every_hour_do_not_flap():
    monitor = Monitor(settings_with(BELOW, remind_after="off"))
    swings = [monitor.run(traces([h % 2 * 0.7 + 0.3] * 50, hour=h)) for h in range(24)]
    calm = [monitor.run(traces([1] * 50, hour=h)) for h in range(24, 32)]
    assert statuses(m for sent in swings for m in sent) == ["firing", "resolved", "firing"]
    assert statuses(m for sent in calm for m in sent) == ["resolved"]


def test_a_first_run_over_months_marks_old_incidents_and_sends_only_the_present():
    history = traces(GOOD * 50, hours=720) + traces(BAD * 3, hour=720, hours=24)
    history += traces(GOOD * 50, hour=744, hours=720)
    healthy, ill = Monitor(settings_with(BELOW)), Monitor(settings_with(BELOW))

    assert healthy.run(history) == []
    assert [row["state"] for row in healthy.rows] == ["firing", "resolved"]
    assert statuses(ill.run(history + traces(BAD, hour=1464))) == ["firing"]


def test_late_traces_count_once():
    monitor = Monitor(settings_with(BELOW))
    monitor.run(traces(GOOD, hour=5))
    assert statuses(monitor.run(traces(BAD, hour=3))) == ["firing"]
    monitor.run()
    assert [alert["count"] for alert in monitor.active] == [len(BAD)]


def test_a_backfill_neither_starts_nor_ends_an_incident():
    monitor = Monitor(settings_with(BELOW, segments=[TENANT]))
    monitor.run(traces(GOOD, hour=1000))
    assert monitor.run(traces(BAD, hour=10, tenant="gone") + traces(BAD, hour=950)) == []
    assert statuses(monitor.run(traces(BAD, hour=1002))) == ["firing"]
    assert monitor.run(traces(GOOD * 5, hour=999)) == []


def test_one_chatty_session_is_one_witness_however_the_runs_cut_it():
    monitor = Monitor(settings_with(BELOW))
    for hour in range(20):
        assert monitor.run(traces([0] * 30, hour=hour, session_id="chatty")) == []
    assert monitor.states() == {(NAME, None): "suspect"}
    sessions = [f"s{number // 3}" for number in range(30)]
    assert statuses(monitor.run(traces([0] * 30, hour=20, session_id=sessions))) == ["firing"]


def test_segments_that_fall_together_make_one_message_and_one_recovery():
    monitor = Monitor(settings_with(segments=[TENANT]))
    rng = np.random.default_rng(1)
    sent = []
    for hour, mean in enumerate([0.95] * 6 + [0.3] * 8 + [0.95] * 8):
        tenants = [f"tenant-{number}" for number in rng.geometric(0.2, 100)]
        sent += monitor.run(traces(flips(rng, mean, 100), hour=hour, tenant=tenants))
    assert statuses(sent) == ["firing", "resolved"]
    assert len({row["segment_value"] for row in monitor.rows if row["state"] == "firing"}) > 5


def test_a_second_segment_and_a_graver_rule_are_news():
    critical = {"metric": "faithfulness", "below": 0.3, "severity": "critical"}
    monitor = Monitor(settings_with(BELOW | {"segment": TENANT}, critical, segments=[TENANT]))
    runs = [([0.6] * 40, "a"), ([0.6] * 60, "b"), ([0] * 90, "b")]
    titles = [
        message["title"]
        for hour, (scores, tenant) in enumerate(runs)
        for message in monitor.run(traces(scores, hour=hour, tenant=tenant))
    ]
    assert [title.split()[-1] for title in titles] == ["a", "b", "0.3"]


def test_rare_values_are_pooled_and_the_state_stays_small():
    monitor = Monitor(settings_with(BELOW | {"segment": TENANT}, segments=[TENANT]))
    busy = [f"busy-{number % 50}" for number in range(500)]
    sizes = []
    for hour in range(6):
        rare = [f"rare-{hour}-{number}" for number in range(1200)]
        rows = traces([0] * 1200, hour=hour, tenant=rare, session_id=rare)
        monitor.run(rows + traces([1] * 500, hour=hour, tenant=busy))
        sizes.append(len(json.dumps(monitor.state)))
    assert monitor.states() == {(f"{NAME} by {TENANT}", "(other)"): "firing"}
    assert sizes[-1] < min(1.1 * sizes[0], 60_000)


def test_a_harsher_judge_starts_a_new_baseline_and_is_no_incident():
    monitor = Monitor(settings_with(DROP))
    monitor.run(traces([0.95] * 200, hours=5))
    for hour in range(5, 9):
        assert monitor.run(traces([0.6] * 100, hour=hour, judge="judge-2")) == []
    assert monitor.rows == []


def test_variants_are_not_pooled():
    monitor = Monitor(settings_with(BELOW))
    rows = traces([1] * 500) + traces(BAD, faithfulness_variant="compact")
    [message] = monitor.run(rows)
    assert [alert["variant"] for alert in message["alerts"]] == ["compact"]


@pytest.mark.parametrize("cause", ["new judge", "rule removed", "segment gone"])
def test_an_alert_that_is_no_longer_watched_is_closed_without_a_recovery(cause):
    rule = BELOW | {"segment": TENANT}
    monitor = Monitor(settings_with(rule, segments=[TENANT], remind_after="off"))
    monitor.run(traces(BAD, tenant="a"))
    rows = traces(GOOD, hour=24 * 8 if cause == "segment gone" else 1, tenant="b")
    if cause == "new judge":
        rows = traces(GOOD, hour=1, tenant="a", judge="judge-2", faithfulness_variant="other")
    if cause == "rule removed":
        monitor.settings = settings_with(DROP, segments=[TENANT])

    assert statuses(monitor.run(rows)) == ["retired"]
    assert list(monitor.last_states_in_table().values()) == ["ok"]
    assert monitor.active == []


def test_a_rule_that_is_added_judges_the_traces_already_scored():
    monitor = Monitor(settings_with())
    assert monitor.run(traces([0.6] * 40)) == []
    monitor.settings = settings_with(BELOW)
    assert statuses(monitor.run()) == ["firing"]
    assert monitor.run() == []


hours_of_traffic = st.tuples(
    st.sampled_from([0, 0.6, 1]), st.integers(0, 40), st.sampled_from([-30, -2, 0, 1, 1, 7, 200])
)


@settings(max_examples=25)
@given(st.lists(hours_of_traffic, min_size=3, max_size=10), st.integers(0, 9))
def test_the_table_and_the_messages_always_agree_with_the_present(runs, judge_changes_at):
    monitor = Monitor(settings_with(segments=[TENANT], remind_after="off"))
    hour, last_word = 500, None
    for number, (score, count, jump) in enumerate(runs):
        hour += jump
        tenants = [f"t{n % (number % 3 + 1)}" for n in range(count)]
        judge = f"judge-{number > judge_changes_at}"
        for message in monitor.run(traces([score] * count, hour, tenant=tenants, judge=judge)):
            last_word = message["status"]

        in_table = monitor.last_states_in_table()
        active = {key: state for key, state in in_table.items() if state in ("firing", "suspect")}
        assert active == {alert["alert_id"]: alert["state"] for alert in monitor.active}
        assert last_word != "firing" or "firing" in active.values()
        assert last_word or "firing" not in active.values()


def test_a_review_reads_and_fills_the_real_tables(tmp_path):
    tables, rules = Tables(str(tmp_path)), settings_with(segments=["model", "not_yet_recorded"])
    ledger = Ledger(tables, "run", SCHEMA)
    ledger.commit(State(), START, scores=traces(BAD, hour=1, model="small"))
    ledger.commit(State(), START, scores=traces(GOOD, model="large"))

    first = review({}, tables, RunFacts(), rules, START + 2 * HOUR)
    ledger.commit(State(alerts=first.state), START, alerts=first.changes)
    second = review(ledger.state.alerts, tables, RunFacts(), rules, START + 3 * HOUR)

    rows = tables.read("alerts").to_pylist()
    fired = [row for row in rows if row["state"] == "firing" and row["segment"] is None]
    assert {row["since"] for row in fired} == {START + HOUR}
    assert json.loads(fired[0]["diagnosis"])["worst"][0]["score"] == 0
    assert (second.changes, second.active) == ([], first.active)
