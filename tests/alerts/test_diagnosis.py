"""Where a fall is, and why."""

from itertools import chain

import numpy as np
import pytest

from tests.alerts.simulation import (
    TENANT,
    Monitor,
    flips,
    named_segment,
    planted_regression,
    settings_with,
    traces,
)

ALL_TRAFFIC = {"metric": "faithfulness", "below": 0.85, "segment": False}
TENANTS = ["a", "b", "c", "d"] * 25


def diagnosis_of(before, during, rule=ALL_TRAFFIC):
    monitor = Monitor(settings_with(rule, segments=[TENANT, "model"], health=False))
    assert monitor.run(before) == []
    [message] = monitor.run(during)
    return message["alerts"][0]["diagnosis"]


def test_default_rules_name_the_tenant_in_two_days_of_light_traffic():
    named = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        hours, culprit = planted_regression(rng, per_hour=5, shares=(1 / 3,) * 3)
        messages = Monitor(settings_with(segments=[TENANT, "model"])).run(list(chain(*hours)))
        named += [named_segment(message) for message in messages] == [culprit]
    assert named >= 27


def test_a_fall_everywhere_names_no_segment():
    rng = np.random.default_rng(0)
    for _ in range(10):
        before = traces(flips(rng, 0.97, 100), tenant=TENANTS)
        during = traces(flips(rng, 0.5, 100), hour=1, tenant=TENANTS)
        assert diagnosis_of(before, during)["segment"] is None


def test_a_segment_that_was_always_poor_is_not_blamed():
    before = traces([0.6, 1, 1, 1] * 25, tenant=TENANTS)
    during = traces([0.6, 1, 0.65, 1] * 25, hour=1, tenant=TENANTS)
    diagnosis = diagnosis_of(before, during * 10)
    assert (diagnosis["segment_value"], diagnosis["segment_before"]) == ("c", 1)


def test_a_shift_of_traffic_to_a_poor_model_names_it():
    def traffic(hour, small):
        models = ["small"] * small + ["large"] * (200 - small)
        return traces([0.4] * small + [1] * (200 - small), hour=hour, model=models)

    assert diagnosis_of(traffic(0, 30), traffic(1, 120))["segment_value"] == "small"


def test_the_worst_traces_come_from_the_segment_at_fault():
    scores = [0.9, 0.9, 0.2, 0.9] * 25
    scores[0], scores[6] = 0, 0.1
    diagnosis = diagnosis_of([], traces(scores, tenant=TENANTS))
    assert diagnosis["segment_value"] == "c"
    assert diagnosis["worst"][0] == {"trace_id": "t0-6", "score": 0.1}


@pytest.mark.parametrize(
    ("before", "during", "cause"),
    [
        ({"context_precision": 0.9}, {"context_precision": 0.9}, "generation"),
        ({"context_precision": 0.9}, {"context_precision": 0.6}, "retrieval"),
        ({"context_precision": 0.4}, {"context_precision": 0.4}, "generation"),
        ({"empty_retrieval": False}, {"empty_retrieval": True}, "retrieval"),
        ({}, {"context_precision": 0.2}, "retrieval"),
        ({}, {}, None),
    ],
)
def test_the_likelier_cause(before, during, cause):
    rows = traces([1] * 40, **before), traces([0.3] * 40, hour=1, **during)
    assert diagnosis_of(*rows)["cause"] == cause


QUESTIONS = [f"When does the {place} open?" for place in ("depot", "library", "harbour", "museum")]
PASSAGES = [[f"{question[9:-6]} does open when it is seven. " * 9] * 3 for question in QUESTIONS]


def with_text(scores, hour, passages=PASSAGES, **columns):
    times = len(scores) // len(QUESTIONS)
    return traces(
        scores, hour, user_input=QUESTIONS * times, retrieved_contexts=passages * times, **columns
    )


@pytest.mark.parametrize(
    ("passages", "precision", "cause", "reason"),
    [
        pytest.param(PASSAGES, 0.9, "generation", "as many, as long", id="the same"),
        pytest.param(
            [[t[:120] for t in p] for p in PASSAGES], 0.9, "retrieval", "characters", id="cut"
        ),
        pytest.param([p[:1] for p in PASSAGES], 0.9, "retrieval", "3.0 to 1.0", id="fewer"),
        pytest.param(PASSAGES[::-1], 0.9, "retrieval", "question's wording", id="wrong"),
        pytest.param(PASSAGES, 0.5, None, "", id="signs that disagree"),
    ],
)
def test_the_passages_themselves_tell_the_cause(passages, precision, cause, reason):
    before = with_text([1] * 40, 0, context_precision=0.9)
    diagnosis = diagnosis_of(
        before, with_text([0.3] * 40, 1, passages, context_precision=precision)
    )
    assert diagnosis["cause"] == cause
    assert reason in diagnosis["text"]


@pytest.mark.parametrize(
    ("spoilt", "user", "named"),
    [
        pytest.param([0], None, ["＠depot"], id="one document"),  # noqa: RUF001
        pytest.param([0], "ana", [], id="one person's document"),
        pytest.param(range(4), None, [], id="a fall that all share"),
    ],
)
def test_a_message_names_the_document_whose_new_text_explains_the_fall(spoilt, user, named):
    ids = [["@depot"], ["library"], ["harbour"], ["museum"]] * 10
    old = [passages[:1] for passages in PASSAGES]
    new = [["To be written."] if n in spoilt else old[n] for n in range(4)]
    scores = [0 if n in spoilt else 1 for n in range(4)] * 10
    monitor = Monitor(settings_with(ALL_TRAFFIC | {"below": 0.95}, health=False))
    monitor.run(with_text([1] * 40, 0, old, context_ids=ids))
    [message] = monitor.run(with_text(scores, 1, new, context_ids=ids, user_id=user))

    assert [each["id"] for each in message["alerts"][0]["diagnosis"]["documents"]] == named
    assert ("depot (10 of 10 flagged since its text changed)" in message["text"]) == bool(named)


def test_documents_that_are_always_retrieved_together_take_one_place_in_a_message():
    ids = [[f"{name}-{part}" for part in range(3)] for name in ("a", "b", "c", "d")] * 10
    old = [[f"{passages[0]} Part {part}." for part in range(3)] for passages in PASSAGES]
    new = [["To be written."] * 3, ["Not found."] * 3, *old[2:]]
    monitor = Monitor(settings_with(ALL_TRAFFIC | {"below": 0.95}, health=False))
    monitor.run(with_text([1] * 40, 0, old, context_ids=ids))
    [message] = monitor.run(with_text([0, 0, 1, 1] * 10, 1, new, context_ids=ids))

    named = message["alerts"][0]["diagnosis"]["documents"]
    assert sorted(each["id"][0] for each in named) == ["a", "b"]
    assert "since its text changed, always with 2 others)" in message["text"]


def test_a_few_wrong_retrievals_show_in_the_bad_answers():
    is_wrong = [number % 12 == 0 for number in range(120)]
    during = with_text([0 if wrong else 1 for wrong in is_wrong], 1)
    for row in during[::12]:
        row["retrieved_contexts"] = PASSAGES[1]
    rule = ALL_TRAFFIC | {"below": 0.99}
    assert diagnosis_of(with_text([1] * 120, 0), during, rule)["cause"] == "retrieval"


def test_refusals_over_the_same_passages_are_one_incident_of_generation():
    monitor = Monitor(settings_with())
    monitor.run(with_text([1] * 100, 0, answer_relevancy=0.9, context_precision=0.9))
    refused = [True, False] * 50
    scores = {name: [0, 0.9] * 50 for name in ("answer_relevancy", "context_precision")}
    [message] = monitor.run(with_text([None, 1] * 50, 1, refusal=refused, **scores))
    [alert] = message["alerts"]
    assert (alert["rule"], alert["diagnosis"]["cause"]) == ("refusals", "generation")


def first_message(key, flip_at, onset=13):
    monitor, rng = Monitor(settings_with(segments=[TENANT, key])), np.random.default_rng(0)
    for hour in range(24):
        scores = flips(rng, 0.98 if hour < onset else 0.7, 100)
        version = {key: "v12" if hour < flip_at else "v13"}
        for message in monitor.run(traces(scores, hour, tenant=TENANTS, **version)):
            return message
    raise AssertionError("Nothing fired.")


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("metadata.prompt", "generation"),
        ("metadata.retriever", "retrieval"),
        ("metadata.arm", None),
    ],
)
def test_a_version_that_flips_at_the_onset_is_named(key, cause):
    message = first_message(key, flip_at=13)
    assert message["text"].startswith(
        f"{key} = v13 began at 13:00 UTC on 2026-03-02; flagged answers went from 2% to "
    )
    assert "tenant" not in message["title"] + message["text"]
    assert message["alerts"][0]["diagnosis"]["cause"] == cause


def test_a_version_that_ran_well_for_hours_is_not_blamed():
    assert "v13" not in first_message("metadata.prompt", flip_at=8)["text"]
