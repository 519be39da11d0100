"""Outages, limits, and servers that take only some of a request's fields."""

import json
import time
from email.utils import formatdate

import pytest

from ragvigil.errors import UsageError
from ragvigil.judgement import Pending
from ragvigil.judges.llm import transport
from ragvigil.judges.llm.faults import RateLimited
from ragvigil.metrics import Scorer
from tests.scoring import HALF_TRUE, distinct_traces, judged, score_all, settings_for
from tests.support import make_trace
from tests.support.stand_in import Response, StandIn, completion, error


def causes(results):
    return [result.cause if isinstance(result, Pending) else None for result in results]


@pytest.mark.parametrize(
    ("status", "setting"),
    [(401, "OPENAI_API_KEY"), (404, "judge.model"), (403, "OPENAI_API_KEY"), (307, "base_url")],
)
def test_wrong_settings_stop_the_run_at_once(server, monkeypatch, status, setting):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    server.fail(status, message="Incorrect key sk-secret for the depot")
    with pytest.raises(UsageError, match=setting) as raised:
        score_all(settings_for(server, max_workers=4), distinct_traces(50))
    assert len(server.requests) < 30
    assert server.requests[0].headers["Authorization"] == "Bearer sk-secret"
    assert "secret" not in str(raised.value)
    assert raised.value.__context__ is None or "secret" not in repr(raised.value.__context__)


def test_a_server_that_rejects_everything_fails_no_trace(server):
    server.fail(400, message="Invalid model name")
    with pytest.raises(UsageError, match=r"judge\.model"):
        score_all(settings_for(server), distinct_traces(3))


def test_a_missing_embedding_model_names_its_own_setting(server):
    server.intercept = lambda request: error(404) if request.kind == "embedding" else None
    with pytest.raises(UsageError, match=r"judge\.embedding_model"):
        judged(settings_for(server))


def test_no_trace_goes_to_a_server_that_nobody_named(server, monkeypatch):
    monkeypatch.setattr("ragvigil.judges.llm.server._OPENAI", server.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with pytest.raises(UsageError, match=r"judge\.base_url"):
        judged(settings_for(server, base_url=None, model="llama3.2"))
    assert not server.requests


def test_the_key_may_be_absent(server):
    assert judged(settings_for(server))["faithfulness"].score == 1
    assert "Authorization" not in server.requests[0].headers


@pytest.mark.parametrize("own_key", [None, "sk-embedder"])
def test_each_server_gets_its_own_key_alone(server, monkeypatch, own_key):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-judge")
    monkeypatch.setenv("OPENAI_ORG_ID", "sk-organization")
    with StandIn() as other:
        judged(settings_for(server, embedding_base_url=other.base_url, embedding_api_key=own_key))
    assert other.requests[0].headers["Authorization"] == (own_key and f"Bearer {own_key}")
    assert str(other.requests[0].headers).count("sk-") == bool(own_key)

    server.requests.clear()
    judged(settings_for(server, embedding_base_url=server.base_url, api_key="sk-setting"))
    assert {r.headers["Authorization"] for r in server.requests} == {"Bearer sk-setting"}


ANTHROPIC_CREDIT = "Your credit balance is too low to access the Anthropic API."
OPENROUTER_CREDIT = "Key limit exceeded. Manage it using https://openrouter.ai/keys"
OUTAGES = {
    "gone": (lambda server: server.go_away(), "cannot be reached"),
    "hangs": (lambda server: server.hang(), "judge.timeout"),
    "503": (lambda server: server.fail(503), "HTTP 503"),
    "lasting 429": (lambda server: server.fail(429), "limiting requests"),
    "no credit": (lambda server: server.fail(429, code="insufficient_quota"), "no credit"),
    "no credit, Anthropic": (lambda s: s.fail(400, message=ANTHROPIC_CREDIT), "no credit"),
    "no credit, OpenRouter": (lambda s: s.fail(403, message=OPENROUTER_CREDIT), "no credit"),
    "long wait": (lambda s: s.fail(429, headers={"Retry-After": "86400"}), "limiting requests"),
    "a web page": (
        lambda server: setattr(server, "intercept", lambda request: Response(200, "<html>")),
        "OpenAI-compatible",
    ),
}


@pytest.mark.parametrize("name", OUTAGES)
def test_an_outage_defers_every_trace_without_trying_each(server, name):
    begin, cause = OUTAGES[name]
    begin(server)
    results = score_all(settings_for(server, max_workers=4, timeout=0.3), distinct_traces(100))
    assert causes(results) == ["outage"] * 100
    assert cause in results[-1].reason
    assert len(server.requests) < 40
    assert [j.status for j in results[0].judgements] == ["failed", "failed", "failed", "skipped"]


@pytest.mark.parametrize(
    "rejection",
    [error(400, ANTHROPIC_CREDIT), error(403, OPENROUTER_CREDIT), error(403, "Account closed.")],
)
def test_an_account_that_stops_during_a_run_fails_no_trace(server, rejection):
    server.delay = 0.02
    server.intercept = lambda request: rejection if len(server.requests) > 90 else None
    results = score_all(settings_for(server), distinct_traces(50))
    assert set(causes(results)) - {None} == {"outage"}
    finished = [result for result in results if isinstance(result, list)]
    assert all(j.status != "failed" for result in finished for j in result)


def test_a_trace_that_speaks_of_credit_is_no_outage(server):
    server.intercept = lambda r: error(403, r.prompt[-200:]) if "credit" in r.prompt else None
    traces = [make_trace(response="Your credit balance is too low."), *distinct_traces(2)]
    assert causes(score_all(settings_for(server), traces)) == ["fault", None, None]


def test_a_402_that_asks_for_a_short_wait_is_no_outage(server):
    server.fail(402, times=1, headers={"retry-after-ms": "10"})
    assert judged(settings_for(server))["faithfulness"].score == 1


@pytest.mark.parametrize("where", ["body", "error", "abort", "insufficient_system_resource"])
def test_an_error_inside_http_200_is_a_passing_fault(server, where):
    def fail(request):
        if where == "body":
            return Response(200, {"error": {"code": 502, "message": "Provider returned error"}})
        return completion(request, [json.dumps({"statements": []})], where)

    server.intercept = lambda request: fail(request) if len(server.requests) <= 4 else None
    settings = settings_for(server, ["faithfulness"])
    assert judged(settings, response=HALF_TRUE)["faithfulness"].score == 0.5
    server.intercept = fail
    assert causes(score_all(settings, [make_trace()])) == ["outage"]


def test_a_429_with_no_retry_after_is_tried_for_over_a_minute(server, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr("random.uniform", min)
    retries = range(1, settings_for(server).judge.max_retries + 1)
    assert sum(transport.retry_delay(RateLimited("", None), n) for n in retries) > 60


def test_a_judge_that_goes_away_keeps_what_it_had_scored(server, tmp_path):
    settings = settings_for(server)
    with Scorer(settings, str(tmp_path)) as scorer:
        scorer.score(distinct_traces(2))
        server.go_away()
        assert causes(scorer.score(distinct_traces(4))) == [None, None, "outage", "outage"]
    server.come_back()
    assert causes(score_all(settings, distinct_traces(4), str(tmp_path))) == [None] * 4


@pytest.mark.parametrize("status", [500, 502, 408, 424, 429, 498, 499])
def test_passing_faults_are_retried(server, status):
    server.fail(status, times=5, message="Too many tokens for the context size just now.")
    assert judged(settings_for(server), response=HALF_TRUE)["faithfulness"].score == 0.5


@pytest.mark.parametrize("company", [0, 3])
def test_a_trace_that_breaks_the_server_is_its_own_fault(server, company):
    server.intercept = lambda request: error(500) if "poison" in request.prompt else None
    traces = [make_trace(response="This is poison."), *distinct_traces(company)]
    assert causes(score_all(settings_for(server), traces)) == ["fault"] + [None] * company


@pytest.mark.parametrize(
    ("rejection", "cause"),
    [
        (error(400, "The prompt was filtered", code="content_filter"), "content filter"),
        (error(400, "This model's maximum context length is 4096 tokens"), "too long"),
        (error(429, "Request too large for gpt-4o on tokens per min"), "too long"),
        (error(403, "Blocked by the firewall: poison"), "HTTP 403"),
        (error(400, "No: poison"), "HTTP 400"),
    ],
)
def test_a_rejected_trace_fails_alone(server, rejection, cause):
    server.intercept = lambda request: rejection if "poison" in request.prompt else None
    traces = [make_trace(response="This is poison."), *distinct_traces(1)]
    with Scorer(settings_for(server, ["faithfulness"])) as scorer:
        (rejected,), (other,) = scorer.score(traces)
        scorer.score(distinct_traces(1, start=1))
    assert (rejected.status, other.status) == ("failed", "scored")
    assert cause in rejected.reason
    assert "poison" not in rejected.reason
    assert server.requests[-1].body["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize("header", ["Retry-After", "retry-after-ms", "date"])
def test_retry_after_holds_back_every_request(server, header):
    def limit_once(request):
        headers = {
            "Retry-After": {"Retry-After": "0.3"},
            "retry-after-ms": {"retry-after-ms": "300"},
            "date": {"Retry-After": formatdate(time.time() + 1.4, usegmt=True)},
        }
        return error(429, headers=headers[header]) if len(server.requests) == 1 else None

    server.intercept = limit_once
    score_all(settings_for(server, max_workers=1), distinct_traces(2))
    first, second = server.requests[:2]
    assert second.time - first.time >= 0.25


def test_the_limiter_narrows_under_429_and_recovers(server):
    server.delay = 0.01
    server.intercept = lambda request: error(429) if server.in_flight > 2 else None
    with Scorer(settings_for(server, ["context_precision"], max_workers=8)) as scorer:
        assert causes(scorer.score(distinct_traces(30))) == [None] * 30
        assert len(server.requests) < 2 * 60
        server.most_in_flight = 0
        server.intercept = lambda request: time.sleep(0.4 if server.most_in_flight < 6 else 0)
        scorer.score(distinct_traces(40, start=30))
    assert 6 <= server.most_in_flight <= 8


def test_the_timeout_is_for_each_request(server):
    server.delay = 0.1
    settings = settings_for(server, ["context_precision"], max_workers=1, timeout=1, max_retries=0)
    contexts = [f"Bay {n} is closed." for n in range(12)]
    assert judged(settings, retrieved_contexts=contexts)["context_precision"].status == "scored"


# Each server's own words, and the field that it does not take.
PICKY_SERVERS = {
    "n": ("n", error(400, "'n' : number must be at most 1")),
    "n, llama.cpp": ("n", error(400, "n_cmpl cannot be greater than the number of slots")),
    "n, with 500": ("n", error(500, "Only one completion choice is allowed")),
    "n, unnamed": ("n", error(422, "Bad request")),
    "format": ("response_format", error(400, "This response_format type is unavailable now")),
    "format, unnamed": ("response_format", error(400, "Bad request")),
    "temperature": (
        "temperature",
        error(400, "Unsupported value: 'temperature' does not support 0.0 with this model."),
    ),
    "max_tokens": (
        "max_tokens",
        error(
            400,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
        ),
    ),
}


@pytest.mark.parametrize("name", PICKY_SERVERS)
def test_a_field_that_the_server_rejects_is_left_out_from_then_on(server, name):
    field, rejection = PICKY_SERVERS[name]
    server.intercept = lambda request: rejection if field in request.body else None
    with Scorer(settings_for(server)) as scorer:
        scorer.score(distinct_traces(1))
        server.requests.clear()
        ((relevancy, faithfulness, *_),) = scorer.score([make_trace(response=HALF_TRUE)])
    assert (faithfulness.score, len(relevancy.evidence["questions"])) == (0.5, 3)
    assert not any(field in request.body for request in server.requests)


def test_a_server_that_ignores_n_still_gives_three_samples(server):
    server.honours_n = False
    questions = iter(["When does it open?", "What time?", "Which days?"])
    server.intercept = lambda request: (
        {"question": next(questions), "noncommittal": 0} if request.kind == "question" else None
    )
    evidence = judged(settings_for(server, ["answer_relevancy"]))["answer_relevancy"].evidence
    assert evidence["questions"] == ["When does it open?", "What time?", "Which days?"]


def test_room_for_the_reply_grows_when_reasoning_has_used_it_up(server):
    used_up = error(400, "Could not finish: max_tokens or model output limit was reached.")
    server.intercept = lambda request: used_up if request.body["max_tokens"] < 2000 else None
    assert judged(settings_for(server, ["faithfulness"]))["faithfulness"].score == 1


def test_room_for_the_reply_shrinks_to_fit_the_context(server):
    too_much = error(400, "'max_tokens' or 'max_completion_tokens' is too large: 900.")
    server.intercept = lambda request: too_much if request.body["max_tokens"] > 500 else None
    assert judged(settings_for(server, ["faithfulness"]))["faithfulness"].score == 1
