"""Finding one trace, and the worst of a period or a segment."""

import json

import pytest

from ragvigil.alerts.wording import inert
from ragvigil.judges.evidence import Claim
from ragvigil.settings import load_settings
from ragvigil.store import erasing
from ragvigil.trace import Message
from tests.dashboard.stores import HOUR, NOW, Store, claims, judgement, scored
from tests.support.commands import cli

LONG = "Parking costs two euros. " * 60 + "The end of it."


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    found = claims(Claim(text="Soup is free.", supported=False, passage="No soup.", context=1))
    trace, judgements = scored(
        0.5,
        trace_id="a/b c",
        evidence=found,
        user_input="And the other one?\x1b[2J",
        history=[Message("user", "When does the depot open?"), Message("assistant", "At seven.")],
        retrieved_contexts=[LONG, "No soup."],
        context_ids=["parking.md", None],
    )
    polite = judgement(0.0, "answer_relevancy", evidence={"met": False, "reason": "It is curt."})
    others = [
        scored(
            hours / 10,
            NOW - hours * HOUR,
            "probe" if hours > 2 else f"chat#{hours}",
            response=f"Answer {hours}.",
            model=model,
            segments={"model": model, "metadata.tenant": f"t{hours % 2}"},
            metadata={"plan": {"seats": hours}},
        )
        for hours, model in enumerate(["big", "big", "small", "small"], 1)
    ]
    store = Store(tmp_path_factory.mktemp("show"), segments=["model", "metadata.tenant"])
    return store.add([(trace, [*judgements, polite]), *others])


def shown(store, trace_id):
    return json.loads(cli("show", trace_id, "--json", "--output", store.output).stdout)


def test_a_trace_is_shown_whole(store, monkeypatch):
    monkeypatch.setenv("RAGVIGIL_TRACE_URL", "https://tool.example/trace/{trace_id}")
    text = cli("show", "a/b c", "--output", store.output).stdout
    for part in ("At seven.", LONG, "parking.md", "unsupported: Soup is free.", "It is curt."):
        assert part in text
    assert "https://tool.example/trace/a%2Fb%20c" in text
    assert "\x1b" not in text

    found = shown(store, "a/b c")
    assert found["history"][1] == {"role": "assistant", "content": "At seven."}
    assert [name.partition(":")[0] for name in found["document_ids"]] == ["parking.md", "text"]
    assert found["judgements"][0]["evidence"]["claims"][0]["passage"] == "No soup."


def test_the_replies_behind_any_other_metric_are_shown_line_by_line(tmp_path):
    replies = [{"statements": [{"statement": "Café opens at nine.", "verdict": 0}]}]
    trace, found = scored(0.5, trace_id="a")
    other = judgement(0.0, "answer_relevancy", evidence={"replies": replies})
    Store(tmp_path).add([(trace, [*found, other])])
    lines = list(map(str.strip, cli("show", "a", "--output", tmp_path).stdout.splitlines()))
    assert {"- statement: Café opens at nine.", "verdict: 0"} <= set(lines)


def test_traces_that_share_an_id_can_each_be_reached(store):
    newest = shown(store, "probe")
    assert newest["response"] == "Answer 3."
    assert shown(store, newest["others"][0]["trace_key"])["response"] == "Answer 4."
    assert shown(store, "chat")["trace_id"] == "chat#1"


def test_a_conversation_whose_turns_share_a_time_gives_its_last(tmp_path):
    turns = [scored(1, trace_id=f"chat#{number}") for number in range(1, 13)]
    assert shown(Store(tmp_path).add(turns[2:]).add(turns[:2]), "chat")["trace_id"] == "chat#12"


def test_an_id_copied_from_a_message_is_found(tmp_path):
    ids = ["V1StGXR8_-Z5jdHi6BmyT", "req.abc", "a@b", inert("a@b")]
    store = Store(tmp_path).add([scored(1, trace_id=each) for each in (*ids, "c.de#1")])
    found = [shown(store, inert(each))["trace_id"] for each in (*ids[:2], "a@b", "c.de")]
    assert found == [*ids[:2], inert("a@b"), "c.de#1"]


@pytest.mark.parametrize("listed", [[], ["metadata.tenant"]], ids=["chosen", "listed"])
def test_a_segment_is_read_from_the_metadata_where_it_was_not_stored(tmp_path, listed):
    def of(tenant, trace_id, **fields):
        return scored(0, trace_id=trace_id, metadata={"tenant": tenant}, **fields)

    def worst(segment):
        lines = cli("worst", "--jsonl", "--segment", segment, "--output", tmp_path).stdout
        return sorted(json.loads(line)["trace_id"] for line in lines.splitlines())

    later = [of("acme", "later", segments={"metadata.tenant": "acme"}), of("booking.com", "unsafe")]
    Store(tmp_path, segments=listed).add([of("acme", "early")]).add(later)
    assert worst("metadata.tenant=acme") == ["early", "later"]
    assert worst("tenant=booking.com") == worst(f"tenant={inert('booking.com')}") == ["unsafe"]


def test_a_trace_without_its_text_keeps_its_scores_and_documents(tmp_path):
    store = Store(tmp_path).add([scored(0.5, trace_id="old", context_ids=["hours.md", None])])
    erasing.remove_text(store.tables, NOW + HOUR)
    text = cli("show", "old", "--output", tmp_path).stdout
    assert all(part in text for part in ("removed by", "hours.md", "faithfulness 0.50"))


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["--segment", "model=small"], [0.3, 0.4]),
        (["--segment", "metadata.tenant=t1"], [0.1, 0.3]),
        (["--segment", "tenant=t1", "--segment", "model=big"], [0.1]),
        (["--segment", "metadata.plan.seats=2"], [0.2]),
        (["--segment", "model=' OR 1=1"], []),
        (["--since", "2026-03-04T10:05", "--until", "2026-03-04T13:05+01:00"], [0.1, 0.2]),
    ],
)
def test_worst_is_filtered(store, filters, expected):
    result = cli("worst", "--metric", "faithfulness", "--jsonl", "--output", store.output, *filters)
    assert [json.loads(line)["faithfulness"] for line in result.stdout.splitlines()] == expected


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["show", "nothing"], "no trace with that id"),
        (["worst", "--segment", "colour=red"], "one of: model, metadata.tenant"),
        (["worst", "--segment", "model"], "NAME=VALUE"),
        (["why", "--since", "2026-03-02", "--until", "2026-03-01"], "The period is empty"),
        (["why", "--alert", "nothing"], "No alert has that id"),
    ],
)
def test_a_mistake_gets_its_remedy(store, words, remedy):
    result = cli(*words, "--output", store.output)
    assert (result.exit_code, remedy in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "url", ["javascript:{trace_id}", "https://tool.example/", "https://a:b@x.example/{trace_id}"]
)
def test_trace_url_is_a_web_address_with_a_place_for_the_id(url):
    with pytest.raises(ValueError, match="trace_url"):
        load_settings(trace_url=url)
