"""What to tell someone whose records fit no format: the fields seen, and a mapping to try."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ragvigil.sources.paths import Record
from ragvigil.sources.values.plain import decoded

_HINTS = {
    "contexts_field": r"context|retriev|passage|chunk|doc|hit|source|snippet|evidence",
    "question_field": r"question|query|prompt|ask|request|input|user|utterance|message|\bq\b",
    "answer_field": r"answer|response|reply|completion|output|generat|result|bot|\ba\b",
}
_NOT_CONTENT = re.compile(r"(\b|_)(id|role|type|time|url|model|name|arn)$|[a-z](Id|Type|Arn)$")
# A table with no header has trace text for names, and a reason must not quote that.
_LOOKS_LIKE_A_NAME = re.compile(r"[^\W\d][\w.-]{0,39}( [\w()-]{1,20}){0,2}|@\w{1,20}")
_LOWER_CASE_NAME = re.compile(r"[a-z]{1,20}(_[a-z]{1,20}){1,3}")
_SENTENCE = re.compile(r"[.?!]\s*$|( \S{1,40}){4}")
_MAX_FIELDS = 30
_MAX_DEPTH = 8


def fields_seen(record: Record) -> list[str]:
    return list(_leaves(record))


def proposal(record: Record) -> str:
    leaves = _leaves(record)
    if not leaves:
        return "No field has a name. Give the table a header row, or the record named fields."
    shown = ", ".join(islice(leaves, _MAX_FIELDS)) + (", ..." if len(leaves) > _MAX_FIELDS else "")
    mapping = _guess(leaves)
    if not mapping:
        return f"Fields seen: {shown}. Name yours under [fields]: question_field, answer_field."
    lines = ", ".join(f"{setting} = '{path}'" for setting, path in mapping.items())
    return f"Fields seen: {shown}. Try, under [fields]: {lines}."


def _guess(leaves: dict[str, Any]) -> dict[str, str]:
    texts = {
        path: value
        for path, value in leaves.items()
        if isinstance(value, str) and not _NOT_CONTENT.search(path)
    }
    mapping = {}
    for setting, hint in _HINTS.items():
        hinted = [path for path in texts if re.search(hint, path, re.IGNORECASE)]
        unhinted = [path for path in texts if _looks_like(setting, path, texts[path])]
        if candidates := hinted or unhinted:
            # Prose, rather than the label or the id beside it.
            path = max(
                candidates, key=lambda path: (min(texts[path].count(" "), 2), -_is_aside(path))
            )
            del texts[path]
            mapping[setting] = path if setting == "contexts_field" else path.replace("[]", "[-1]")
    order = ("question_field", "answer_field", "contexts_field")
    return {setting: mapping[setting].removesuffix("[]") for setting in order if setting in mapping}


def _is_aside(path: str) -> bool:
    return bool(re.search("reference|expected|citation|system", path, re.IGNORECASE))


def _looks_like(setting: str, path: str, text: str) -> bool:
    if setting == "contexts_field":
        return path.endswith("[]") and " " in text
    return text.rstrip().endswith("?") if setting == "question_field" else " " in text


def _leaves(record: Record) -> dict[str, Any]:
    return dict(islice(_walk(record, "", 0), 200))


def _walk(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    value = decoded(value)
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        keys = list(islice(value, 200))
        # If one name is a sentence, the row is data and not a header, short cells included.
        name = _LOWER_CASE_NAME if any(map(_SENTENCE.search, keys)) else _LOOKS_LIKE_A_NAME
        for key in keys:
            if name.fullmatch(key):
                step = key if key.isascii() and key.isidentifier() else f'"{key}"'
                yield from _walk(value[key], f"{path}.{step}" if path else step, depth + 1)
    elif isinstance(value, list) and value and depth < _MAX_DEPTH:
        yield from _walk(value[-1], f"{path}[]", depth + 1)
    else:
        yield path, value
