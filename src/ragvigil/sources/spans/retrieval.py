"""Which spans of a trace retrieved, and what the model was given in the end."""

import re
from dataclasses import replace

from ragvigil.sources.spans.span import Span
from ragvigil.sources.spans.tree import Tree
from ragvigil.sources.values.document_ids import ids_in
from ragvigil.sources.values.documents import documents_beside, documents_in
from ragvigil.sources.values.messages import messages_in
from ragvigil.sources.values.payloads import answer_in
from ragvigil.sources.values.plain import decoded

# Many applications retrieve in a plain step or a tool, which is known only by its name.
_SEARCH = re.compile(r"retriev|(?<!re)search|rerank", re.IGNORECASE)
_MAYBE_SEARCH = re.compile(
    r"vector|knowledge|similar|context|document|chunk|passage|(?<![a-z])(rag|kb|docs)(?![a-z])",
    re.IGNORECASE,
)
_NOT_SEARCH = re.compile(
    r"(?<![a-z])(load|split|ingest|embed|upsert|add|format|rewrite)", re.IGNORECASE
)


def retrievals_in(tree: Tree) -> list[Span]:
    """The spans that retrieved, with their `documents` filled in where they show any."""
    declared = [
        span
        for span in tree.spans
        if span.kind in ("retriever", "reranker") or span.documents is not None
    ]
    for span in declared:
        if span.documents is None:
            span.documents = documents_in(span.output)
    if any(span.documents is not None for span in declared):
        return declared
    return _by_name(tree) or _in_results(tree) or declared


def _by_name(tree: Tree) -> list[Span]:
    has_model = any(span.kind == "model" for span in tree.spans)
    found = []
    for span in tree.spans:
        if span.kind not in ("step", "tool") or _NOT_SEARCH.search(span.name):
            continue
        is_named = _SEARCH.search(span.name) or (has_model and _MAYBE_SEARCH.search(span.name))
        if is_named and _returns_documents(tree, span):
            documents = documents_in(span.output)
            if documents is not None:
                is_reranker = "rerank" in span.name.lower()
                found.append(
                    replace(
                        span, kind="reranker" if is_reranker else "retriever", documents=documents
                    )
                )
    return found


def _returns_documents(tree: Tree, span: Span) -> bool:
    """A step called `retrieval_qa` returns an answer, and one called `retrieve` its documents."""
    if span.kind == "tool":
        return True
    output = decoded(span.output)
    if isinstance(output, dict):
        return any(isinstance(value, list) for value in output.values()) and not answer_in(output)
    if isinstance(output, list):
        return not messages_in(output) and (len(output) != 2 or not answer_in(output))
    models = [other for other in tree.spans if other.kind == "model"]
    return bool(models and _SEARCH.search(span.name)) and not tree.inside(span, models)


def _in_results(tree: Tree) -> list[Span]:
    """An outer step may return its documents beside the answer, or note them in its metadata."""
    for span in tree.spans:
        if span.kind in ("summary", "step") or span.parent_id is None:
            noted = {key: decoded(value) for key, value in (span.metadata or {}).items()}
            lists = {key: value for key, value in noted.items() if isinstance(value, list)}
            if documents := documents_beside(decoded(span.output)) or documents_beside(lists):
                return [replace(span, documents=documents)]
    return []


def contexts_of(tree: Tree, retrievals: list[Span]) -> list[str] | None:
    """What the rerankers kept, else what the retrievers found. Nested spans count once."""
    with_text = [span for span in retrievals if span.documents is not None]
    if len(with_text) < 2:
        return with_text[0].documents if with_text else None
    contexts: list[str] = []
    unranked = 0  # Where the documents begin that no reranker has seen yet.
    for span in tree.outermost(with_text):
        documents = span.documents or []
        if span.kind != "reranker":
            contexts += documents
        elif documents:
            is_second_pass = unranked == len(contexts) and set(documents) <= set(contexts)
            contexts[0 if is_second_pass else unranked :] = documents
            unranked = len(contexts)
    # A reranker may return bare texts, whose ids only the retriever shows.
    named = {text: text for span in with_text for text in span.documents or () if ids_in([text])}
    return [text if ids_in([text]) else named.get(text, text) for text in dict.fromkeys(contexts)]
