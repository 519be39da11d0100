"""One request for all of a trace's metrics."""

import os

import pytest

from tests.scoring import HALF_TRUE, distinct_traces, judged, score_all, settings_for
from tests.support.stand_in import error
from tests.support.stand_in_verdicts import read_prompt, words


@pytest.fixture
def settings(server):
    return settings_for(server, prompts="compact")


def test_one_request_serves_every_metric(server, settings):
    result = judged(settings, response=HALF_TRUE, reference="It opens at seven.")
    assert len(server.chat_requests) == 1
    assert all(j.status == "scored" and j.variant.endswith("_compact") for j in result.values())
    spans = [claim["span"] for claim in result["faithfulness"].evidence["claims"]]
    assert [HALF_TRUE[start:end] for start, end in spans][1] == "Visitors get free soup."


def test_the_fixed_part_comes_first(server, settings):
    score_all(settings, distinct_traces(2))
    prompts = [request.prompt for request in server.chat_requests]
    assert "\ninput: " in os.path.commonprefix(prompts)  # noqa: RUF071


def test_every_word_of_the_answer_is_in_the_prompt(server, settings):
    answer = "# Hours\n\n| Day | Opens |\n|---|---|\n| Monday | 7 |\n\n```sh\ndepot --open\n```"
    judged(settings, response=answer)
    shown = read_prompt(server.requests[0].prompt)[2]["answer"].values()
    assert words(" ".join(shown)) == words(answer)


def test_a_sentence_with_no_claim_is_not_counted(server, settings):
    def greeting_is_no_claim(request):
        if request.kind != "compact":
            return None
        reply = request.right_reply
        reply["answer"][0] |= {"verdict": "no_claim", "context": None}
        reply["answer"].reverse()
        return reply

    server.intercept = greeting_is_no_claim
    assert judged(settings, response=f"Good question! {HALF_TRUE}")["faithfulness"].score == 0.5


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda reply: reply["answer"].pop(), "each answer sentence"),
        (lambda reply: reply["answer"][1].update(sentence=1), "each answer sentence"),
        (lambda reply: reply["answer"][0].update(context=3), "does not exist"),
        (lambda reply: reply["answer"][0].update(verdict="maybe"), "other than"),
        (lambda reply: reply["contexts_for_answer"][1].update(context=0), "each context"),
        (lambda reply: reply["contexts_for_answer"][0].update(useful=2), "other than"),
        (lambda reply: reply["questions"].clear(), "no questions"),
        (lambda reply: reply.pop("refusal"), "lacked the field"),
    ],
)
def test_a_slip_fails_every_metric_of_the_request(server, settings, slip, cause):
    def reply_with_slip(request):
        reply = request.right_reply
        slip(reply)
        return reply

    server.intercept = reply_with_slip
    results = list(judged(settings, response=HALF_TRUE).values())[:3]
    assert all(j.status == "failed" and cause in j.reason for j in results)
    assert len(server.requests) == 3


def test_a_long_trace_gets_ragas_prompts_and_nothing_is_cut(server, settings):
    contexts = ["Bay one is shut. " * 4000 + "The depot opens at seven on weekdays."]
    faithfulness = judged(settings, retrieved_contexts=contexts)["faithfulness"]
    assert (faithfulness.variant, faithfulness.score) == ("faithfulness", 1)
    assert "compact" not in {request.kind for request in server.requests}


def test_so_does_a_trace_that_the_server_finds_too_long(server, settings):
    too_long = error(400, "Too long.", code="context_length_exceeded")
    server.intercept = lambda request: too_long if request.kind == "compact" else None
    faithfulness = judged(settings, response=HALF_TRUE)["faithfulness"]
    assert (faithfulness.variant, faithfulness.score) == ("faithfulness", 0.5)
