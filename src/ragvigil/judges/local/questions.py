"""The question as it would be put with no conversation before it."""

import re

from ragvigil.judges.local.words import content_terms
from ragvigil.trace import Trace

_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|also|so|then|what about|how about)\b"
    r"|\b(?:it|its|they|them|their|he|him|his|she|her|that|those|these|this|ones?|else|more)\b",
    re.IGNORECASE,
)
_EARLIER_TURNS = 2


def readings_of(trace: Trace) -> list[str]:
    """The question alone and, if it may be a follow-up, after the questions that it builds on."""
    asked = [message.content for message in trace.history if message.role == "user"]
    turns = [trace.user_input]
    while asked and len(turns) <= _EARLIER_TURNS and _is_follow_up(turns[0]):
        turns.insert(0, asked.pop())
    return [trace.user_input, " ".join(turns)] if len(turns) > 1 else turns


def _is_follow_up(question: str) -> bool:
    return len(content_terms(question)) <= 3 or bool(_REFERS_BACK.search(question))
