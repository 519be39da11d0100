"""Langfuse, and the patience that all tools get. Its server needs containers, so this one is a
stand-in, and its requests are held against the schema that Langfuse's own client ships."""

import json
import os

import pytest

from ragvigil.settings import load_settings
from ragvigil.write_back.sending import send_scores
from tests.dashboard.stores import HOUR, NOW, Store, judgement, scored
from tests.support import make_trace
from tests.support.commands import BAD, record, rows, run, shell, write_records
from tests.write_back.conftest import SECRET
from tests.write_back.tools import PYTHON

# The client's models allow unknown keys, so each request must also come back from them unchanged.
CHECK = """
import json, sys
from langfuse.api.core.pydantic_utilities import parse_obj_as
from langfuse.api.scores import CreateScoresRequest

sent = json.load(sys.stdin)
for body, score in zip(sent, parse_obj_as(CreateScoresRequest, sent), strict=True):
    assert not score.model_extra, score.model_extra
    assert score.dict().keys() == body.keys() and score.timestamp.tzinfo
    assert score.data_type.name == "NUMERIC"
"""


def send(store, positions=None, now=NOW):
    return send_scores(positions or {}, store.tables, load_settings(), now)


def test_scores_wait_through_an_outage_and_go_once(langfuse, tmp_path):
    place = tmp_path / "traces.jsonl", "--output", tmp_path / "output"
    write_records(place[0], [record(1), record(2, BAD)])
    langfuse.status = lambda body: 503
    assert (
        "write_back.langfuse did not take all scores: it answered HTTP 503"
        in run(*place)["notes"][-1]
    )

    langfuse.status = lambda body: 202
    assert run(*place)["notes"] == run(*place)["notes"] == []
    stored = [row for row in rows(place[2], "judgements") if row["status"] == "scored"]
    assert sorted((s["traceId"], s["name"], s["value"]) for s in langfuse.scores) == sorted(
        (row["trace_id"], row["metric"], row["score"]) for row in stored
    )
    assert any("free soup" in score["comment"] for score in langfuse.scores)
    assert SECRET not in str(rows(place[2], "runs"))


@pytest.mark.skipif(not PYTHON.exists(), reason="Langfuse's client is not installed")
def test_requests_fit_the_published_schema(langfuse, tmp_path):
    send(Store(tmp_path).add([scored(0.5, trace_id="chat#2")]))
    assert [score["traceId"] for score in langfuse.scores] == ["chat"]
    done = shell(PYTHON, "-c", CHECK, input=json.dumps(langfuse.scores))
    assert done.returncode == 0, done.stderr


def test_a_fault_half_way_loses_nothing_and_repeats_only_ids(langfuse, tmp_path, monkeypatch):
    monkeypatch.setattr("ragvigil.write_back.sending._REQUESTS_IN_A_ROUND", 2)
    store = Store(tmp_path).add([scored(0.5, trace_id=f"t{n}") for n in range(100)])
    langfuse.status = lambda body: 429 if len(langfuse.scores) >= 60 else 202
    progress = send(store)
    langfuse.status = lambda body: 202
    assert send(store, progress.positions).notes == []
    assert len({(score["id"], score["timestamp"]) for score in langfuse.scores}) == 100
    assert len(langfuse.scores) == 120


def test_an_older_server_gets_single_scores_and_a_bad_one_holds_up_none(langfuse, tmp_path):
    store = Store(tmp_path).add([scored(0.5, trace_id=f"t{n}") for n in range(30)])
    langfuse.status = lambda body: 400
    progress = send(store)
    assert "it rejected every request" in progress.notes[0]
    langfuse.status = lambda body: 400 if isinstance(body, list) or body["traceId"] == "t7" else 200
    progress = send(store, progress.positions)
    assert (len(langfuse.scores), send(store, progress.positions).notes) == (29, [])


@pytest.mark.parametrize("status", [400, 207])
def test_a_metric_that_is_always_rejected_holds_up_none(langfuse, tmp_path, monkeypatch, status):
    monkeypatch.setattr("ragvigil.write_back.sending._REQUESTS_IN_A_ROUND", 1)
    both = [judgement(1), judgement(1, "answer_relevancy")]
    store = Store(tmp_path).add([(make_trace(trace_id=f"t{n}"), both) for n in range(30)])
    langfuse.status = lambda body: status if "answer_relevancy" in str(body) else 200
    progress = send(store)
    assert progress.notes == ["write_back.langfuse rejected 2 requests, now left out."]
    assert send(store, progress.positions).notes == []
    assert len({s["id"] for s in langfuse.scores if s["name"] == "faithfulness"}) == 30


@pytest.mark.parametrize(("typo", "key"), [("", "\u201cMARKER\u201d"), ("MARKER", "")])
def test_a_mistyped_address_or_key_is_a_note(langfuse, tmp_path, monkeypatch, typo, key):
    address = os.environ["RAGVIGIL_WRITE_BACK__LANGFUSE"] + typo
    monkeypatch.setenv("RAGVIGIL_WRITE_BACK__PHOENIX", address)
    monkeypatch.setenv("PHOENIX_API_KEY", key)
    [note] = send(Store(tmp_path).add([scored(0.5)])).notes
    assert note.startswith("write_back.phoenix did not take all scores")
    assert "MARKER" not in note
    assert len(langfuse.scores) == 1


def test_a_new_tool_starts_within_the_lookback(langfuse, tmp_path):
    store = Store(tmp_path).add([scored(0.1)], NOW - 200 * HOUR).add([scored(0.2)])
    send(store)
    assert [score["value"] for score in langfuse.scores] == [0.2]
