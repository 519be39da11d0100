"""Which metrics a trace gets, and what their variants and judges are called."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from ragvigil.metrics import Scorer, plan
from ragvigil.settings.judge import ScoringSettings
from ragvigil.store.schemas import SCHEMAS
from tests.support import make_trace

LLM = {"model": "judge", "base_url": "http://127.0.0.1:1/v1"}
FREE = ["answer_relevancy", "faithfulness", "context_precision_without_reference"]
WITH_REFERENCE = [*FREE[:2], "context_precision_with_reference", "context_recall"]
MATCHED = [*FREE[:2], "non_llm_context_precision_with_reference", "non_llm_context_recall"]


@pytest.mark.parametrize(
    ("fields", "variants", "missing"),
    [
        ({"retrieved_contexts": None}, FREE[:1], "retrieved_contexts"),
        ({"retrieved_contexts": None, "reference": "Seven."}, FREE[:1], "retrieved_contexts"),
        ({}, FREE, "reference"),
        ({"retrieved_contexts": []}, FREE, "reference"),
        ({"reference": "  ", "reference_contexts": [" "]}, FREE, "reference"),
        ({"reference": "Seven."}, WITH_REFERENCE, None),
        ({"reference": "Seven.", "reference_contexts": ["Seven."]}, WITH_REFERENCE, None),
        ({"reference_contexts": ["Seven."]}, MATCHED, None),
    ],
)
def test_a_trace_gets_the_metrics_that_its_fields_allow(fields, variants, missing):
    planned = plan(make_trace(**fields), ScoringSettings(judge=LLM))
    assert [job.variant for job in planned.jobs] == variants
    skips = planned.skips
    assert len(skips) == 4 - len(variants)
    for skip in skips:
        assert (skip.status, skip.applies) == ("skipped", False)
        assert skip.reason == f"The trace has no {missing}."


def test_a_variant_says_where_the_judge_departs_from_ragas():
    local = plan(make_trace(), ScoringSettings()).choices
    compact = plan(make_trace(), ScoringSettings(judge=LLM | {"prompts": "compact"})).choices
    assert local[0].variant == "answer_relevancy_without_questions"
    assert [step.variant for step in compact[:3]] == [f"{name}_compact" for name in FREE]


@pytest.mark.parametrize(
    ("change", "renamed"),
    [
        ({"model": "other"}, 4),
        ({"prompts": "compact"}, 4),
        ({"parameters": {"reasoning_effort": "low"}}, 4),
        ({"models": {"faithfulness": "local"}}, 1),
        ({"embedding_model": "other"}, 1),
        ({"base_url": "http://127.0.0.1:2/v1", "max_workers": 1, "daily_tokens": 5}, 0),
    ],
)
def test_a_judge_is_renamed_by_what_can_change_its_scores(change, renamed):
    before = Scorer(ScoringSettings(judge=LLM)).judges
    after = Scorer(ScoringSettings(judge=LLM | change)).judges
    assert sum(before[metric] != after[metric] for metric in before) == renamed


def test_criteria_follow_the_metrics_and_are_named_by_their_sentence():
    polite, kind = (
        ScoringSettings(metrics=["faithfulness"], criteria={"tone": sentence}, judge=LLM)
        for sentence in ("It is polite.", "It is kind.")
    )
    assert polite.selected_metrics == ["faithfulness", "tone"]
    assert Scorer(polite).judges["tone"] != Scorer(kind).judges["tone"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": ["faithfullness"]}, "Did you mean faithfulness?"),
        ({"judge": {"models": {"relevancy": "x"}}}, "Did you mean answer_relevancy?"),
        ({"metrics": ["goal_accuracy"]}, "needs an LLM judge"),
        ({"criteria": {"tone": "It is polite."}}, "needs an LLM judge"),
        ({"criteria": {"Is polite": "It is."}, "judge": LLM}, "small letters"),
        ({"judge": {"base_url": "localhost:11434"}}, "http(s)://host/path"),
        ({"judge": {"base_url": "https://me:hunter2@llm.example/v1"}}, "OPENAI_API_KEY"),
        ({"judge": {"base_url": "https://llm.example/v1?key=hunter2"}}, "OPENAI_API_KEY"),
        ({"judge": {"parameters": {"max_tokens": 5}}}, "sets max_tokens itself"),
        ({"judge": {"prompt_price": 1}}, "completion_price"),
    ],
)
def test_wrong_settings_say_how_to_fix_them(settings, message):
    with pytest.raises(ValidationError) as raised:
        ScoringSettings(**settings)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_criterion_cannot_take_the_name_of_a_stored_column():
    for column in SCHEMAS["scores"].names:
        with pytest.raises(ValidationError, match="another column"):
            ScoringSettings(criteria={column: "It is polite."}, judge=LLM)


def test_a_run_with_nothing_to_score_loads_nothing_heavy():
    program = """
import sys
from ragvigil.metrics import Scorer
from ragvigil.settings.judge import ScoringSettings
for judge in ({}, {"model": "judge"}):
    with Scorer(ScoringSettings(judge=judge)) as scorer:
        scorer.judges, scorer.usage, scorer.score([]), scorer.estimate([])
print(*sys.modules.keys() & {"ragas", "onnxruntime", "openai", "pandas"})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
