"""Ragas metrics that need no LLM and no key. They work in any Ragas code.

    LocalFaithfulness().score(user_input=..., response=..., retrieved_contexts=[...])
    ragas.evaluate(dataset, metrics=[LocalFaithfulness(), LocalAnswerRelevancy()])

A result's `traces["output"]` is the evidence. Where there is nothing to judge, the value is NaN, as
usual in Ragas, and `reason` says why.
"""

import asyncio
from abc import abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from ragas.metrics.base import MetricType, SingleTurnMetric
from ragas.metrics.collections import BaseMetric
from ragas.metrics.result import MetricResult

from ragvigil.catalogue import BUILT_IN
from ragvigil.judges.evidence import Claims, Evidence, Skip
from ragvigil.judges.local import LocalJudge
from ragvigil.metrics.evidence import NO_CLAIMS, of_empty_retrieval, score_of
from ragvigil.trace import SAMPLE_FIELDS, Trace


class EvidenceMetric(BaseMetric, SingleTurnMetric):  # type: ignore[misc]
    """A RAG metric that finds its own evidence. The second base is for `ragas.evaluate()`."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name)
        self._needs = BUILT_IN[name].needs
        optional = {f"{field}:optional" for field in SAMPLE_FIELDS if field not in self._needs}
        self._required_columns = {MetricType.SINGLE_TURN: {*self._needs, *optional}}

    @abstractmethod
    async def examine(self, trace: Trace) -> Evidence | Skip: ...

    async def ascore(self, **fields: Any) -> MetricResult:
        trace = self._trace_of(fields)
        return result_of(of_empty_retrieval(self.name, trace) or await self.examine(trace))

    def init(self, run_config: Any) -> None:
        pass

    async def _single_turn_ascore(self, sample: Any, callbacks: Any) -> float:
        return float(await self.ascore(**sample.to_dict()))

    def _trace_of(self, fields: dict[str, Any]) -> Trace:
        given = {name: fields[name] for name in SAMPLE_FIELDS if fields.get(name) is not None}
        if missing := [name for name in self._needs if name not in given]:
            raise ValueError(f"{self.name} needs {missing[0]}. Add it to the sample.")
        for name in given.keys() & {"retrieved_contexts", "reference_contexts"}:
            given[name] = [given[name]] if isinstance(given[name], str) else list(given[name])
        blank: dict[str, Any] = {"user_input": "", "response": ""}
        return Trace(trace_id="", timestamp=datetime.now(UTC), **blank | given)


class LocalMetric(EvidenceMetric):
    """A RAG metric by the local judge. `batch_score` is much quicker than one sample at a time."""

    metric: str

    def __init__(self, models_dir: str | None = None, claim_threshold: float | None = None) -> None:
        super().__init__(self.metric)
        self.judge = LocalJudge(models_dir, claim_threshold)
        self.version = self.judge.name

    async def examine(self, trace: Trace) -> Evidence | Skip:
        return (await asyncio.to_thread(self.judge.examine, [(trace, self.metric)]))[0]

    def score(self, **fields: Any) -> MetricResult:
        return self.batch_score([fields])[0]

    def batch_score(self, inputs: list[dict[str, Any]]) -> list[MetricResult]:
        return score_locally(self.judge, [(self._trace_of(each), self.metric) for each in inputs])

    async def abatch_score(self, inputs: list[dict[str, Any]]) -> list[MetricResult]:
        return await asyncio.to_thread(self.batch_score, inputs)


class LocalAnswerRelevancy(LocalMetric):
    metric = "answer_relevancy"


class LocalFaithfulness(LocalMetric):
    metric = "faithfulness"


class LocalContextPrecision(LocalMetric):
    """Usefulness for the reference or, in a sample with none, for the answer."""

    metric = "context_precision"


class LocalContextRecall(LocalMetric):
    metric = "context_recall"


class LocalContextRelevance(LocalMetric):
    metric = "context_relevance"


def score_locally(judge: LocalJudge, jobs: Sequence[tuple[Trace, str]]) -> list[MetricResult]:
    """The result of each trace and metric, from one call to the judge."""
    known = [of_empty_retrieval(metric, trace) for trace, metric in jobs]
    rest = [job for job, evidence in zip(jobs, known, strict=True) if evidence is None]
    found = iter(judge.examine(rest) if rest else ())
    return [result_of(evidence or next(found)) for evidence in known]


def result_of(evidence: Evidence | Skip) -> MetricResult:
    if isinstance(evidence, Claims) and not evidence.claims:
        evidence = NO_CLAIMS
    if isinstance(evidence, Skip):
        return MetricResult(float("nan"), evidence.reason, {"output": evidence})
    return MetricResult(score_of(evidence), traces={"output": evidence})
