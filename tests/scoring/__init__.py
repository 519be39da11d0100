"""Scoring, against the stand-in judge."""

from ragvigil.metrics import Scorer
from ragvigil.settings.judge import ScoringSettings
from tests.support import make_trace

HALF_TRUE = "The depot opens at seven on weekdays. Visitors get free soup."


def settings_for(server, metrics=None, top=None, **judge):
    judge = {"model": "judge", "base_url": server.base_url, "embedding_model": "embedder"} | judge
    return ScoringSettings(metrics=metrics, judge=judge, **(top or {}))


def score_all(settings, traces, output=None):
    with Scorer(settings, output) as scorer:
        return scorer.score(traces)


def judged(settings, **fields):
    """The judgements of one trace, by metric."""
    (result,) = score_all(settings, [make_trace(**fields)])
    assert isinstance(result, list), result
    return {judgement.metric: judgement for judgement in result}


def distinct_traces(count, start=0):
    return [
        make_trace(trace_id=f"t{n}", response=f"The depot opens at seven. Bay {n} is closed.")
        for n in range(start, start + count)
    ]
