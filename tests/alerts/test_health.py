"""Silence must mean healthy."""

import json
from datetime import timedelta

import numpy as np
import pytest

from ragvigil.alerts import RunFacts, review
from ragvigil.store.tables import Tables
from tests.alerts.simulation import (
    HOUR,
    START,
    HeldTables,
    Monitor,
    flips,
    settings_with,
    statuses,
    traces,
)


def headlines(messages):
    return [message["title"] for message in messages]


def test_a_failed_run_fires_at_once_with_no_tables(tmp_path):
    facts = RunFacts(error="The bucket does not exist.")
    result = review({}, Tables(str(tmp_path)), facts, settings_with(), START)
    [letter] = result.state["outbox"]
    assert "The run failed: The bucket does not exist." in letter["message"]["text"]


def test_failed_runs_make_one_message_and_a_good_run_ends_it():
    monitor = Monitor(settings_with())
    sent = [monitor.run(error="Storage failed.", newest_arrival=None) for _ in range(3)]
    assert [headlines(messages) for messages in sent] == [["[Firing] run failed"], [], []]
    assert headlines(monitor.run()) == ["[Resolved] run failed"]


def test_silence_goes_by_arrival_even_after_objects_leave_the_listing():
    monitor = Monitor(settings_with(quiet_after="6h"))
    monitor.run(traces([1], hour=-5000), scheduled=True)
    assert monitor.run(after=6 * HOUR, newest_arrival=None) == []
    assert headlines(monitor.run(newest_arrival=None)) == ["[Firing] no new traces"]
    assert headlines(monitor.run()) == ["[Resolved] no new traces"]


def test_a_source_that_never_had_a_trace_is_quiet_too():
    monitor = Monitor(settings_with())
    assert monitor.run(newest_arrival=None) == []
    assert statuses(monitor.run(after=25 * HOUR, newest_arrival=None)) == ["firing"]


def arrivals_every(monitor, hours, count):
    for _ in range(count):
        assert monitor.run(traces([1], (monitor.now - START) / HOUR), hours * HOUR) == []
        monitor.tables.others.setdefault("ledger", []).append({"modified": monitor.now})
    return monitor.now


@pytest.mark.parametrize(
    ("every", "count", "late", "too_late"),
    [(1, 30, 23, 25), (24, 1, 25, 37), (24, 5, 25, 37), (168, 1, 35, 37)],
)
def test_silence_goes_by_the_sources_own_rhythm(every, count, late, too_late):
    monitor = Monitor(settings_with())
    last = arrivals_every(monitor, every, count)
    assert monitor.run(after=late * HOUR, newest_arrival=last) == []
    assert statuses(monitor.run(after=(too_late - late) * HOUR, newest_arrival=last)) == ["firing"]


@pytest.mark.parametrize(("scheduled", "expected"), [(False, []), (True, ["firing"])])
def test_an_old_export_is_silence_only_to_a_scheduled_run(scheduled, expected):
    monitor, facts = Monitor(settings_with()), {"newest_arrival": START - 72 * HOUR}
    assert statuses(monitor.run(traces([1], -72), scheduled=scheduled, **facts)) == expected
    assert monitor.run(scheduled=scheduled, **facts) == []


def test_a_file_dated_next_year_does_not_switch_silence_off():
    monitor, facts = Monitor(settings_with()), {"newest_arrival": START + 9000 * HOUR}
    for day in range(3):
        assert monitor.run(traces([1], 20 * day), 20 * HOUR, **facts) == []
    assert headlines(monitor.run(after=40 * HOUR, **facts)) == ["[Firing] no new traces"]


@pytest.mark.parametrize("healthy_runs", [0, 3])
def test_records_that_are_all_ignored_fire_until_traces_are_scored(healthy_runs):
    monitor = Monitor(settings_with())
    for hour in range(healthy_runs):
        assert monitor.run(traces([1] * 50, hour), ignored=4) == []
    sent = [message for _ in range(48) for message in monitor.run(ignored=15)]
    assert headlines(sent) == ["[Firing] records ignored", "[Reminder] records ignored"]
    assert statuses(monitor.run(traces([1] * 50, 52), ignored=4)) == ["resolved"]


def test_other_records_may_fill_a_quiet_night_but_not_two_days():
    monitor = Monitor(settings_with())
    monitor.run(traces([1] * 50), ignored=100)
    assert [m for _ in range(12) for m in monitor.run(ignored=100)] == []
    assert statuses(m for _ in range(14) for m in monitor.run(ignored=100)) == ["firing"]


@pytest.mark.parametrize("scored", [0, 2, 20])
def test_traces_that_get_no_faithfulness_score_from_the_start_are_one_incident(scored):
    scores = np.random.default_rng(0).permutation([1] * scored + [None] * (200 - scored))
    monitor = Monitor(settings_with())
    sent = monitor.run(traces(scores, answer_relevancy=0.9, context_precision=None))
    assert headlines(sent) == ["[Firing] traces not scored"]


@pytest.mark.parametrize("in_one_run", [False, True])
def test_a_collapse_of_volume_fires_and_weekends_do_not(in_one_run):
    days = [150, 150, 150, 150, 150, 20, 20, 150, 150, 150, 150, 150, 5, 5, 150, 1, 1, 1]
    rows = [traces([1] * count, 24 * day, 24) for day, count in enumerate(days)]
    runs = [[row for day in rows for row in day]] if in_one_run else rows
    monitor = Monitor(settings_with())
    sent = [(monitor.now, m["title"]) for new in runs for m in monitor.run(new)]
    assert [title for _, title in sent if "Reminder" not in title] == ["[Firing] low volume"]
    assert sent[0][0] >= START + 15 * 24 * HOUR
    assert statuses(monitor.run(traces([1] * 150, 24 * len(days), 20))) == ["resolved"]


def test_a_failed_run_names_its_present_cause():
    monitor = Monitor(settings_with())
    for error in ("3 traces wait.", "4 traces wait.", "The bucket is gone."):
        monitor.run(error=error)
        assert monitor.active[0]["summary"] == f"The run failed: {error}"
    assert [row["summary"][16:] for row in monitor.rows] == [
        "3 traces wait.",
        "The bucket is gone.",
    ]


def test_a_share_that_stays_high_stays_open():
    monitor = Monitor(settings_with(remind_after="off"))
    monitor.run(traces([1] * 100, hours=24))
    days = [traces([1] * 100, 24 * day, 24, refusal=[True, False] * 50) for day in range(1, 12)]
    assert statuses(message for rows in days for message in monitor.run(rows)) == ["firing"]
    assert monitor.states() == {("refusals", None): "firing"}


def test_a_judge_outage_is_one_message_with_the_backlog_that_it_causes():
    monitor = Monitor(settings_with())
    sent = []
    for waiting in range(10, 80, 10):
        problem = "It answered 503."
        sent += monitor.run(judge_problem=problem, error=problem, pending=waiting)
    sent += monitor.run(traces([1] * 70))
    assert headlines(sent) == ["[Firing] judge failing", "[Resolved] judge failing"]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        pytest.param([50, 40, 90, 80, 30, 120, 2], ["firing", "resolved"], id="growing"),
        pytest.param([900, 600, 300, 100, 0], [], id="being worked off"),
        pytest.param([1, 2, 2, 3, 4, 5], [], id="passing faults"),
    ],
)
def test_backlog(sizes, expected):
    monitor = Monitor(settings_with())
    assert statuses(m for n in sizes for m in monitor.run(pending=n, scored=50)) == expected


@pytest.mark.parametrize(
    ("rule", "column", "odd"),
    [
        ("refusals", "refusal", True),
        ("empty retrievals", "empty_retrieval", True),
        ("skipped rows of faithfulness", "faithfulness_status", "skipped"),
        ("failed judgements", "faithfulness_status", "failed"),
        ("quarantined rows", None, None),
    ],
)
def test_a_rise_fires_and_a_steady_share_does_not(rule, column, odd):
    monitor, rng, sent = Monitor(settings_with()), np.random.default_rng(0), []
    for hour, share in enumerate([0.1] * 12 + [0.6] * 3 + [0.05] * 4):
        flags = flips(rng, share, 50)
        if column:
            rows = traces([1] * 50, hour=hour, **{column: [odd if f else None for f in flags]})
            messages = monitor.run(rows)
        else:
            messages = monitor.run(read=50, quarantined=int(flags.sum()))
        sent += [(hour >= 12, title) for title in headlines(messages)]
    assert sent == [(True, f"[Firing] {rule}"), (True, f"[Resolved] {rule}")]


def test_health_rules_outlive_listed_rules_and_can_be_switched_off():
    rule = {"metric": "faithfulness", "below": 0.85}
    assert statuses(Monitor(settings_with(rule)).run(error="It broke.")) == ["firing"]
    assert Monitor(settings_with(rule, health=False)).run(error="It broke.") == []


def test_the_outbox_of_a_dead_channel_is_bounded():
    monitor = Monitor(settings_with())
    for run in range(230):
        monitor.review(after=timedelta(days=1), error="It broke." if run % 2 else None)
    assert len(monitor.state["outbox"]) == 200
    assert len(json.dumps(monitor.state)) < 250_000


def test_a_failed_run_recovers_while_an_earlier_backlog_goes_on():
    monitor = Monitor(settings_with())
    sent = [message for pending in (10, 20, 30, 40) for message in monitor.run(pending=pending)]
    sent += monitor.run(pending=50, error="It broke.") + monitor.run(pending=60) + monitor.run()
    assert headlines(sent) == [
        "[Firing] growing backlog",
        "[Firing] run failed",
        "[Resolved] run failed",
        "[Resolved] growing backlog",
    ]


@pytest.mark.parametrize("seed", range(8))
def test_every_incident_is_resolved_exactly_once(seed):
    monitor, rng, sent = Monitor(settings_with(quiet_after="6h")), np.random.default_rng(seed), []
    for run in range(1, 40):
        troubles = {
            "error": "It broke.",
            "judge_problem": "It answered 503.",
            "newest_arrival": None,
            "ignored": 50,
            "new_traces": 5,
        }
        facts = {name: value for name, value in troubles.items() if rng.random() < 0.3}
        pending = 10 * run * (rng.random() < 0.9)
        after = HOUR * int(rng.choice([1, 1, 8, 30]))
        sent += monitor.run(after=after, pending=pending, scored=rng.choice([0, 5]), **facts)
    sent += monitor.run(scored=5)

    still_open = set()
    for message in sent:
        for incident in message["incident_ids"]:
            if message["status"] == "resolved":
                still_open.remove(incident)
            else:
                assert message["status"] == "reminder" or incident not in still_open
                still_open.add(incident)
    assert (still_open, monitor.active) == (set(), [])


def scoring_day(day, *, skipped=False, failed=False):
    status = ["scored", "failed" if failed else "scored"] * 50
    recall = None if skipped else 1.0
    return traces([1] * 100, 24 * day, 24, context_recall=recall, faithfulness_status=status)


def test_an_old_warning_on_a_share_does_not_hide_a_new_one():
    monitor = Monitor(settings_with(remind_after="off"))
    sent = [m for day in range(10) for m in monitor.run(scoring_day(day, skipped=day > 0))]
    sent += monitor.run(scoring_day(10, skipped=True, failed=True))
    assert headlines(sent) == [
        "[Firing] skipped rows of context_recall",
        "[Firing] failed judgements",
    ]


def test_an_alert_that_returns_does_not_reuse_the_id_of_an_incident_that_is_still_open():
    monitor = Monitor(settings_with(remind_after="off"))
    days = ["", "", "sf", "sf", "f", "f", "f", "sf", "f", ""]
    rows = [scoring_day(n, skipped="s" in day, failed="f" in day) for n, day in enumerate(days)]
    sent = [(m["status"], *m["incident_ids"]) for new in rows for m in monitor.run(new)]
    first, second = sent[0][1], sent[1][1]
    assert first != second
    assert sent == [
        ("firing", first),
        ("firing", second),
        ("resolved", second),
        ("resolved", first),
    ]


def test_the_supervisors_recovery_does_not_close_the_incident_of_failed_runs(monkeypatch):
    from ragvigil.deployments import supervisor

    settings, states = settings_with(), []

    def without_sending(state, facts, settings, now):
        states.append(review(state, HeldTables(), facts, settings, now).state)
        return states[-1]

    monkeypatch.setattr(supervisor, "alert_without_tables", without_sending)
    serving = supervisor.Supervisor(settings, None, "ragvigil")
    serving._report("The server is down.")
    serving._report(None)
    down, back = (unsent["message"] for unsent in states[-1]["outbox"])
    [failed] = Monitor(settings).run(error="Access is denied.")
    assert statuses([down, back]) == ["firing", "resolved"]
    assert down["incident_ids"] == back["incident_ids"] != failed["incident_ids"]
