"""The same prompts and the same scores as stock Ragas."""

import asyncio
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ragas.embeddings.base import BaseRagasEmbedding
from ragas.llms.base import InstructorBaseRagasLLM

from ragvigil.catalogue import BUILT_IN, RAG_METRICS
from ragvigil.metrics.compact import CompactMetric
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


class SetVerdicts(InstructorBaseRagasLLM):
    """Gives Ragas's prompts, and the compact one, the same verdicts."""

    def __init__(self, verdicts, rating, refuses):
        self.verdicts, self.rating, self.refuses = verdicts, rating, refuses
        self.in_turn, self.questions = iter(verdicts), iter("123")

    def generate(self, prompt, response_model):
        raise NotImplementedError

    async def agenerate(self, prompt, response_model):
        kind, numbered = response_model.__name__, list(enumerate(self.verdicts, 1))
        claims = [
            {"statement": "a", "reason": "", "verdict": v, "attributed": v} for v in self.verdicts
        ]
        words = ["unsupported", "supported"]
        sentences = [{"sentence": n, "context": 0, "verdict": words[v]} for n, v in numbered]
        return response_model(
            statements=["a"] * len(claims) if kind == "StatementGeneratorOutput" else claims,
            classifications=claims,
            reason="",
            verdict=next(self.in_turn, 0),
            rating=self.rating,
            question=next(self.questions, ""),
            noncommittal=self.refuses,
            answer=sentences,
            reference=sentences,
            contexts_for_reference=[{"context": n, "useful": v} for n, v in numbered],
            relevance=self.rating,
            questions=list("123"),
            refusal=self.refuses,
        )


class SetVectors(BaseRagasEmbedding):
    def embed_text(self, text, **options):
        rng = random.Random(text)
        return [rng.random() for _ in range(4)]

    async def aembed_text(self, text, **options):
        return self.embed_text(text)


@pytest.mark.parametrize("name", RAG_METRICS)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 1), min_size=1, max_size=8), st.integers(0, 2), st.integers(0, 1))
def test_the_same_verdicts_give_the_same_score_as_in_ragas(name, verdicts, rating, refuses):
    """The local judge's evidence is scored by the same function as the compact prompt's."""
    entry = BUILT_IN["context_precision_with_reference" if name == "context_precision" else name]
    text = " ".join(f"Gate {n} is open." for n in range(len(verdicts)))
    sample = {"user_input": f"Is {text}?", "response": text, "reference": text}
    sample["retrieved_contexts"] = ["Lorries use it."] * len(verdicts)
    found = verdicts, rating, refuses * (name == "answer_relevancy")

    ours = CompactMetric(name, SetVerdicts(*found), SetVectors()).ascore(**sample)
    stock = entry.build(SetVerdicts(*found), SetVectors())
    stock = stock.ascore(**{field: sample[field] for field in entry.needs})
    assert asyncio.run(ours).value == pytest.approx(asyncio.run(stock).value)
