"""`why` on made-up traffic with known faults. benchmarks/why.py has the real traffic."""

import json
import random
from datetime import timedelta

import pytest

import ragvigil
from ragvigil.analysis.documents import rank_documents
from ragvigil.analysis.outcomes import outcome_of
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.selection import Selection
from ragvigil.analysis.topics import topics_of
from ragvigil.analysis.why import Limits, find_why
from ragvigil.store import erasing
from ragvigil.store.rows import score_row
from tests.causes.traffic import ONSET, PAGES, PETS, help_desk
from tests.dashboard.stores import HOUR, NOW, Store, alert, scored
from tests.support.commands import cli


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return help_desk(tmp_path_factory.mktemp("desk"))


def test_an_incident_leads_to_its_document_and_its_gap(desk):
    result = cli("why", "--alert", "faithfulness", "--json", "--output", desk.output)
    found = json.loads(result.stdout)
    [document] = found["documents"]
    assert (document["id"], document["flagged"]) == ("refunds.md", document["traces"])
    assert (document["changed_at_onset"], document["flagged_share_before"]) == (True, 0)

    [gap] = [gap for gap in found["gaps"] if "dog" in gap["label"]]
    assert gap["traces"] == gap["refusals"] == len(gap["trace_ids"])
    assert all(name.startswith("pets") for name in gap["trace_ids"])
    assert "refund" in found["topics"][0]["label"]
    assert {t["label"]: t["trend"] for t in found["topics"]}[gap["label"]] == "new"
    assert sum(topic["traces"] for topic in found["topics"]) == found["traces"]


@pytest.mark.parametrize(
    ("states", "period"),
    [
        ("firing resolved suspect ok", "from 2026-03-04 10:05 UTC until 2026-03-04 13:05 UTC"),
        ("firing resolved firing", "from 2026-03-04 12:05 UTC"),
        ("firing resolved suspect", "from 2026-03-04 12:05 UTC"),
        ("suspect ok suspect ok", "from 2026-03-04 12:05 UTC until 2026-03-04 15:05 UTC"),
    ],
    ids=["a later blip", "a later incident", "an open suspect", "never fired"],
)
def test_the_period_of_an_alert(tmp_path, states, period):
    changes = [alert(state, NOW + n * HOUR) for n, state in enumerate(states.split())]
    Store(tmp_path).add([scored(1, NOW - 9 * HOUR)], alerts=changes)
    assert (
        f"Period: {period}." in cli("why", "--alert", "faithfulness", "--output", tmp_path).stdout
    )


def test_the_time_before_it_has_neither(desk):
    found = ragvigil.why(desk.output, until=ONSET, segment={"model": "small"})
    assert (found["documents"], found["gaps"], found["sampled"]) == ([], [], False)
    assert len(found["topics"]) == len(PAGES)


def test_contexts_that_do_not_answer_are_a_gap_with_no_refusal(tmp_path):
    traces = [
        scored(0.0, trace_id=f"pets-{n}", user_input=question, response="Yes, on a lead.")
        for n, question in enumerate(PETS)
    ]
    text = cli("why", "--output", Store(tmp_path).add(traces).output).stdout
    assert "dog" in text.partition("Gaps")[2].partition("Topics")[0]
    assert "the local judge rated the contexts" in text


def test_a_document_that_was_always_spoilt_is_told_from_a_hard_question(tmp_path):
    def asked(question, passages, score):
        fields = {"retrieved_contexts": list(passages.values()), "context_ids": list(passages)}
        return [
            scored(score, user_input=question, response=f"{question} {n}", **fields)
            for n in range(4)
        ]

    parking, password = (PAGES[name][0] for name in ("parking.md", "password.md"))
    spoilt = {
        "spoilt": "Glaciers carved the fjords of Norway in the last ice age.",
        "beside": password,
    }
    traffic = asked("How do I reset my password?", spoilt, 0.5)
    traffic += asked("Is parking free at night?", {"hard": parking, "hard too": parking}, 0.5)
    for number in range(60):
        score = 0.5 if number < 2 else 1.0
        traffic += asked(f"What does parking cost on day {number}?", {f"p{number}": parking}, score)
    output = Store(tmp_path).add(traffic).output

    found = ragvigil.why(output)
    [culprit] = found["documents"]
    assert (culprit["id"], culprit["always_with"]) == ("spoilt", ["beside"])
    suspects = {each["id"]: each["always_with"] for each in found["suspects"]}
    assert suspects == {"hard": ["hard too"], "p0": [], "p1": []}
    text = " ".join(cli("why", "--output", output).stdout.split())
    assert "spoilt 4 of 4 flagged Its text is unrelated" in text.partition("Suspects")[0]


def test_a_sample_is_declared_and_scaled(desk):
    limits = Limits(traces=150, ratings=0)
    found = find_why(Scores(desk.tables, desk.settings), Selection(), limits)
    assert found.sampled
    assert "random sample" in found.notes[0]
    assert sum(topic.traces for topic in found.topics) == pytest.approx(found.traces, abs=3)


def test_labels_go_with_the_text_and_ids_stay(tmp_path):
    store = help_desk(tmp_path)
    erasing.remove_text(store.tables, NOW + HOUR)
    found = ragvigil.why(tmp_path, since=ONSET)
    assert (found["topics"], found["gaps"]) == ([], [])
    assert [document["id"] for document in found["documents"]] == ["refunds.md"]
    assert ragvigil.why(tmp_path, since=NOW + HOUR)["traces"] == 0


def test_every_question_has_one_topic(monkeypatch):
    monkeypatch.setattr("ragvigil.analysis.topics.MOST_CLUSTERED", 7)
    refunds = PAGES["refunds.md"][1]
    found = topics_of([*PETS, *refunds, PETS[0]])
    assert sorted(found[0].members) == [*range(len(PETS)), len(PETS) + len(refunds)]
    assert [len(topics_of(few)) for few in ([], ["?"], ["", " "])] == [0, 1, 1]


def named(choose, count=1500):
    """The culprits of traffic in which `choose` gives each trace's question, texts and score."""
    rng, outcomes = random.Random(0), []
    for number in range(count):
        question, texts, score = choose(rng, number >= count / 2)
        trace, found = scored(
            score,
            NOW + number * timedelta(minutes=1),
            user_input=question,
            response=f"{question} {score}",
            retrieved_contexts=list(texts.values()),
            context_ids=[name if isinstance(name, str) else None for name in texts],
        )
        absent = {"batch": 1, "context_precision": None, "context_relevance": None}
        outcomes.append(outcome_of(absent | score_row(trace, found, None)))
    return rank_documents(outcomes, None).culprits


def some_pages(rng):
    return {f"page-{n}": f"Text {n}" for n in rng.sample(range(100), 3)}


def test_a_document_is_named_for_many_flagged_answers_and_not_for_one():
    def choose(rng, is_late):
        if rng.random() < 0.001:
            return "Rare?", {"unlucky": "Text"}, 0.0
        pages = some_pages(rng)
        is_flagged = rng.random() < (0.8 if "page-7" in pages else 0.2)
        return f"{rng.random()}?", pages, 0.5 if is_flagged else 1.0

    assert [document.id for document in named(choose)] == ["page-7"]


@pytest.mark.parametrize("one_in", [5, 100])
def test_a_hard_question_that_is_repeated_names_nothing(one_in):
    def choose(rng, is_late):
        number = rng.randrange(100)
        return f"{number}?", {f"page-{number}": "Text"}, 0.5 if number % one_in == 0 else 1.0

    assert named(choose) == []


def test_an_edit_is_not_blamed_for_a_fall_that_all_traffic_shares():
    def choose(rng, is_late):
        pages = some_pages(rng)
        if is_late and "page-7" in pages:
            pages["page-7"] = "Edited"
        return f"{rng.random()}?", pages, 0.5 if rng.random() < (0.6 if is_late else 0.1) else 1.0

    assert named(choose) == []


@pytest.mark.parametrize("has_ids", [True, False], ids=["one id for a file", "no ids"])
def test_a_replaced_passage_is_found_among_those_that_stay(has_ids):
    def choose(rng, is_late):
        number = rng.randrange(50)
        is_spoilt = is_late and number == 7
        text = "Spoilt" if is_spoilt else f"Text {number}"
        name = f"file-{number // 2}" if has_ids else 0
        return f"{number}?", {name: text}, 0.2 if is_spoilt or number % 10 == 0 else 1.0

    [document] = named(choose)
    assert document.id.startswith("file-3" if has_ids else "text:")
    assert document.text_changed > NOW + timedelta(minutes=749)
