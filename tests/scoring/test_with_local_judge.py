"""The local judge's evidence goes the same way to a score as an LLM's."""

import json

from click.testing import CliRunner

from ragvigil.catalogue import RAG_METRICS
from ragvigil.cli import main
from ragvigil.settings.judge import ScoringSettings
from tests.scoring import HALF_TRUE, judged, settings_for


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
