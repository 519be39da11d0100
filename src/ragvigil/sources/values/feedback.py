"""What users said of an answer: a thumb, or a rating."""

import re
from functools import lru_cache
from typing import Any

from ragvigil.sources.paths import finder
from ragvigil.sources.values.plain import decoded, folded

FEEDBACK_NAMES = ("feedback", "user_feedback", "rating")

_UP = "up thumbsup true yes good positive like liked upvote helpful"
_DOWN = "down thumbsdown false no bad negative dislike disliked downvote unhelpful nothelpful"
_THUMBS = dict.fromkeys(_UP.split(), True) | dict.fromkeys(_DOWN.split(), False)
_EMOJI = {"\N{THUMBS UP SIGN}": True, "\N{THUMBS DOWN SIGN}": False}
_RATING = re.compile(r"([-+]?\d{1,3}(?:\.\d+)?) ?(?:stars?|(?:/|out of) ?(?:5|10|100))?", re.I)
_LOWEST, _HIGHEST = -1, 100
_LONGEST_WORD = 20
_INNER_KEYS = ("rating", "score", "value", "thumbs", "thumb", "thumbs_up", "avg", "type")


def feedback_in(value: Any) -> bool | float | None:
    """A thumb as a bool, or a rating as it was recorded. A comment is no feedback."""
    if isinstance(value, str):
        value = decoded(value)
    if isinstance(value, dict):
        inner = (value.get(key) for key in _INNER_KEYS)
        return first_given([feedback_in(each) for each in inner if not isinstance(each, dict)])
    if isinstance(value, str):
        word = value.strip().strip('"')
        if len(word) > _LONGEST_WORD:
            return None
        if not (rating := _RATING.fullmatch(word)):
            return _EMOJI.get(word[:1], _THUMBS.get(folded(word)))
        value = float(rating[1])
    if isinstance(value, bool):
        return value
    is_rating = isinstance(value, int | float) and _LOWEST <= value <= _HIGHEST
    return float(value) if is_rating else None


def feedback_among(fields: dict[Any, Any]) -> bool | float | None:
    """The feedback under one of its usual names."""
    keys = _keys_to_try(tuple(fields))
    return first_given([feedback_in(fields[key]) for key in keys]) if keys else None


def feedback_in_metadata(metadata: dict[str, Any], path: str | None) -> bool | float | None:
    """`path` is `feedback_field`, which may begin as the record or the span would name it."""
    if path is None:
        return feedback_among(metadata)
    return feedback_in(finder(path.removeprefix("attributes.").removeprefix("metadata."))(metadata))


@lru_cache(maxsize=256)
def _keys_to_try(keys: tuple[Any, ...]) -> list[Any]:
    return [key for name in FEEDBACK_NAMES for key in keys if folded(str(key)) == folded(name)]


def first_given(found: list[bool | float | None]) -> bool | float | None:
    """A thumb down and a rating of 0 are feedback too."""
    return next((feedback for feedback in found if feedback is not None), None)
