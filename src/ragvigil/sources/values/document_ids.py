"""The ids of retrieved documents. Each is kept on its text, so that reranking keeps them paired."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ragvigil.sources.values.plain import folded, label
from ragvigil.sources.values.reprs import structure_in

_ID_KEYS = (
    *("document_id", "doc_id", "id", "chunk_id", "node_id", "passage_id", "doc_uri"),
    *("x-amz-bedrock-kb-source-uri", "source", "uri", "url", "file_path", "file_name"),
)
_RANKS = {folded(key): rank for rank, key in enumerate(_ID_KEYS)}
_METADATA_KEYS = ("metadata", "document.metadata", "meta")
_LONGEST_ID = 500
_SIGNED_QUERY = re.compile(r"\?.*(token|sig|key|credential|secret).*", re.IGNORECASE | re.DOTALL)


class Document(str):
    """A context's text, with the id of its document."""

    __slots__ = ("id",)
    id: str


def with_id(text: str, name: str | None) -> str:
    # A signed URL holds a secret, and differs each time.
    if name and "?" in name:
        name = _SIGNED_QUERY.sub("", name[: _LONGEST_ID * 4])
    if not name or len(name) > _LONGEST_ID:
        return text
    document = Document(text)
    document.id = name
    return document


def with_ids(texts: list[str], ids: Any) -> list[str]:
    """Ids that are listed beside the texts count only if there is one for each."""
    ids = structure_in(ids)
    if isinstance(ids, list) and len(ids) == 1 and isinstance(ids[0], list):
        ids = ids[0]  # Chroma has a list for each query.
    if not isinstance(ids, list) or len(ids) != len(texts):
        return texts
    return list(map(with_id, texts, map(label, ids)))


def id_of(document: Any) -> str | None:
    """The id that a document gives itself, or else the one in its metadata."""
    if not isinstance(document, dict):
        return None
    for key in _keys_to_try(tuple(document)):
        value = document[key]
        if key in _METADATA_KEYS:
            name = id_of(value if type(value) is dict else structure_in(value))
        else:
            name = label(value)
        if name:
            return name
    return None


@lru_cache(maxsize=256)
def _keys_to_try(keys: tuple[str, ...]) -> list[str]:
    ids = sorted((key for key in keys if folded(key) in _RANKS), key=lambda k: _RANKS[folded(k)])
    return ids + [key for key in _METADATA_KEYS if key in keys]


def ids_in(texts: Sequence[str] | None) -> list[str | None] | None:
    """One for each text, or None if no text has one."""
    if not texts or Document not in map(type, texts):
        return None
    return [getattr(text, "id", None) for text in texts]


def apart(texts: list[str] | None) -> tuple[list[str] | None, list[str | None] | None]:
    """Plain texts, and their ids."""
    ids = ids_in(texts)
    return list(map(str, texts)) if texts and ids else texts, ids
