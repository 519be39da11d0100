"""When an alert begins and ends, and what people hear of it."""

import json
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ragvigil.alerts import RunFacts, review
from ragvigil.store.ledger import Ledger
from ragvigil.store.staging import State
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
OTHER_JUDGE = {"claim_threshold": 0.7}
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
        "faithfulness went from 0.90 to 0.40 on 30 traces since 2026-03-02 10:00 UTC; "
        "the line is 0.85."
    )
    assert "/quality/support-bot/dashboard.html" in message["text"]


def test_a_sharp_fall_is_not_dated_by_the_shallow_dip_before_it():
    monitor = Monitor(settings_with(BELOW))
    assert monitor.run(traces([0.849] * 500, hours=10)) == []
    [message] = monitor.run(traces([0.3] * 50, hour=10))
    alert = message["alerts"][0]
    assert (alert["since"], alert["value"]) == ("2026-03-02T10:00:00Z", 0.3)


def test_a_fall_that_is_never_fixed_stays_open_until_it_recovers():
    monitor, rng = Monitor(settings_with(remind_after="off")), np.random.default_rng(0)
    assert monitor.run(traces(flips(rng, 0.97, 1000), hours=24)) == []
    days = [monitor.run(traces(flips(rng, 0.75, 500), 24 * d, 24)) for d in range(1, 50)]
    assert [statuses(sent) for sent in days] == [["firing"]] + [[]] * 48
    assert monitor.active[0]["count"] == pytest.approx(49 * 500, abs=50)
    assert statuses(monitor.run(traces(flips(rng, 0.97, 500), 24 * 50, 24))) == ["resolved"]


def test_a_fall_that_began_long_before_the_first_run_is_told():
    rng = np.random.default_rng(0)
    history = traces(flips(rng, 0.97, 1000), hours=120) + traces(flips(rng, 0.7, 4000), 120, 480)
    [message] = Monitor(settings_with()).run(history)
    assert message["status"] == "firing"
    assert message["alerts"][0]["since"].startswith("2026-03-07")


@pytest.mark.parametrize("is_first_run", [True, False])
def test_an_incident_inside_one_export_is_told_once_as_past(is_first_run):
    monitor, rng = Monitor(settings_with(segments=[TENANT])), np.random.default_rng(0)
    if not is_first_run:
        assert monitor.run(traces(flips(rng, 0.95, 3360), -168, 168, tenant="a")) == []
    means = np.repeat([0.95] * 72 + [0.4] * 24 + [0.95] * 72, 20)
    week = traces(flips(rng, means, 3360), hours=168, tenant=["a", "b"] * 1680)

    [message] = monitor.run(week)
    [alert] = message["alerts"]
    assert (message["status"], alert["since"]) == ("past", "2026-03-05T00:00:00Z")
    assert "2026-03-05T22" < alert["until"] < "2026-03-06T02"
    assert monitor.run() == monitor.active == []


@pytest.mark.parametrize("stray", [{"dated": False}, {"timestamp": START + 9000 * HOUR}])
@pytest.mark.parametrize("is_alone", [False, True])
def test_one_row_without_a_true_time_hides_nothing_of_an_export_that_lags(stray, is_alone):
    monitor, rng, sent = Monitor(settings_with()), np.random.default_rng(0), []
    for day, mean in enumerate([0.95] * 4 + [0.5, 0.95]):
        monitor.now = START + (day + 3) * 24 * HOUR
        rows = traces(flips(rng, mean, 300), 24 * day, 24, dated=True)
        odd = [traces([1], 24 * (day + 3), dated=True)[0] | stray]
        for part in [rows, odd] if is_alone else [rows + odd]:
            monitor.tables.add(part)
            sent += [(day, status) for status in statuses(monitor.run(after=MINUTE))]
    assert sent == [(4, "firing"), (5, "resolved")]


def test_an_entry_reads_as_things_stand_now():
    monitor = Monitor(settings_with())
    monitor.run(traces([1] * 100))
    monitor.run(traces([1, 0] * 20, hour=1))
    assert monitor.run(traces([0] * 60, hour=2)) == []
    [entry] = monitor.active
    assert entry["summary"] == (
        "flagged answers went from 0% to 80% on 100 traces since 2026-03-02 01:00 UTC."
    )
    assert "faithfulness below 0.5" in [other["rule"] for other in entry["related"]]


def test_an_open_incident_does_not_hide_a_second_one():
    monitor = Monitor(settings_with(segments=["model"], remind_after="off"))
    rng, sent = np.random.default_rng(0), []
    for start, hours, mean, model in [
        (0, 48, 0.97, "a"),
        (48, 24, 0.85, "a"),
        (72, 48, 0.85, "a"),
        (120, 3, 0.6, "b"),
        (123, 9, 0.6, "b"),
    ]:
        sent += monitor.run(traces(flips(rng, mean, 50 * hours), start, hours, model=model))
    assert statuses(sent) == ["firing", "reminder"]
    assert sent[1]["text"].startswith("model = b began at 00:00 UTC on 2026-03-07;")
    assert "It got worse at 2026-03-07 00:00 UTC" in sent[1]["text"]
    assert len({message["alerts"][0]["incident_id"] for message in sent}) == 1


def test_a_further_fall_is_told_after_another_message_of_the_same_run():
    monitor = Monitor(settings_with(remind_after="off"))
    monitor.run(traces([1] * 500, 0, 48) + traces([1, 1, 1, 1, 0] * 200, 48, 72))
    monitor.run(error="It broke.")
    sent = monitor.run(traces([1, 1, 1, 0, 0, 1, 0, 1, 0] * 60, 122, 24))
    assert statuses(sent) == ["resolved", "reminder"]
    assert "It got worse" in sent[1]["text"]


def test_a_recovery_and_a_new_incident_in_one_export_are_both_told():
    monitor = Monitor(settings_with())
    assert statuses(monitor.run(traces([1] * 100) + traces([0] * 50, 1))) == ["firing"]
    week = traces([1] * 2000, 2, 100) + traces([0] * 50, 102)
    assert statuses(monitor.run(week)) == ["resolved", "firing"]


def flagged(tenths, count, hour, hours=1, tenant="large", **columns):
    scores = ([0.9] * tenths + [1] * (10 - tenths)) * (count // 10)
    return traces(scores, hour, hours, tenant=tenant, **columns)


@pytest.mark.parametrize(
    ("before", "during", "later", "title"),
    [
        pytest.param(6, 6, flagged(10, 200, 108), "flagged answers rise", id="over a fixed line"),
        pytest.param(
            0, 2, flagged(2, 100, 108, refusal=[True, False] * 50), "refusals", id="another measure"
        ),
        pytest.param(
            0,
            2,
            flagged(2, 500, 108) + flagged(10, 20, 108, tenant="small"),
            "small",
            id="one tenant",
        ),
    ],
)
def test_an_incident_days_after_one_that_is_still_open_is_news(before, during, later, title):
    monitor = Monitor(settings_with(segments=[TENANT], remind_after="off"))
    rows = (
        flagged(before, 500, 0, 48) + flagged(0, 30, 0, 48, "small") + flagged(during, 500, 48, 48)
    )
    assert statuses(monitor.run(rows)) == ["firing"]
    [message] = monitor.run(later)
    assert (message["status"], title in message["title"]) == ("firing", True)


def test_feedback_is_watched_like_a_score():
    monitor, rng = Monitor(settings_with()), np.random.default_rng(0)

    def day(number, liked):
        thumbs = [bool(rng.random() < liked) if n % 5 == 0 else None for n in range(1000)]
        return traces([1] * 1000, 24 * number, 24, feedback_thumb=thumbs)

    assert monitor.run(day(0, 0.85) + day(1, 0.85)) == []
    [message] = monitor.run(day(2, 0.55))
    assert message["title"] == "[Firing] feedback drop"


def test_a_baseline_that_was_high_by_luck_is_corrected_without_an_alert():
    monitor = Monitor(settings_with(DROP))
    monitor.run(traces([1] * 20))
    assert monitor.run(traces([1, 1, 1, 0] * 200, hour=1, hours=100)) == []
    assert monitor.active == []
    assert statuses(monitor.run(traces([1, 0, 0] * 50, hour=101))) == ["firing"]


@pytest.mark.parametrize(
    ("severity", "interval", "days"),
    [
        ("warning", "auto", [1, 3, 7, 14, 21]),
        ("critical", "auto", range(1, 22)),
        ("warning", "2d", range(2, 22, 2)),
    ],
)
def test_lack_of_data_brings_reminders_and_no_recovery(severity, interval, days):
    monitor = Monitor(settings_with(BELOW | {"severity": severity}, remind_after=interval))
    monitor.run(traces(BAD))
    sent = {day: statuses(monitor.run(after=24 * HOUR)) for day in range(1, 22)}
    assert [day for day in sent if sent[day] == ["reminder"]] == list(days)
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
    monitor.run(traces([0.8] * 2, hour=5))
    assert statuses(monitor.run(traces(BAD, hour=3))) == ["firing"]
    monitor.run()
    assert [alert["count"] for alert in monitor.active] == [len(BAD) + 2]


def test_a_backfill_neither_starts_nor_ends_an_incident():
    monitor = Monitor(settings_with(BELOW, segments=[TENANT]))
    monitor.run(traces(GOOD, hour=1000))
    assert monitor.run(traces(BAD, hour=10, tenant="gone") + traces(BAD, hour=950)) == []
    assert statuses(monitor.run(traces(BAD, hour=1002))) == ["firing"]
    assert monitor.run(traces(GOOD * 5, hour=999)) == []


def test_one_long_conversation_is_no_incident_but_ten_are():
    monitor = Monitor(settings_with(BELOW))
    for hour in range(3):
        assert monitor.run(traces([0] * 15, hour=hour, session_id="chatty")) == []
    assert monitor.states() == {(NAME, None): "suspect"}
    sessions = [f"s{number // 3}" for number in range(30)]
    assert statuses(monitor.run(traces([0] * 30, hour=3, session_id=sessions))) == ["firing"]


@pytest.mark.parametrize("ids", [["default"], ["web", "app", "api"]])
def test_an_id_that_all_traffic_shares_is_no_session(ids):
    monitor = Monitor(settings_with())
    for hour in range(6):
        assert monitor.run(traces([1] * 48, hour, session_id=ids * 48)) == []
    assert statuses(monitor.run(traces([1, 0] * 24, 6, session_id=ids * 48))) == ["firing"]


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
    assert sizes[-1] < 60_000


def test_a_harsher_judge_starts_a_new_baseline_and_is_no_incident():
    monitor = Monitor(settings_with(DROP))
    monitor.run(traces([0.95] * 200, hours=5))
    monitor.settings = settings_with(DROP, judge=OTHER_JUDGE)
    for hour in range(5, 9):
        assert monitor.run(traces([0.6] * 100, hour, settings=monitor.settings)) == []
    assert monitor.rows == []


@pytest.mark.parametrize(
    ("during", "after"),
    [
        pytest.param([0.87] * 3, 0.99, id="a lenient judge"),
        pytest.param([0.2] * 3, 0.6, id="a harsh judge"),
        pytest.param([], 0.95, id="fixed before the new judge began"),
    ],
)
def test_an_open_incident_outlasts_its_judge_and_then_recovers(during, after):
    monitor = Monitor(settings_with(DROP))
    monitor.run(traces([0.95] * 200, hours=5))
    [opening] = monitor.run(traces([0.5] * 50, hour=5))
    monitor.settings = other = settings_with(DROP, judge=OTHER_JUDGE)
    assert monitor.run() == []
    for hour, score in enumerate(during, 6):
        assert monitor.run(traces([score] * 100, hour, settings=other)) == []
    assert [entry["state"] for entry in monitor.active] == ["firing"]

    [closing] = monitor.run(
        traces(
            [after] * 200,
            10,
            settings=other,
            faithfulness_variant=("faithfulness" if during else "renamed"),
        )
    )
    assert closing["status"] == "resolved"
    assert closing["alerts"][0]["alert_id"] == opening["alerts"][0]["alert_id"]


def test_variants_are_not_pooled():
    monitor = Monitor(settings_with(BELOW))
    rows = traces([1] * 500) + traces(BAD, faithfulness_variant="compact")
    [message] = monitor.run(rows)
    assert [alert["variant"] for alert in message["alerts"]] == ["compact"]


@pytest.mark.parametrize("cause", ["rule removed", "segment gone"])
def test_an_alert_that_is_no_longer_watched_is_closed_without_a_recovery(cause):
    rule = BELOW | {"segment": TENANT}
    monitor = Monitor(settings_with(rule, segments=[TENANT], remind_after="off"))
    monitor.run(traces(BAD, tenant="a"))
    rows = traces(GOOD, hour=24 * 8 if cause == "segment gone" else 1, tenant="b")
    if cause == "rule removed":
        monitor.settings = settings_with(DROP, segments=[TENANT])

    assert statuses(monitor.run(rows)) == ["retired"]
    assert list(monitor.last_states_in_table().values()) == ["ok"]
    assert monitor.active == []


def test_a_rule_that_is_added_judges_the_traces_already_scored():
    monitor = Monitor(settings_with())
    assert monitor.run(traces([1, 1, 0] * 40)) == []
    monitor.settings = settings_with(BELOW)
    assert statuses(monitor.run()) == ["firing"]
    assert monitor.run() == []


hours_of_traffic = st.tuples(
    st.sampled_from([0, 0.6, 1]), st.integers(0, 40), st.sampled_from([-30, -2, 0, 1, 1, 7, 200])
)


@settings(max_examples=15)
@given(st.lists(hours_of_traffic, min_size=3, max_size=10), st.integers(0, 9))
def test_the_table_and_the_messages_always_agree_with_the_present(runs, judge_changes_at):
    monitor = Monitor(settings_with(segments=[TENANT], remind_after="off"))
    hour, last_word = 500, None
    for number, (score, count, jump) in enumerate(runs):
        hour += jump
        tenants = [f"t{n % (number % 3 + 1)}" for n in range(count)]
        if number == judge_changes_at:
            monitor.settings = settings_with(
                segments=[TENANT], judge=OTHER_JUDGE, remind_after="off"
            )
        rows = traces([score] * count, hour, tenant=tenants, settings=monitor.settings)
        for message in monitor.run(rows):
            last_word = message["status"]

        in_table = monitor.last_states_in_table()
        active = {key: state for key, state in in_table.items() if state in ("firing", "suspect")}
        assert active == {alert["alert_id"]: alert["state"] for alert in monitor.alerts()}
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
