"""Any Ragas metric by name, a user's own metric, and a user's own Ragas LLM."""

import asyncio
import json
import sys
from importlib.util import find_spec
from pkgutil import resolve_name

import pandas as pd
import pytest
from openai import AsyncOpenAI, OpenAI
from pydantic import BaseModel, Field
from ragas.llms import llm_factory
from ragas.metrics import DiscreteMetric, collections, numeric_metric
from ragas.metrics._aspect_critic import AspectCritic
from ragas.metrics.result import MetricResult

import ragvigil
from ragvigil.catalogue import BUILT_IN, describe
from ragvigil.errors import DEBUG_VARIABLE, RunError, UsageError
from ragvigil.metrics import Scorer, plan
from ragvigil.settings import load_settings
from ragvigil.settings.judge import ScoringSettings
from tests.scoring import HALF_TRUE, distinct_traces, judged, score_all, settings_for
from tests.support import make_trace
from tests.support.commands import cli
from tests.support.stand_in import error

TRUTH = "The depot opens at seven on weekdays."
WHOLE = {
    "response": HALF_TRUE,
    "reference": TRUTH,
    "reference_contexts": [TRUTH],
    "retrieved_contexts": [HALF_TRUE, "Parking costs two euros."],
}
RECORD = {"user_input": "When does it open?", "response": HALF_TRUE, "retrieved_contexts": [TRUTH]}
INSTALLED = [name for name, e in BUILT_IN.items() if not e.package or find_spec(e.package)]


def stock_llm(server, client=AsyncOpenAI):
    return llm_factory(
        "theirs", client=client(base_url=server.base_url, api_key="k", max_retries=0)
    )


def test_every_metric_of_the_catalogue_is_scored_estimated_and_bought_once(server, tmp_path):
    settings = settings_for(server, INSTALLED)
    trace = make_trace(**WHOLE, ends_conversation=True)
    with Scorer(settings, str(tmp_path)) as scorer:
        estimate = scorer.estimate([trace])
        [first] = scorer.score([trace])
    assert [(j.metric, j.reason) for j in first if j.status != "scored"] == []
    assert estimate.requests == pytest.approx(len(server.requests), abs=2)
    server.requests.clear()
    assert score_all(settings, [trace], str(tmp_path)) == [first]
    assert not server.requests

    scores = {j.metric: j.score for j in first}
    assert (scores["factual_correctness"], scores["noise_sensitivity"]) == (0.67, 0.5)
    assert (scores["rubrics_score_without_reference"], scores["string_present"]) == (5, 1)
    assert all(j.evidence for j in first if BUILT_IN[j.metric].uses_llm)


def test_the_catalogue_agrees_with_the_classes_of_ragas():
    for name in INSTALLED:
        entry, read = BUILT_IN[name], describe(resolve_name(BUILT_IN[name].source))
        assert set(read.needs) <= set(entry.needs) <= {*read.needs, *read.optional}, name
        for trait in ("uses_llm", "uses_embeddings", "is_for_conversations", "scale"):
            assert getattr(read, trait) == getattr(entry, trait), (name, trait)


@pytest.mark.parametrize("name", ["factual_correctness", "noise_sensitivity", "answer_accuracy"])
def test_scores_equal_those_of_the_class_on_a_stock_llm(server, name):
    entry, trace = BUILT_IN[name], make_trace(**WHOLE)
    stock = entry.build(stock_llm(server), None)
    expected = stock.score(**{field: getattr(trace, field) for field in entry.needs}).value
    stock_prompts = [request.body["messages"][-1]["content"] for request in server.requests]
    server.requests.clear()
    assert judged(settings_for(server, [name]), **WHOLE)[name].score == expected
    assert all(any(p.startswith(r.prompt) for p in stock_prompts) for r in server.requests)


@pytest.mark.parametrize(
    ("name", "kind", "reply"),
    [
        ("factual_correctness", "verdicts", {"statements": []}),
        ("noise_sensitivity", "verdicts", {"statements": []}),
        ("answer_correctness", "classification", {"TP": [], "FP": [], "FN": []}),
        ("answer_accuracy", "accuracy", {"rating": 3}),
        ("response_groundedness", "groundedness", {"rating": 7}),
        ("rubrics_score_with_reference", "rubric", {"feedback": "", "score": 9}),
        ("summary_score", "summary answers", {"answers": ["1"] * 5}),
    ],
)
def test_a_slip_is_no_score_in_any_metric(server, name, kind, reply):
    server.intercept = lambda request: reply if request.kind == kind else None
    assert "The judge's reply" in judged(settings_for(server, [name]), **WHOLE)[name].reason


@pytest.mark.parametrize(
    "metric", ["context_precision_with_reference", "context_utilization", collections.ContextRecall]
)
def test_an_empty_retrieval_is_0_whatever_the_model_knows(server, metric):
    known = {"statement": TRUTH, "reason": "", "attributed": 1}
    server.intercept = lambda request: {"verdict": 1, "classifications": [known]}
    result = judged(settings_for(server, [metric]), retrieved_contexts=[], reference=TRUTH)
    assert [judgement.score for judgement in result.values()] == [0]


def test_a_fault_that_the_metric_swallows_still_leaves_the_trace_pending(server):
    server.intercept = lambda request: error(500) if "I will rate" in request.prompt else None
    [result] = score_all(settings_for(server, ["answer_accuracy"]), [make_trace(**WHOLE)])
    assert result.cause == "fault"


def test_metrics_without_an_llm_need_no_server():
    settings = ScoringSettings(metrics=["semantic_similarity", "exact_match"])
    result = judged(settings, response=TRUTH, reference=TRUTH)
    assert [j.score for j in result.values()] == [pytest.approx(1, abs=1e-5), 1]
    assert not Scorer(settings).needs_llm
    assert plan(make_trace(), settings).kind == "skipped"


@pytest.mark.parametrize(
    ("metric", "thresholds", "passing", "failing"),
    [
        ("faithfulness", {}, 0.7, 0.69),
        ("faithfulness", {"faithfulness": 1.0}, 1, 0.99),
        ("noise_sensitivity", {}, 0.3, 0.31),
        ("noise_sensitivity", {"noise_sensitivity": 0}, 0, 0.1),
        ("domain_specific_rubrics", {}, 4, 3),
        ("domain_specific_rubrics", {"domain_specific_rubrics": 3}, 3, 2),
    ],
)
def test_passing_follows_direction_scale_and_thresholds(metric, thresholds, passing, failing):
    settings = ScoringSettings(
        metrics=[metric], thresholds=thresholds, score_threshold=0.7, judge={"model": "m"}
    )
    assert settings.passes(metric, passing)
    assert not settings.passes(metric, failing)


@numeric_metric(name="word_count", allowed_values=(0, 20))
def word_count(response: str, metadata: dict):
    return MetricResult(len(response.split()), reason="Counted.")


word_count.lower_is_better = True


class Tone(BaseModel):
    warmth: float
    note: str | None = None


class Warmth(collections.BaseMetric):
    def __init__(self, llm):
        self.llm = llm
        super().__init__(name="warmth", allowed_values=(0, 10))

    async def ascore(self, response):
        return MetricResult((await self.llm.agenerate(f"How warm? {response}", Tone)).warmth)


def test_each_kind_of_own_metric_gets_a_score_evidence_and_stored_replies(server, tmp_path):
    replies = {"How warm?": {"warmth": 7}, "Is it kind?": {"value": "pass", "reason": "It is."}}
    server.intercept = lambda r: next((v for k, v in replies.items() if k in r.prompt), None)
    metrics = [
        word_count,
        f"{__name__}:Warmth",
        DiscreteMetric(name="kind", prompt="Is it kind? {response}"),
        AspectCritic(name="Food talk", definition="It mentions soup."),
        lambda llm: collections.NoiseSensitivity(llm, name="off_topic", mode="irrelevant"),
    ]
    settings = settings_for(server, metrics)
    for _ in range(2):
        server.requests.clear()
        [result] = score_all(settings, [make_trace(**WHOLE)], str(tmp_path))
    assert not server.requests
    scores = {"word_count": 11, "warmth": 7, "kind": 1, "food_talk": 1, "off_topic": 0}
    assert {j.metric: j.score for j in result} == scores
    assert [settings.passes(*each) for each in scores.items()] == [False, True, True, True, True]
    assert result[0].evidence == {"reason": "Counted."}
    assert result[1].evidence == {"replies": [{"warmth": 7, "note": None}]}
    assert json.loads(settings.model_dump_json())["metrics"][0] == "word_count"


def test_one_prompt_with_another_schema_does_not_get_the_stored_reply(server, tmp_path):
    def rate(quality):
        class Rating(BaseModel):
            value: float = Field(description=f"How {quality} is it?")

        @numeric_metric(name=quality, allowed_values=(0, 10))
        async def metric(response: str, llm):
            return (await llm.agenerate(response, Rating)).value

        return score_all(settings_for(server, [metric]), [make_trace()], str(tmp_path))[0][0].score

    server.intercept = lambda request: {"value": 9 if "How polite" in request.prompt else 2}
    assert [rate("polite"), rate("funny"), rate("polite")] == [9, 2, 9]
    assert len(server.requests) == 2


def test_an_import_path_gets_columns_in_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "acme_metrics.py").write_text(f"from {__name__} import word_count as brevity")
    (tmp_path / "ragvigil.toml").write_text('metrics = ["acme_metrics:brevity"]')
    (tmp_path / "in.json").write_text(json.dumps([RECORD]))
    assert cli("run", "in.json", "--output", "out", "--no-prefect").exit_code == 0
    [row] = ragvigil.load_scores("out").to_dict("records")
    assert (row["word_count"], row["word_count_status"], row["passed"]) == (11, "scored", False)


def test_a_changed_definition_is_another_judge():
    def judge(sentence):
        metrics = [DiscreteMetric(name="kind", prompt=sentence + " {response}")]
        return Scorer(ScoringSettings(metrics=metrics, judge={"model": "m"})).judges["kind"]

    assert judge("Is it kind?") == judge("Is it kind?") != judge("Is it polite?")


class Broken(collections.BaseMetric):
    async def ascore(self, response):
        if "Bay 0" in response:
            raise KeyError(response)
        return MetricResult(3 if "Bay 1" in response else 1)


def test_a_broken_metric_fails_its_trace_and_quotes_no_text():
    results = score_all(ScoringSettings(metrics=[Broken(name="broken")]), distinct_traces(3))
    assert [judgement.status for [judgement] in results] == ["failed", "failed", "scored"]
    assert results[0][0].reason == "The metric raised KeyError."
    assert "allowed_values" in results[1][0].reason


@pytest.mark.parametrize("debug", ["0", "1"])
def test_debugging_shows_the_exception_of_a_decorated_function(debug, monkeypatch, capsys):
    @numeric_metric(name="broken")
    def broken(response: str):
        raise KeyError(response)

    monkeypatch.setenv(DEBUG_VARIABLE, debug)
    judgement = judged(ScoringSettings(metrics=[broken]), response=HALF_TRUE)["broken"]
    assert (judgement.status, judgement.reason) == ("failed", "The metric gave no score.")
    assert (HALF_TRUE in capsys.readouterr().err) == (debug == "1")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": ["multi_modal_faithfulness"]}, "fetches the URLs"),
        ({"metrics": [collections.MultiModalFaithfulness]}, "fetches the URLs"),
        ({"metrics": [collections.ToolCallF1()]}, "needs reference_tool_calls"),
        ({"metrics": ["acme_missing:tone"]}, "Cannot import"),
        ({"metrics": ["json:decoder"]}, "no Ragas metric"),
        ({"metrics": [Warmth]}, "needs an LLM judge"),
        ({"metrics": [Broken(name="passed")]}, "another column"),
        ({"metrics": ["faithfulness", Broken(name="faithfulness")]}, "Rename one"),
        ({"metrics": [DiscreteMetric("m", ["red", "blue"], "{response}")]}, "no scale"),
        ({"thresholds": {"faithfullness": 1}}, "Did you mean faithfulness"),
        ({"thresholds": {"faithfulness": 5}}, "from 0 to 1"),
    ],
)
def test_a_metric_that_cannot_be_used_says_why(settings, message):
    with pytest.raises(UsageError, match=message):
        load_settings(**settings)


def test_the_older_api_starts_no_langsmith_tracer(server, monkeypatch):
    from langchain_core.tracers.langchain import LangChainTracer
    from langsmith.utils import get_env_var

    tracers = []

    def refuse(tracer, **options):
        tracers.append(tracer)
        raise RuntimeError("LangChain goes on without it.")

    monkeypatch.setattr(LangChainTracer, "__init__", refuse)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    get_env_var.cache_clear()
    try:
        assert judged(settings_for(server, ["coherence"]))["coherence"].status == "scored"
    finally:
        get_env_var.cache_clear()
    assert not tracers


@pytest.mark.parametrize("client", [AsyncOpenAI, OpenAI])
def test_a_ragas_llm_judges_in_one_call_after_another(server, client):
    llm = stock_llm(server, client)
    assert ragvigil.score(RECORD, llm=llm)["ragas_scores"]["faithfulness"] == 0.5
    result = ragvigil.evaluate([RECORD], llm=llm, judge={"prompts": "compact"})
    assert result["faithfulness"] == [0.5]
    assert result.judgements[0][1].judge.startswith("theirs+")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_so_does_a_wrapped_langchain_model(server):
    from langchain_openai import ChatOpenAI
    from ragas.llms import LangchainLLMWrapper

    llm = LangchainLLMWrapper(ChatOpenAI(model="theirs", base_url=server.base_url, api_key="k"))
    assert ragvigil.evaluate([RECORD], llm=llm, metrics=["faithfulness"])["faithfulness"] == [0.5]


@pytest.mark.parametrize("slip", [{"statements": []}, "Prose."])
def test_the_replies_of_a_ragas_llm_are_checked(server, slip):
    server.intercept = lambda request: slip if "judge the faithfulness" in request.prompt else None
    result = ragvigil.evaluate([RECORD], llm=stock_llm(server), metrics=["faithfulness"])
    assert "The judge's reply" in result.judgements[0][0].reason


@pytest.mark.parametrize(("status", "raised"), [(401, UsageError), (503, RunError)])
def test_the_faults_of_a_ragas_llm_are_told_apart(server, status, raised):
    server.fail(status)
    with pytest.raises(raised, match=str(status)):
        ragvigil.evaluate([RECORD], llm=stock_llm(server), metrics=["faithfulness"])


def test_a_metric_object_keeps_its_own_llm(server):
    metric = collections.Faithfulness(stock_llm(server))
    [[judgement]] = ragvigil.evaluate([RECORD], metrics=[metric]).judgements
    assert (judgement.score, judgement.judge.split("+")[0]) == (0.5, "theirs")
    assert [claim["supported"] for claim in judgement.evidence["claims"]] == [True, False]


def test_the_compact_prompt_works_in_plain_ragas_code(server):
    from ragvigil.metrics.compact import CompactMetric

    metric = CompactMetric("faithfulness", stock_llm(server))
    assert asyncio.run(metric.ascore(**RECORD)).value == 0.5


def test_to_pandas_keeps_the_index_and_the_columns():
    data = {"answer": ["a", "b", "c"], "reference": ["a", "x", "c"], "team": [3, 2, 1]}
    frame = pd.DataFrame(data, index=["p", "q", "q"]).assign(question="Which?").sort_values("team")
    scored = ragvigil.evaluate(frame, metrics=["exact_match"]).to_pandas()
    pd.testing.assert_frame_equal(scored[frame.columns], frame)
    assert scored["exact_match"].tolist() == [1, 0, 1]
    assert scored["response"].tolist() == ["c", "b", "a"]
    assert {"evaluate", "score", "load_scores"} <= set(dir(ragvigil))


def test_to_pandas_rewrites_only_the_rows_of_conversations():
    said = [{"role": role, "content": "b"} for role in ("user", "assistant")]
    row = {"user_input": "Which?", "response": "a", "reference": "a"}
    records = [row | {"trace_id": 7, "history": said}, row | {"trace_id": 9}]
    frame = pd.DataFrame(records)
    scored = ragvigil.evaluate(frame, metrics=["exact_match"]).to_pandas()
    pd.testing.assert_frame_equal(scored[frame.columns], frame)

    records.append({"trace_id": 11, "messages": said * 2, "reference": "b"})
    scored = ragvigil.evaluate(records, metrics=["exact_match"]).to_pandas()
    assert scored["trace_id"].tolist() == [7, 9, "11#1", "11#2"]
    assert scored["response"].tolist() == ["a", "a", "b", "b"]
