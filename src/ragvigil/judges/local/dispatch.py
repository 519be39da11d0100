"""Sends each job to its metric's code, with the networks for its languages."""

from collections import defaultdict
from collections.abc import Sequence

from ragvigil.errors import RagvigilError
from ragvigil.judges.evidence import Evidence, Skip
from ragvigil.judges.local import relevancy, retrieval, support
from ragvigil.judges.local.networks import Networks
from ragvigil.judges.local.pairs import Exchange
from ragvigil.judges.local.routing import exchange_of, is_english
from ragvigil.trace import Trace

_TRACES_AT_ONCE = 128
"""Enough to keep the cores busy, and few enough to bound the memory."""


class Dispatcher:
    def __init__(self, models_dir: str | None, claim_threshold: float, threads: int | None) -> None:
        self._models_dir, self._threads = models_dir, threads
        self._threshold = claim_threshold
        self._unavailable: Skip | None = None

    def examine(self, jobs: Sequence[tuple[Trace, str]]) -> list[Evidence | Skip]:
        found: dict[int, Evidence | Skip] = {}
        groups: dict[tuple[str, Networks], dict[int, Exchange]] = defaultdict(dict)
        for index, (trace, metric) in enumerate(jobs):
            exchange = exchange_of(trace, metric)
            english = is_english(exchange, metric)
            if isinstance(english, Skip):
                found[index] = english
            else:
                networks = Networks(english, self._models_dir, self._threads)
                groups[metric, networks][index] = exchange
        for (metric, networks), group in groups.items():
            indices = list(group)
            for start in range(0, len(indices), _TRACES_AT_ONCE):
                some = indices[start : start + _TRACES_AT_ONCE]
                evidence = self._examine_or_skip(metric, [group[index] for index in some], networks)
                found.update(zip(some, evidence, strict=True))
        return [found[index] for index in range(len(jobs))]

    def _examine_or_skip(
        self, metric: str, exchanges: list[Exchange], networks: Networks
    ) -> Sequence[Evidence | Skip]:
        """English goes on being scored when the models for other languages cannot be had."""
        if networks.is_english:
            return self._examine(metric, exchanges, networks)
        if self._unavailable is None:
            try:
                return self._examine(metric, exchanges, networks)
            except RagvigilError as error:
                reason = f"Languages other than English need a further model. {error}"
                self._unavailable = Skip(reason=reason, applies=True)
        return [self._unavailable] * len(exchanges)

    def _examine(
        self, metric: str, exchanges: list[Exchange], networks: Networks
    ) -> Sequence[Evidence | Skip]:
        match metric:
            case "faithfulness" | "context_recall":
                return support.claims(exchanges, networks, self._threshold)
            case "answer_relevancy":
                return relevancy.relevancies(exchanges, networks)
            case "context_precision":
                return retrieval.verdicts(exchanges, networks)
            case "context_relevance":
                return retrieval.ratings(exchanges, networks)
        raise ValueError(f"The local judge has no metric {metric}.")
