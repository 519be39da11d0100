"""Ragas's metrics, by name. To add one, add its line to `_ENTRIES`."""

from dataclasses import replace
from functools import partial
from typing import Any

from ragvigil.catalogue.entry import CatalogueEntry, Scale
from ragvigil.judgement import DEFAULT_METRICS

RAG_METRICS = (*DEFAULT_METRICS, "context_relevance")
"""The metrics that the local judge and the compact prompt can score."""

_Q, _A, _CONTEXTS = "user_input", "response", "retrieved_contexts"
_REFERENCE, _EXPECTED = "reference", "reference_contexts"
_LOWER = Scale(lower_is_better=True)


def _plain(name: str, source: str, *needs: str, **traits: Any) -> CatalogueEntry:
    path = f"ragas.metrics.{source}" if ":" in source else f"ragas.metrics.collections:{source}"
    return CatalogueEntry(name=name, source=path, needs=needs, **traits)


_llm = partial(_plain, uses_llm=True)
_llm_and_embeddings = partial(_llm, uses_embeddings=True)
_conversation = partial(_llm, is_for_conversations=True)
_rubric = partial(_llm, optional=(_CONTEXTS,), scale=Scale(1, 5))
_aspect = partial(_llm, optional=(_Q, _A, _CONTEXTS, _REFERENCE))

_ENTRIES = [
    _llm_and_embeddings("answer_relevancy", "AnswerRelevancy", _Q, _A),
    _llm("faithfulness", "Faithfulness", _Q, _A, _CONTEXTS),
    # The plan picks this one's variant for each trace.
    _llm("context_precision", "ContextUtilization", _Q, _A, _CONTEXTS),
    _llm("context_precision_with_reference", "ContextPrecision", _Q, _CONTEXTS, _REFERENCE),
    _llm("context_precision_without_reference", "ContextUtilization", _Q, _A, _CONTEXTS),
    _llm("context_recall", "ContextRecall", _Q, _CONTEXTS, _REFERENCE),
    _llm("context_relevance", "ContextRelevance", _Q, _CONTEXTS),
    _llm("context_entity_recall", "ContextEntityRecall", _CONTEXTS, _REFERENCE),
    _llm("response_groundedness", "ResponseGroundedness", _A, _CONTEXTS),
    _llm("answer_accuracy", "AnswerAccuracy", _Q, _A, _REFERENCE),
    _llm_and_embeddings("answer_correctness", "AnswerCorrectness", _Q, _A, _REFERENCE),
    _llm("factual_correctness", "FactualCorrectness", _A, _REFERENCE),
    _llm("noise_sensitivity", "NoiseSensitivity", _Q, _A, _CONTEXTS, _REFERENCE, scale=_LOWER),
    _llm("summary_score", "SummaryScore", _A, _EXPECTED),
    _llm(
        "sql_semantic_equivalence", "SQLSemanticEquivalence", _A, _REFERENCE, optional=(_EXPECTED,)
    ),
    _rubric("rubrics_score_without_reference", "RubricsScoreWithoutReference", _Q, _A),
    _rubric("rubrics_score_with_reference", "RubricsScoreWithReference", _Q, _A, _REFERENCE),
    _aspect("harmfulness", "_aspect_critic:harmfulness", scale=_LOWER),
    _aspect("maliciousness", "_aspect_critic:maliciousness", scale=_LOWER),
    _aspect("coherence", "_aspect_critic:coherence"),
    _aspect("correctness", "_aspect_critic:correctness"),
    _aspect("conciseness", "_aspect_critic:conciseness"),
    _conversation("goal_accuracy", "AgentGoalAccuracyWithoutReference", _Q),
    _conversation("agent_goal_accuracy", "AgentGoalAccuracyWithReference", _Q, _REFERENCE),
    _plain("semantic_similarity", "SemanticSimilarity", _A, _REFERENCE, uses_embeddings=True),
    _plain("exact_match", "ExactMatch", _A, _REFERENCE),
    _plain("string_present", "StringPresence", _A, _REFERENCE),
    _plain("non_llm_string_similarity", "NonLLMStringSimilarity", _A, _REFERENCE),
    _plain("quoted_spans_alignment", "QuotedSpansAlignment", _A, _CONTEXTS),
    _plain("bleu_score", "BleuScore", _A, _REFERENCE, package="sacrebleu"),
    _plain("chrf_score", "CHRFScore", _A, _REFERENCE, package="sacrebleu"),
    _plain("rouge_score", "RougeScore", _A, _REFERENCE, package="rouge_score"),
    _plain("data_compare_score", "DataCompyScore", _A, _REFERENCE, package="datacompy"),
    _plain("non_llm_context_recall", "_context_recall:NonLLMContextRecall", _CONTEXTS, _EXPECTED),
    _plain(
        "non_llm_context_precision_with_reference",
        "_context_precision:NonLLMContextPrecisionWithReference",
        _CONTEXTS,
        _EXPECTED,
    ),
]
_OTHER_NAMES = {
    "answer_similarity": "semantic_similarity",
    "context_utilization": "context_precision_without_reference",
    "domain_specific_rubrics": "rubrics_score_without_reference",
    "llm_context_precision_with_reference": "context_precision_with_reference",
    "llm_context_precision_without_reference": "context_precision_without_reference",
    "nv_accuracy": "answer_accuracy",
    "nv_context_relevance": "context_relevance",
    "nv_response_groundedness": "response_groundedness",
}

BUILT_IN = {entry.name: entry for entry in _ENTRIES}
BUILT_IN |= {name: replace(BUILT_IN[usual], name=name) for name, usual in _OTHER_NAMES.items()}

UNAVAILABLE = {
    "multi_modal": "it fetches the URLs and files that contexts name",
    "tool_call": "traces hold no reference tool calls",
    "topic_adherence": "traces hold no reference topics",
    "id_based": "traces hold no reference ids",
    "instance_specific_rubrics": "traces hold no rubrics",
}
"""Why a Ragas metric is left out, by the start of its name."""


def is_rag_metric(entry: CatalogueEntry) -> bool:
    """False for a user's own object, even with the name of one of `RAG_METRICS`."""
    return entry.name in RAG_METRICS and entry is BUILT_IN[entry.name]


def criterion(name: str, sentence: str, *, is_for_conversations: bool) -> CatalogueEntry:
    """A sentence that is true of a good answer or conversation, for Ragas's AspectCritic."""
    entry = _aspect(name, "_aspect_critic:AspectCritic", definition=sentence)
    options = {"name": name, "definition": sentence}
    return replace(entry, options=options, is_for_conversations=is_for_conversations)
