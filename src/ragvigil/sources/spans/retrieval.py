"""Which spans of a trace retrieved, and what the model was given in the end."""

from ragvigil.sources.spans.span import Span
from ragvigil.sources.spans.tree import Tree
from ragvigil.sources.values.documents import LIST_KEYS, documents_in
from ragvigil.sources.values.payloads import answer_in
from ragvigil.sources.values.plain import decoded, object_in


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
    found = []
    for span in tree.spans:
        if span.may_be_a_search and (span.kind == "tool" or _is_a_list(span)):
            span.documents = documents_in(span.output)
            if span.documents is not None:
                span.kind = "reranker" if "rerank" in span.name.lower() else "retriever"
                found.append(span)
    return found


def _is_a_list(span: Span) -> bool:
    """A step called `rag` returns an answer, and one called `retrieve` its documents."""
    output = decoded(span.output)
    if isinstance(output, dict):
        values = list(output.values())
        return any(isinstance(value, list) for value in values) and not answer_in(output)
    if isinstance(output, str):
        return (
            span.parent_id is not None and "retriev" in span.name.lower().partition("chain")[0][:9]
        )
    return isinstance(output, list) and not (len(output) > 1 and answer_in(output))


def _in_results(tree: Tree) -> list[Span]:
    """An outer step may return its documents beside the answer, or note them in its metadata."""
    for span in tree.spans:
        if span.kind not in ("summary", "step") and span.parent_id is not None:
            continue
        for holder in (object_in(span.output), span.metadata or {}):
            for key in LIST_KEYS:
                if key in holder and (key != "context" or isinstance(holder[key], list | str)):
                    span.documents = documents_in(holder[key])
                    if span.documents:
                        return [span]
                    span.documents = None
    return []


def contexts_of(tree: Tree, retrievals: list[Span]) -> list[str] | None:
    """What the rerankers kept, else what the retrievers found. Nested spans count once."""
    with_text = [span for span in retrievals if span.documents is not None]
    if not with_text:
        return None
    outermost = tree.outermost(with_text)
    contexts: list[str] = []
    # Where the documents begin that no reranker has seen yet.
    unranked = 0
    for span in outermost:
        documents = span.documents or []
        if span.kind != "reranker":
            contexts += documents
        elif documents:
            is_second_pass = unranked == len(contexts) and set(documents) <= set(contexts)
            contexts[0 if is_second_pass else unranked :] = documents
            unranked = len(contexts)
    return contexts if len(outermost) == 1 else list(dict.fromkeys(contexts))
