"""The same prompts and the same scores as stock Ragas."""

import asyncio
import random

import pytest

from ragvigil.settings.judge import ScoringSettings
from tests.scoring import score_all, settings_for
from tests.support import make_trace
from tests.support.stand_in_stock import stock_scores

FACTS = [
    "The depot opens at seven on weekdays.",
    "Parking costs two euros.",
    "Visitors get free soup.",
    "Lorries use gate four.",
    "Dogs must stay outside.",
    "Night shifts end before dawn.",
]


def varied_traces(count, field=None):
    rng = random.Random(0)

    def text():
        return " ".join(rng.sample(FACTS, rng.randint(1, 3)))

    extras = {"reference": text, "reference_contexts": lambda: [text(), text()]}
    return [
        make_trace(
            user_input=f"{rng.choice(FACTS)[:-1]}?",
            response=text(),
            retrieved_contexts=[text() for _ in range(rng.randint(1, 4))],
            **({field: extras[field]()} if field else {}),
        )
        for _ in range(count)
    ]


def scores_of(results):
    return [{j.metric: j.score for j in result if j.applies} for result in results]


@pytest.mark.parametrize("field", [None, "reference"])
def test_scores_equal_those_of_stock_evaluate(server, field):
    traces = varied_traces(12, field)
    ours = scores_of(score_all(settings_for(server), traces))
    stock = stock_scores(traces, server.base_url)
    assert ours == [pytest.approx(scores, abs=1e-6) for scores in stock]
    assert all(len({scores[metric] for scores in ours}) >= 3 for metric in ours[0])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_matched_contexts_score_as_in_the_non_llm_metrics():
    from ragas import SingleTurnSample
    from ragas.metrics import NonLLMContextPrecisionWithReference, NonLLMContextRecall

    stock = {
        "context_precision": NonLLMContextPrecisionWithReference(),
        "context_recall": NonLLMContextRecall(),
    }
    traces = varied_traces(30, "reference_contexts")
    traces.append(make_trace(retrieved_contexts=["ab"], reference_contexts=["ax"]))
    results = score_all(ScoringSettings(metrics=list(stock)), traces)
    for trace, scores in zip(traces, scores_of(results), strict=True):
        sample = SingleTurnSample(
            retrieved_contexts=trace.retrieved_contexts, reference_contexts=trace.reference_contexts
        )
        expected = {name: asyncio.run(m.single_turn_ascore(sample)) for name, m in stock.items()}
        assert scores == pytest.approx(expected, abs=1e-6)
