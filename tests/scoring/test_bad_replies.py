"""A judge's slip ends as the right score, or as `failed` with its cause. Never as a wrong score."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragvigil.judges.llm.faults import BadReply
from ragvigil.judges.llm.replies import read_reply
from ragvigil.metrics.shapes import ReasonedVerdict
from tests.scoring import HALF_TRUE, judged, settings_for
from tests.support.stand_in import Response, completion, embeddings


def on(kind, reply):
    return lambda request: reply(request) if request.kind == kind else None


def verdicts(request):
    return request.right_reply["statements"]


def with_verdict(value):
    return lambda request: {"statements": [v | {"verdict": value} for v in verdicts(request)]}


def faithfulness(server, **judge):
    return judged(settings_for(server, ["faithfulness"], **judge), response=HALF_TRUE)[
        "faithfulness"
    ]


BAD_VERDICTS = {
    "fewer": (lambda r: {"statements": verdicts(r)[:1]}, "1 verdicts for 2 claims"),
    "more": (lambda r: {"statements": verdicts(r) * 2}, "4 verdicts for 2 claims"),
    "one twice": (lambda r: {"statements": verdicts(r)[:1] * 2}, "one verdict for each claim"),
    "of other claims": (
        lambda r: {"statements": [v | {"statement": "John is a student."} for v in verdicts(r)]},
        "one verdict for each claim",
    ),
    "minus one": (with_verdict(-1), "other than 0 or 1"),
    "two": (with_verdict(2), "other than 0 or 1"),
    "a half": (with_verdict(0.5), "other than 0 or 1"),
    "null": (with_verdict(None), "other than 0 or 1"),
    "prose": (lambda r: "The depot claim holds, I think.", "no valid JSON"),
    "empty": (lambda r: "", "was empty"),
    "no choices": (lambda r: Response(200, {"choices": []}), "was empty"),
    "refusal": (lambda r: completion(r, [""], refusal="I cannot help."), "was a refusal"),
    "filtered": (lambda r: completion(r, [""], "content_filter"), "was a refusal"),
    "cut short": (lambda r: completion(r, ['{"statements": [{"sta'], "length"), "cut short"),
    "broken off": (lambda r: json.dumps(r.right_reply)[:-30], 'lacked the field "statements"'),
    "only reasoning": (lambda r: f"<think>{json.dumps(r.right_reply)}", "no valid JSON"),
    "two answers": (
        lambda r: json.dumps(with_verdict(1)(r)) + json.dumps(r.right_reply),
        "several answers",
    ),
    "deep nesting": (lambda r: '{"a":' + "[" * 2000, "no valid JSON"),
}


@pytest.mark.parametrize("name", BAD_VERDICTS)
def test_a_lasting_slip_fails_with_its_cause(server, name):
    reply, cause = BAD_VERDICTS[name]
    server.intercept = on("verdicts", reply)
    judgement = faithfulness(server)
    assert (judgement.status, judgement.score) == ("failed", None)
    assert cause in judgement.reason
    assert "depot" not in judgement.reason
    assert 2 <= [request.kind for request in server.requests].count("verdicts") <= 4


@pytest.mark.parametrize("name", BAD_VERDICTS)
def test_a_single_slip_is_asked_again(server, name):
    slips = [BAD_VERDICTS[name][0]]
    server.intercept = on("verdicts", lambda request: slips.pop()(request) if slips else None)
    assert faithfulness(server).score == 0.5
    assert not slips


WRAPPINGS = {
    "code fence": "```json\n{}\n```",
    "reasoning": '<think>Perhaps {{"statements": []}}? No.</think>\n{}',
    "reasoning with no opening tag": 'Perhaps {{"statements": []}}? No.</think>{}',
    "prose with braces": "Here you are :-}} {{ \n{}\nThat is all }}.",
    "said twice": "{0}\n{0}",
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_json_is_read_out_of_its_wrapping(server, name):
    server.intercept = lambda request: WRAPPINGS[name].format(json.dumps(request.right_reply))
    assert faithfulness(server).score == 0.5
    assert len(server.requests) == 2


def test_reordered_and_reworded_verdicts_go_to_their_own_claims(server):
    def shuffled(request):
        reworded = [v | {"statement": v["statement"].upper()[:-1]} for v in verdicts(request)]
        return {"statements": [v | {"verdict": str(v["verdict"])} for v in reversed(reworded)]}

    server.intercept = on("verdicts", shuffled)
    claims = faithfulness(server).evidence["claims"]
    assert [(claim["text"][:8], claim["supported"]) for claim in claims] == [
        ("The depo", True),
        ("Visitors", False),
    ]


EINSTEIN = "Where was Albert Einstein born?"


@pytest.mark.parametrize(
    ("kind", "reply", "metric", "cause"),
    [
        ("question", {"question": EINSTEIN, "noncommittal": 0}, "answer_relevancy", "copied"),
        ("question", {"question": " ", "noncommittal": 0}, "answer_relevancy", "blank"),
        ("statements", {"statements": ["It opens at seven."] * 4}, "faithfulness", "repeated"),
        (
            "statements",
            {"statements": ["Albert Einstein was a German-born theoretical physicist."]},
            "faithfulness",
            "copied",
        ),
    ],
)
def test_the_habits_of_weak_models_fail_only_their_metric(server, kind, reply, metric, cause):
    server.intercept = on(kind, lambda request: reply)
    result = judged(settings_for(server))
    assert [name for name, each in result.items() if each.status == "failed"] == [metric]
    assert cause in result[metric].reason


def test_a_trace_may_be_about_what_an_example_is_about(server):
    server.intercept = on("question", lambda request: {"question": EINSTEIN, "noncommittal": 0})
    result = judged(settings_for(server), user_input=EINSTEIN, response="In Ulm.")
    assert result["answer_relevancy"].score == 1


@pytest.mark.parametrize("verdict", [-1, 2])
def test_precision_takes_only_0_and_1(server, verdict):
    server.intercept = on("usefulness", lambda request: {"reason": "", "verdict": verdict})
    assert judged(settings_for(server))["context_precision"].status == "failed"


@pytest.mark.parametrize("prompts", ["ragas", "compact"])
def test_an_answer_of_25_claims_is_scored(server, prompts):
    facts = [f"Depot number {n} has {n + 3} loading bays for long lorries." for n in range(25)]
    settings = settings_for(server, ["faithfulness"], prompts=prompts)
    result = judged(settings, response=" ".join(facts), retrieved_contexts=facts)["faithfulness"]
    assert (result.score, len(result.evidence["claims"])) == (1, 25)
    assert len(server.requests) <= 2


@pytest.mark.parametrize("prompts", ["ragas", "compact"])
@pytest.mark.parametrize("stray", [":-}", '"}]', "</think>", '{"statements": []}'])
def test_markup_in_the_answer_does_not_derail_the_reading(server, prompts, stray):
    server.intercept = lambda request: f"```json\n{json.dumps(request.right_reply)}\n```"
    answer = f"The depot opens at seven on weekdays. Visitors get {stray} free soup."
    result = judged(settings_for(server, ["faithfulness"], prompts=prompts), response=answer)
    assert result["faithfulness"].score == 0.5


def test_a_model_that_reasons_at_length_is_given_room(server):
    server.intercept = lambda r: f"<think>{'hmm ' * 3000}</think>{json.dumps(r.right_reply)}"
    assert faithfulness(server).score == 0.5
    assert [request.kind for request in server.requests].count("verdicts") == 1


def test_opposed_embeddings_score_0(server):
    server.intercept = on("embedding", lambda r: embeddings([[1, 0], *[[-1, 0.2]] * 3]))
    assert judged(settings_for(server))["answer_relevancy"].score == 0


@pytest.mark.parametrize(
    "vectors",
    [[[0, 0]] * 4, [[1, 0]] * 3, [[1, 0], [1], [1, 0], [1, 0]], [[1, None]] * 4, ["AAAA"] * 4],
    ids=["zero", "too few", "ragged", "null", "text"],
)
def test_unusable_embeddings_fail(server, vectors):
    server.intercept = on("embedding", lambda request: embeddings(vectors))
    result = judged(settings_for(server))
    assert result["answer_relevancy"].status == "failed"
    assert "vector" in result["answer_relevancy"].reason
    assert result["faithfulness"].score == 1


def test_a_prompt_that_the_server_cut_in_silence_fails(server):
    def cut_to_4096(request):
        response = completion(request, [json.dumps(request.right_reply)])
        response.body["usage"]["prompt_tokens"] = min(len(request.prompt) // 4, 4096)
        return response

    server.intercept = cut_to_4096
    result = judged(settings_for(server, ["faithfulness"]), retrieved_contexts=["Bay one. " * 5000])
    assert "cut the prompt to 4,096 tokens" in result["faithfulness"].reason


@given(st.text(alphabet='{}[]":,\\01 verdict</think>\ud800'))
def test_any_text_is_a_verdict_or_a_bad_reply(text):
    try:
        reply = read_reply(text + '{"verdict": 1, "reason": "' + text + '"}', ReasonedVerdict)
    except BadReply:
        return
    assert reply.verdict in (0, 1)
    reply.reason.encode()
