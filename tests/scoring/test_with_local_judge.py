"""The local judge's evidence goes the same way to a score as an LLM's."""

import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from ragvigil.catalogue import RAG_METRICS
from ragvigil.cli import main
from ragvigil.judges.local import LocalJudge, encoder
from ragvigil.metrics import Scorer, judges_of
from ragvigil.settings.judge import ScoringSettings
from tests.scoring import HALF_TRUE, distinct_traces, judged, score_all, settings_for
from tests.support import make_trace


def test_the_default_judge_scores_every_rag_metric():
    settings = ScoringSettings(metrics=list(RAG_METRICS))
    result = judged(settings, response=HALF_TRUE, reference="The depot opens at seven.")
    assert [judgement.score for judgement in result.values()][1:] == [0.5, 1, 1, 1]
    relevancy = result["answer_relevancy"]
    assert abs(relevancy.score - relevancy.evidence["similarity"]) < 1e-6
    assert result["faithfulness"].evidence["claims"][0]["context"] == 0


def test_local_and_llm_judges_share_a_trace(server):
    settings = settings_for(server, models={"faithfulness": "local"}, embedding_model="local")
    result = judged(settings, response=HALF_TRUE)
    assert {request.kind for request in server.requests} == {"question", "usefulness"}
    assert result["faithfulness"].score == 0.5
    assert 0.5 < result["answer_relevancy"].score < 1


def test_the_threshold_that_calibrate_proposes_can_be_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {
            "user_input": f"How many bays has depot {n}?",
            "retrieved_contexts": [f"Depot {n} has {n + 20} bays."],
            "response": f"Depot {n} has {n + 20 + n % 2} bays.",
            "faithful": n % 2 == 0,
        }
        for n in range(24)
    ]
    (tmp_path / "labels.json").write_text(json.dumps(rows))

    def calibrate():
        result = CliRunner().invoke(main, ["calibrate", "labels.json", "--json"])
        return json.loads(result.stdout)["judges"][0]

    before = calibrate()
    threshold = before["threshold"]
    assert threshold["setting"] == "judge.claim_threshold"
    (tmp_path / "ragvigil.toml").write_text(f"{threshold['setting']} = {threshold['value']}")
    accuracy = [each["agreement"]["balanced_accuracy"]["value"] for each in (before, calibrate())]
    assert accuracy[1] >= max(accuracy[0], 0.9)


SAMPLE = {
    "user_input": "When does the depot open?",
    "response": HALF_TRUE,
    "retrieved_contexts": ["The depot opens at seven on weekdays."],
    "reference": "The depot opens at seven.",
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_local_metrics_work_in_plain_ragas_code():
    from ragas import EvaluationDataset, evaluate

    from ragvigil.metrics import local

    metrics = [kind() for kind in local.LocalMetric.__subclasses__()]
    ours = judged(ScoringSettings(metrics=list(RAG_METRICS)), **SAMPLE)
    expected = pytest.approx({name: j.score for name, j in ours.items()}, abs=0.02)
    assert {metric.name: metric.score(**SAMPLE).value for metric in metrics} == expected
    dataset = EvaluationDataset.from_list([SAMPLE])
    assert evaluate(dataset, metrics, allow_nest_asyncio=False).scores == [expected]

    relevance = local.LocalContextRelevance()
    assert (
        relevance.score(user_input=SAMPLE["user_input"], retrieved_contexts="Soup is free.").value
        == 0
    )
    with pytest.raises(ValueError, match="needs retrieved_contexts"):
        relevance.score(user_input="When?")


def test_a_run_examines_many_traces_in_one_call(monkeypatch):
    calls, examine = [], LocalJudge.examine
    monkeypatch.setattr(LocalJudge, "examine", lambda *a: calls.append(a[1]) or examine(*a))
    score_all(ScoringSettings(), distinct_traces(5))
    assert list(map(len, calls)) == [15]


@pytest.mark.parametrize("embedding_model", ["embedder", "local"])
def test_only_what_the_local_judge_skips_goes_to_the_fallback_model(server, embedding_model):
    finnish = "Varikko avataan arkisin kello seitsemältä, ja vierailijat saavat ilmaista keittoa."
    question = "Milloin varikko avataan arkipäivinä vierailijoille?"
    foreign = make_trace(user_input=question, response=finnish, retrieved_contexts=[finnish])
    settings = settings_for(
        server, model="local", fallback_model="polyglot", embedding_model=embedding_model
    )
    with Scorer(settings) as scorer:
        estimate = scorer.estimate([make_trace(), foreign])
        english, (relevancy, faithfulness, *_) = scorer.score([make_trace(), foreign])
    assert estimate.requests == len(server.requests)
    assert not any("depot" in request.prompt for request in server.requests)
    assert (english[1].judge, faithfulness.judge) == judges_of("faithfulness", settings)
    assert (faithfulness.score, faithfulness.judge.split("+")[0]) == (1, "polyglot")
    assert relevancy.status == ("skipped" if embedding_model == "local" else "scored")


@pytest.mark.parametrize(
    ("limit", "setting", "threads"), [(3, None, 3), (64, None, 16), (64, 2, 2)]
)
def test_threads_follow_the_containers_limit_or_the_setting(monkeypatch, limit, setting, threads):
    pools = Mock(wraps=ThreadPoolExecutor)
    monkeypatch.setattr(encoder, "ThreadPoolExecutor", pools)
    monkeypatch.setattr(encoder, "_cores", encoder._cores.__wrapped__)
    monkeypatch.setattr("joblib.cpu_count", lambda: limit)  # It reads the cgroup's quota.
    judged(ScoringSettings(judge={"threads": setting}), response=HALF_TRUE)
    assert {call.args for call in pools.call_args_list} == {(threads,)}
