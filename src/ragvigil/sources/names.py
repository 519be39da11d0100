"""The usual names of a flat record's fields. Case and punctuation do not matter."""

from collections.abc import Iterable

from ragvigil.sources.values.feedback import FEEDBACK_NAMES
from ragvigil.sources.values.plain import folded

USUAL_NAMES = {
    "user_input": ("user_input", "question", "user_question", "user_query", "query", "input"),
    "response": ("response", "answer", "actual_output", "generated_answer", "output"),
    "retrieved_contexts": (
        *("retrieved_contexts", "contexts", "retrieval_context", "retrieved_context"),
        *("retrieved_documents", "retrieved_docs", "retrieved_chunks", "source_documents"),
        *("documents", "context"),
    ),
    "context_ids": (
        *("retrieved_context_ids", "context_ids", "retrieved_document_ids", "retrieved_doc_ids"),
        *("retrieved_ids", "document_ids", "doc_ids", "chunk_ids"),
    ),
    "reference": (
        *("reference", "ground_truth", "ground_truths", "expected_output", "expected_answer"),
        *("expected_response", "reference_answer", "ground_truth_answer"),
    ),
    "reference_contexts": ("reference_contexts", "ground_truth_contexts"),
    "messages": ("messages", "conversation", "conversations", "turns"),
    "history": ("history", "chat_history"),
    "trace_id": ("trace_id", "id", "request_id"),
    "timestamp": ("timestamp", "created_at", "start_time", "datetime", "ts", "time", "date"),
    "session_id": ("session_id", "conversation_id", "thread_id"),
    "user_id": ("user_id", "user"),
    "model": ("model", "model_name", "model_id"),
    "latency_ms": ("latency_ms", "duration_ms"),
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "error": ("error",),
    "feedback": FEEDBACK_NAMES,
    "metadata": ("metadata", "additional_metadata"),
}
"""For each field of a trace, the names that a record may give it, best first."""

SETTING_OF = {
    "user_input": "question_field",
    "response": "answer_field",
    "retrieved_contexts": "contexts_field",
    "context_ids": "context_ids_field",
    "reference": "ground_truth_field",
    "reference_contexts": "reference_contexts_field",
    "trace_id": "id_field",
    "timestamp": "timestamp_field",
    "feedback": "feedback_field",
}

_FIELD_AND_RANK = {
    folded(name): (field, rank)
    for field, names in USUAL_NAMES.items()
    for rank, name in enumerate(names)
}


def usual_fields(keys: Iterable[str]) -> dict[str, list[str]]:
    """For each field of a trace, those of `keys` that may hold it, best first."""
    known = {key: _FIELD_AND_RANK[folded(key)] for key in keys if folded(key) in _FIELD_AND_RANK}
    if "actualoutput" in map(folded, known):
        # In DeepEval, `context` is what should have been retrieved, not what was.
        known = {key: place for key, place in known.items() if folded(key) != "context"}
    found: dict[str, list[str]] = {}
    for key in sorted(known, key=known.__getitem__):
        found.setdefault(known[key][0], []).append(key)
    return found
