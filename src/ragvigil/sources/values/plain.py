"""Any value, as plain JSON data."""

import json
import math
import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import Any

import orjson

from ragvigil.sources.limits import MAX_NESTING, MAX_RAW_CHARACTERS, TOO_DEEP, BadContent

_NULL_WORDS = frozenset({"", "nan", "nat", "null", "<na>", "#n/a", "\\n"})
_LONGEST_NULL_WORD = 4
NAMES_LIKE_NULL = frozenset({"Nan", "NAN", "Nat", "NAT", "nat"})
"""No table writer spells null so, though version 0.1 took them for it."""
_TYPED_NUMBER = re.compile(
    r"(?P<whole>\d{1,3}([,.'\s]\d{3}){1,3}|\d{1,12})([.,](?P<fraction>\d{1,9}))?\s?(ms|tokens)?"
)
_LARGEST = 10**12
_OPENERS = frozenset('{["')


def plain(value: Any, depth: int = 0) -> Any:
    """Lists, dicts, numbers and valid Unicode, from arrays, models, NaN and the like."""
    if isinstance(value, str):
        return _valid_unicode(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if value.bit_length() < 64 else f"{value:d}"
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth >= MAX_NESTING:
        raise BadContent(TOO_DEEP)
    if isinstance(value, Mapping):
        return {_valid_unicode(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item, depth + 1) for item in value]
    return plain(_unboxed(value), depth + 1)


def _unboxed(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if hasattr(value, "tolist") and type(value).__name__ != "datetime64":
        return value.tolist()
    return str(value)


def _valid_unicode(text: str) -> str:
    """A lone surrogate, left by text that was cut in UTF-16, becomes the replacement character."""
    if text.isascii():
        return str(text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def checked(value: Any) -> Any:
    """The value, or BadContent if it is nested too deeply. Serialising it is the quickest test."""
    try:
        orjson.dumps([[[[value]]]])  # orjson stops four levels past our own limit.
    except TypeError:
        return plain(value)
    return value


def decoded(value: Any) -> Any:
    """What a string of JSON holds, however often it was encoded. Anything else is unchanged."""
    while type(value) is str and value[:1] in _OPENERS:
        try:
            value = _loaded(value)
        except (ValueError, RecursionError, BadContent):
            break
    return value


def _loaded(text: str) -> Any:
    try:
        value = orjson.loads(text)
    except ValueError:
        return plain(json.loads(text))  # Unlike orjson, this reads NaN and lone surrogates.
    return checked(value) if len(text) > 2 * MAX_NESTING else value


def object_in(value: Any) -> dict[str, Any]:
    if type(value) is not dict:
        value = decoded(value)
    return value if type(value) is dict else {}


def is_missing(value: Any) -> bool:
    """True for null, and for the words that table writers put in its place."""
    if isinstance(value, str):
        return value.isspace() or (len(value) <= _LONGEST_NULL_WORD and _spells_null(value))
    return value is None or value != value


def _spells_null(text: str) -> bool:
    return text.lower() in _NULL_WORDS and text not in NAMES_LIKE_NULL


def scalar_text(value: Any) -> str | None:
    """A string as it is, and a number as a person would write it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, int | float | date) and value == value:
        return str(value)
    return None


def label(value: Any) -> str | None:
    """An id or a name, or None where it is missing."""
    if type(value) is not str:
        return None if value is None else scalar_text(value)
    text = value.strip()
    return None if len(text) <= _LONGEST_NULL_WORD and _spells_null(text) else text


def number(value: Any) -> float | None:
    if value is None:
        return None
    try:
        result = float(value)
    except (TypeError, ValueError):
        return _typed_number(value) if isinstance(value, str) else None
    return result if 0 <= result < _LARGEST else None


def _typed_number(text: str) -> float | None:
    """A latency or a count as a spreadsheet shows it: `1,200.5`, `1200,5` or `1 200 ms`."""
    found = _TYPED_NUMBER.fullmatch(text.strip())
    if not found:
        return None
    return float(f"{''.join(filter(str.isdigit, found['whole']))}.{found['fraction'] or 0}")


def count(value: Any) -> int | None:
    if type(value) is int and 0 <= value < _LARGEST:
        return value
    result = number(value)
    return None if result is None else int(result)


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A field's name without case or punctuation: `User Input` and `userInput` are one name."""
    return "".join(filter(str.isalnum, name)).lower()


def raw_text(value: Any) -> str:
    """A record as quarantine keeps it."""
    if isinstance(value, bytes):
        return value[:MAX_RAW_CHARACTERS].decode(errors="backslashreplace")
    if isinstance(value, str):
        return value[:MAX_RAW_CHARACTERS].encode(errors="backslashreplace").decode()
    return raw_text(orjson.dumps(checked(value)))
