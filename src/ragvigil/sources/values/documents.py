"""The texts of retrieved documents, from whatever holds them."""

import re
from functools import lru_cache
from typing import Any

from ragvigil.sources.limits import BadContent
from ragvigil.sources.values.document_ids import id_of, with_id, with_ids
from ragvigil.sources.values.plain import NAMES_LIKE_NULL, decoded, folded, is_missing, label
from ragvigil.sources.values.reprs import NotARepr, parse_repr, structure_in

_LIST_KEYS = (
    *("retrieved_contexts", "contexts", "retrieval_context", "retrieved_context"),
    *("source_documents", "source_nodes", "retrieved_documents", "retrieved_docs"),
    *("retrieved_chunks", "documents", "docs", "chunks", "passages", "context"),
)
"""Where a larger result keeps its documents."""

_TEXT_KEYS = (
    *("page_content", "document.content", "content", "text", "chunk_text", "chunk", "passage"),
    *("snippet", "body", "document", "node", "text_resource", "_source", "payload", "kwargs"),
    *("entity", "source", "metadata"),
)
_HOLDS_TEXT_INSIDE = {"source", "metadata"}
_RESULT_KEYS = (
    *_LIST_KEYS,
    *("results", "retrievalResults", "matches", "hits", "nodes", "points", "artifact"),
    *("output", "outputs", "result", "data"),
)
_RANKS = {folded(key): rank for rank, key in enumerate((*_TEXT_KEYS, *_RESULT_KEYS))}
_OF_MESSAGES = ("role", "tool_call_id", "tool_use_id")
_MAX_DEPTH = 12
_NO_CONTEXTS = ("None", *NAMES_LIKE_NULL)
_MARKED = ("page_content=", "deepeval_source=", "Document(")

_LIST_START = re.compile(
    r"""(array\(\s*)?[\[(]\s*[\[(]?(u?['"]|\{\s*['"]|<\w|[\w.]+\(|None\b|nan\b|[\])]$)"""
)
_PRINTED_DOCUMENT = re.compile(r"page_content=(['\"])(.*?)\1(?: metadata=(\{.*))?", re.DOTALL)
_DEEPEVAL_SOURCE = re.compile(r"deepeval_source=(.*?),deepeval_context=")
_OBJECT_ADDRESS = re.compile(r"<[\w.]+(\(| object at )")


def contexts_in_cell(value: Any, *, joined: bool = False) -> list[str] | None:
    """The contexts field of a flat record. `joined` is DeepEval's CSV form, with `|` between."""
    if type(value) is list and (texts := _plain_texts(value)) is not None:
        return texts
    if is_missing(value) or value in _NO_CONTEXTS:
        return None
    if isinstance(value, str):
        value = _parsed_cell(value)
        if joined and isinstance(value, str):
            value = value.split("|")
    texts = documents_in(value) if not isinstance(value, str) else _plain_text(value)
    if texts is None:
        raise BadContent(
            "The contexts hold no text that can be found. "
            "Point contexts_field at the texts, as in documents[].passage_text."
        )
    return texts


def documents_beside(result: Any) -> list[str] | None:
    """The documents in a result such as `{"answer": ..., "source_documents": [...]}`."""
    if isinstance(result, dict):
        for key in _LIST_KEYS:
            if (texts := documents_in(result.get(key))) is not None:
                return texts
    return None


def _plain_texts(items: list[Any]) -> list[str] | None:
    """The fast path, for a list of texts, or of dicts with `page_content` or `content`."""
    texts = []
    for item in items:
        text = item
        if type(item) is dict and "type" not in item:
            text = item.get("page_content") or item.get("content")
        if type(text) is not str or not text[:1].isalnum() or text.startswith(_MARKED):
            return None
        texts.append(text if text is item else with_id(text, id_of(item)))
    return texts


def _parsed_cell(cell: str) -> Any:
    value = decoded(cell.strip())
    if not isinstance(value, str):
        return value if isinstance(value, list) or documents_in(value) is not None else cell
    if not _LIST_START.match(value):
        return cell
    try:
        items = parse_repr(value)
    except NotARepr:
        if value.startswith("(") or _is_prose(value):
            return cell
        items = None
    if not isinstance(items, list):
        raise BadContent(
            "The list of contexts is cut short or malformed. Spreadsheets cut long cells, and "
            "numpy shortens long arrays: export it as JSON Lines or Parquet."
        )
    return items


def _is_prose(cell: str) -> bool:
    """True for text that merely opens with brackets, as in `["Opening hours"] The depot ...`."""
    head, bracket, rest = cell.partition("]")
    try:
        parse_repr(head + bracket)
    except NotARepr:
        return False
    return bool(rest)


def documents_in(value: Any, depth: int = 0) -> list[str] | None:
    """The texts in a retriever's output: empty if it found nothing, None if it shows no text."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, str):
        inner = structure_in(value)
        return _plain_text(inner) if isinstance(inner, str) else documents_in(inner, depth + 1)
    if isinstance(value, dict):
        return _texts_of_object(value, depth)
    if not isinstance(value, list):
        return None
    if (plain_texts := _plain_texts(value)) is not None:
        return plain_texts
    found = [_texts_of_item(item, depth + 1) for item in value if item is not None]
    if found and all(texts is None for texts in found):
        return None
    return [text for texts in found for text in texts or ()]


def _texts_of_item(item: Any, depth: int) -> list[str] | None:
    if not isinstance(item, str):
        return documents_in(item, depth)
    # A context that happens to be JSON stays whole. Only a printed Document is opened.
    if item.startswith("Document(") or "page_content" in item[:200]:
        inner = structure_in(item)
        if isinstance(inner, dict) and (texts := documents_in(inner, depth)):
            return texts
    return _plain_text(item)


def _texts_of_object(document: dict[str, Any], depth: int) -> list[str] | None:
    for key in _keys_to_try(tuple(document)):
        value = document[key]
        if not isinstance(value, str):
            texts = documents_in(value, depth + 1)
        elif key in _HOLDS_TEXT_INSIDE:
            continue
        elif _RANKS[folded(key)] >= len(_TEXT_KEYS) or document.get("type") in ("text", "tool"):
            # The result of a tool, which is often JSON in a string.
            texts = documents_in(value, depth + 1)
        else:
            texts = [value] if value.strip() else []
        if texts is not None:
            return _identified(texts, document, key)
    return None


def _identified(texts: list[str], holder: dict[str, Any], key: str) -> list[str]:
    """`texts`, which were found under `key`, with the ids that their holder gives them."""
    if texts and holder.get("type") == "document":
        texts = ["\n".join(texts)]  # One document may come as several blocks of text.
    if _RANKS[folded(key)] >= len(_TEXT_KEYS):
        return with_ids(texts, holder.get("ids"))
    # The id of a message names no document.
    is_message = holder.get("type") == "tool" or not holder.keys().isdisjoint(_OF_MESSAGES)
    return texts if is_message or len(texts) != 1 else [with_id(texts[0], id_of(holder))]


@lru_cache(maxsize=256)
def _keys_to_try(keys: tuple[str, ...]) -> list[str]:
    return sorted(
        (key for key in keys if folded(key) in _RANKS), key=lambda key: _RANKS[folded(key)]
    )


def _plain_text(text: str) -> list[str] | None:
    if not text.strip():
        return []
    if text == "__REDACTED__" or _OBJECT_ADDRESS.match(text):
        return None
    if printed := _PRINTED_DOCUMENT.fullmatch(text):
        return [with_id(printed[2], id_of({"metadata": printed[3]}))]
    if source := _DEEPEVAL_SOURCE.match(text):
        return [with_id(text[source.end() :], label(source[1]))]
    return [text]
