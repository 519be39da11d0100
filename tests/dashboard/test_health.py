"""The page says "Healthy" only when it knows."""

from datetime import timedelta

import orjson
import pytest

from ragvigil.metrics import judges_of
from tests.dashboard.stores import (
    HOUR,
    NOW,
    Store,
    alert,
    content,
    good_traffic,
    incident,
    judgement,
    run,
    scored,
)

DAY = timedelta(days=1)
SKIPPED = [judgement(None, status="skipped", reason="It is not in English.")]


def health(store):
    present = content(store)["health"][0]
    return f"{present['title']}. {present['detail']}"


def skipped(count):
    return [(trace, SKIPPED) for trace, _ in good_traffic(count, NOW - HOUR)]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        pytest.param({}, "Healthy", id="no alert"),
        pytest.param(
            {"alerts": [alert("firing", NOW - HOUR), alert("resolved")]}, "Healthy", id="resolved"
        ),
        pytest.param({"alerts": [alert("suspect")]}, "Worth watching", id="suspect"),
        pytest.param(
            {"alerts": [alert("firing", statistic="flagged", kind="rise")]},
            "More answers are flagged",
            id="flagged",
        ),
        pytest.param(
            {"alerts": [alert("firing", kind="health", rule="refusals")]},
            "Refusals have risen",
            id="refusals",
        ),
        pytest.param(
            {"alerts": [alert("firing", kind="health", metric=None)]},
            "The monitor needs attention",
            id="health alert",
        ),
        pytest.param({"runs": [run(status="failed")]}, "the last run failed", id="failed run"),
        pytest.param({"runs": [run(pending=160)]}, "only 40 of the latest 200", id="pending"),
        pytest.param({"runs": [run(objects_left=3)]}, "left 3 of the source's", id="unread"),
        pytest.param({"judged": skipped(160)}, "only 40 of the latest 200", id="skipped"),
        pytest.param(
            {"judged": [scored(0.5, trace_id=str(n)) for n in range(160)]},
            "most of the latest answers are flagged",
            id="a backfill of bad answers",
        ),
    ],
)
def test_the_health_after_good_traffic_and(store, rows, words):
    store.add(good_traffic(), runs=[run()]).add(**rows).publish()
    assert words in health(store)


def test_two_scores_are_too_few(store):
    store.add(good_traffic(2), runs=[run(sampled_out=198)]).publish()
    assert "too few traces to tell" in health(store)


def test_runs_that_score_nothing_do_not_keep_it_healthy(store):
    later = NOW + 10 * DAY
    store.add(good_traffic(), runs=[run()]).add(now=later, runs=[run(later)]).publish(later)
    assert "nothing has been scored since 2026-03-04 12:05 UTC" in health(store)


def test_a_weekly_export_stays_healthy_for_as_long_as_it_may_be_quiet(tmp_path):
    store, later = Store(tmp_path, alerts={"quiet_after": "P8D"}), NOW + 6 * DAY
    store.add(good_traffic(), runs=[run()]).add(now=later, runs=[run(later)]).publish(later)
    assert health(store).startswith("Healthy")


@pytest.mark.parametrize(("days", "title"), [(2, "Healthy"), (200, "Health unknown")])
def test_an_export_may_lag_but_an_old_one_says_nothing_of_today(store, days, title):
    store.add(good_traffic(time=NOW - days * DAY), runs=[run()]).publish()
    assert health(store).startswith(title)


def test_a_backfill_does_not_stand_in_for_the_monitor(store):
    store.add(good_traffic(), runs=[run(mode="backfill")]).publish()
    assert "no run has tested the rules" in health(store)
    later = NOW + DAY
    store.add(runs=[run()]).add(now=later, runs=[run(later, mode="rescore")]).publish(later)
    assert "no run has succeeded since" in health(store)


def test_a_failed_run_shows_its_present_cause_and_an_accepted_incident_is_gone(store):
    failed = alert("firing", kind="health", rule="run failed", summary="The bucket is gone.")
    entries = orjson.dumps([incident(failed | {"summary": "The key is wrong."})]).decode()
    store.add(good_traffic(), alerts=[failed], runs=[run(alerts=entries)]).publish()
    assert [entry["summary"] for entry in content(store)["incidents"]] == ["The key is wrong."]

    store.add(alerts=[failed | {"state": "resolved"}]).publish()
    assert content(store)["incidents"] == []


@pytest.mark.parametrize(
    ("usual", "headline"),
    [(20, (8, 20)), (3, (3, 3)), (0, (0, 10))],
    ids=["the usual judge", "however few it scored", "or else the busiest"],
)
def test_the_headline_is_not_that_of_the_latest_judge(store, usual, headline):
    judge = judges_of("faithfulness", store.settings)[0]
    traffic = [scored(int(n >= 8), NOW - 5 * HOUR, f"t{n}", judge=judge) for n in range(usual)]
    traffic += good_traffic(10, NOW - HOUR, judge="earlier") + good_traffic(1, judge="fallback")
    store.add(traffic).publish()
    first = content(store)["flagged"][0]
    assert (first["flagged"], first["count"]) == headline
