"""Silence must mean healthy."""

import json
from datetime import timedelta

import numpy as np
import pytest

from ragvigil.alerts import RunFacts, review
from ragvigil.store.tables import Tables
from tests.alerts.simulation import HOUR, START, Monitor, flips, settings_with, statuses, traces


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
    monitor.run(traces([1], hour=-5000))
    assert monitor.run(after=6 * HOUR, newest_arrival=None) == []
    assert headlines(monitor.run(newest_arrival=None)) == ["[Firing] no new traces"]
    assert headlines(monitor.run()) == ["[Resolved] no new traces"]


def test_a_source_that_never_had_a_trace_is_quiet_too():
    monitor = Monitor(settings_with())
    assert monitor.run(newest_arrival=None) == []
    assert statuses(monitor.run(after=25 * HOUR, newest_arrival=None)) == ["firing"]


def test_a_judge_outage_is_one_message_with_the_backlog_that_it_causes():
    monitor = Monitor(settings_with())
    sent = []
    for waiting in range(10, 80, 10):
        problem = "It answered 503."
        sent += monitor.run(judge_problem=problem, error=problem, waiting_for_judge=waiting)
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
    assert (
        statuses(m for n in sizes for m in monitor.run(waiting_for_judge=n, scored=50)) == expected
    )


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
