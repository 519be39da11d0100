"""Sends each job to its metric's code, with the networks for its languages."""

from collections import defaultdict
from collections.abc import Sequence

from ragvigil.errors import RagvigilError
from ragvigil.judges.evidence import Evidence, Skip
from ragvigil.judges.local import relevancy, retrieval, support
from ragvigil.judges.local.language import MEASURED, foreign_language
from ragvigil.judges.local.networks import Networks
from ragvigil.judges.local.pairs import Exchange, Question
from ragvigil.judges.local.statements import FRAGMENT_WORDS
from ragvigil.judges.local.words import word_count
from ragvigil.trace import Trace

_TRACES_AT_ONCE = 128
"""Enough to keep the cores busy, and few enough to bound the memory."""
_CONTEXTS_SAMPLED = 10


class Dispatcher:
    def __init__(self, models_dir: str | None, claim_threshold: float, threads: int | None) -> None:
        self._english = Networks(True, models_dir, threads)
        self._multilingual = Networks(False, models_dir, threads)
        self._threshold = claim_threshold
        self._unavailable: Skip | None = None

    def examine(self, jobs: Sequence[tuple[Trace, str]]) -> list[Evidence | Skip]:
        found: dict[int, Evidence | Skip] = {}
        groups: dict[tuple[str, Networks], dict[int, Exchange]] = defaultdict(dict)
        for index, (trace, metric) in enumerate(jobs):
            exchange = _exchange(trace, metric)
            networks = self._networks_for(exchange, metric)
            if isinstance(networks, Skip):
                found[index] = networks
            else:
                groups[metric, networks][index] = exchange
        for (metric, networks), group in groups.items():
            indices = list(group)
            for start in range(0, len(indices), _TRACES_AT_ONCE):
                some = indices[start : start + _TRACES_AT_ONCE]
                evidence = self._examine_or_skip(metric, [group[index] for index in some], networks)
                found.update(zip(some, evidence, strict=True))
        return [found[index] for index in range(len(jobs))]

    def language_skip(self, trace: Trace, metric: str) -> Skip | None:
        networks = self._networks_for(_exchange(trace, metric), metric)
        return networks if isinstance(networks, Skip) else None

    def _networks_for(self, exchange: Exchange, metric: str) -> Networks | Skip:
        """Only a text that the metric is about can cause a skip. One known context is enough."""
        question = foreign_language(exchange.question.in_full)
        answer = foreign_language(exchange.answer)
        if exchange.answer and word_count(exchange.answer) <= FRAGMENT_WORDS:
            answer = question or answer  # A few words are too little to tell by.
        texts = [text for text in exchange.contexts if text.strip()][:_CONTEXTS_SAMPLED]
        contexts = [foreign_language(text) for text in texts]
        needed = {exchange.answer_name: [answer], "retrieved text": contexts}
        if metric not in ("faithfulness", "context_recall"):
            needed["question"] = [question]
        for name, codes in needed.items():
            if codes and all(code and code not in MEASURED for code in codes):
                reason = f"The local judge does not know the language of the {name} ({codes[0]})."
                return Skip(reason=reason, applies=True)
        has_foreign_contexts = 2 * sum(code in MEASURED for code in contexts) > len(contexts)
        together = foreign_language(f"{exchange.question.text} {exchange.answer}")
        is_foreign = has_foreign_contexts or not MEASURED.isdisjoint([question, answer, together])
        return self._multilingual if is_foreign else self._english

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


def _exchange(trace: Trace, metric: str) -> Exchange:
    """The texts that the metric reads, and no others."""
    said = [message.content for message in trace.history if message.role == "user"]
    question = Question.following(said, trace.user_input)
    contexts = [] if metric == "answer_relevancy" else trace.retrieved_contexts or []
    if metric == "context_recall" or (metric == "context_precision" and trace.reference):
        return Exchange(question, trace.reference or "", contexts, "reference")
    return Exchange(question, "" if metric == "context_relevance" else trace.response, contexts)
