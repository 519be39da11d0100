"""The segments that are followed when none are listed."""

import json

import numpy as np
import pytest

from ragvigil.alerts import segments_in_force, with_segments
from ragvigil.settings import Settings
from tests.alerts.simulation import TENANT, Monitor, flips, settings_with, statuses, traces
from tests.support import make_trace


def published(values, key="tenant", settings=None, size=100):
    """The state and the traces, after batches of `size`."""
    state, done = {}, []
    made = [make_trace(metadata={key: value}) for value in values]
    for start in range(0, len(made), size):
        state, batch = with_segments(state, made[start : start + size], settings or Settings())
        done += batch
    return state, done


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("tenant", ["Acme Corp", "Harbour & Sons"]),
        ("tenant_name", ["acme", "harbour"]),
        ("promptVersion", ["v12", "v13"]),
        ("index_version", ["2026-03-01"]),
        ("agent_version", ["1.4.2"]),
        ("top_k", [3, 5]),
        ("route", ["fast", "deep"]),
        ("customer_tier", ["Gold", "Free"]),
        ("cached", [True, False]),
    ],
)
def test_keys_with_a_few_short_recurring_values_are_followed(key, values):
    state, done = published(values * 20, key)
    assert segments_in_force(state, Settings()) == [f"metadata.{key}"]
    assert len({trace.segments[f"metadata.{key}"] for trace in done}) == len(values)


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("user_id", ["u1", "u2"]),
        ("accountId", ["a1", "a2"]),
        ("customer_name", ["maria", "li"]),
        ("handled_by", ["maria", "li"]),
        ("assignee", ["maria", "li"]),
        ("attn", ["Maria Lopez", "Li Wei"]),
        ("attn", ["Maria", "Li"]),
        ("attn", ["maria.lopez", "li.wei"]),
        ("attn", ["Мария"]),
        ("tenant", ["maria@acme.example"]),
        ("origin", ["10.0.0.7"]),
        ("ship_to", ["12 Quay Street"]),
        ("callback", ["+44-20-7946-0018", "555-010-4477"]),
        ("org", ["3f2a9c1e-77b0-4c55-9d1e-0a1b2c3d4e5f"]),
        ("topic", ["asked about the refund for her late order"]),
        ("prompt", ["You are a helpful assistant for Acme."]),
        ("ticket", [f"t{n}" for n in range(60)]),
        ("date", ["2026-03-02", "2026-03-03"]),
    ],
)
def test_ids_names_addresses_and_free_text_are_never_followed(key, values):
    state, done = published(values * 20, key, size=7)
    assert not any(trace.segments for trace in done)
    assert not any(value in json.dumps(state, ensure_ascii=False) for value in values)


def test_one_unfit_value_is_left_out_and_its_key_kept():
    _, done = published(["acme"] * 50 + ["maria@acme.example"])
    assert [trace.segments for trace in done[-2:]] == [{TENANT: "acme"}, {}]


def test_a_version_that_changes_often_stays_followed():
    state, _ = published([f"v{n // 100}" for n in range(8000)], "prompt")
    assert segments_in_force(state, Settings()) == ["metadata.prompt"]


def test_an_empty_list_turns_it_off():
    off = Settings(segments=[])
    state, done = published(["acme"] * 50, settings=off)
    assert (segments_in_force(state, off), done[-1].segments) == ([], {})


def following(*names):
    monitor = Monitor(settings_with(segments=None))
    monitor.state = {"census": {"chosen": list(names)}}
    return monitor


def test_a_tenant_that_was_always_poor_is_no_incident_and_nor_is_more_of_its_traffic():
    monitor, rng = following(TENANT), np.random.default_rng(0)
    for day, share in enumerate([0.1] * 3 + [0.4] * 2):
        is_poor = rng.random(1200) < share
        tenants = np.where(is_poor, "legal", "shop").tolist()
        scores = flips(rng, np.where(is_poor, 0.4, 0.97), 1200)
        assert monitor.run(traces(scores, 24 * day, 24, tenant=tenants)) == []


def test_a_bad_canary_is_named_and_its_rollback_ends_the_incident():
    monitor, rng, sent = following("model"), np.random.default_rng(0), []
    for day, share in enumerate([0, 0, 0.05, 0]):
        is_new = rng.random(1200) < share
        models = np.where(is_new, "small", "large").tolist()
        scores = flips(rng, np.where(is_new, 0.4, 0.9), 1200)
        sent += monitor.run(traces(scores, 24 * day, 24, model=models))
    assert statuses(sent) == ["firing", "resolved"]
    assert sent[0]["text"].startswith("model = small began at ")
    assert monitor.active == []


def test_a_second_tenants_incident_is_news():
    monitor, names = following(TENANT), ["a", "b", "c", "d"] * 25
    monitor.run(traces([1] * 100, tenant=names))
    [first] = monitor.run(traces([0, 1, 1, 1] * 25, 1, tenant=names))
    [second] = monitor.run(traces([0, 1, 0, 1] * 25, 2, tenant=names))
    assert [message["title"][-1] for message in (first, second)] == ["a", "c"]
