"""A question, with the earlier ones that it needs: "and on Sundays?" means little alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ragvigil.judges.local.words import content_terms
from ragvigil.trace import Trace

_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|also|so|then|what about|how about)\b"
    r"|\b(?:it|its|they|them|their|he|him|his|she|her|that|those|these|this|ones?|else|more)\b",
    re.IGNORECASE,
)
_ELLIPSIS = re.compile(
    r"\W*(?:(?:and |but )?(?:what|how) about|and) "
    r"(?!(?:what|when|where|who|why|how|which|is|are|do|does|can)\b)"
    r"(?P<rest>(?P<link>(?:on|in|at|for|to|from|with|without|during|after|before|if) )?.{1,60})",
    re.IGNORECASE,
)
_EARLIER_TURNS = 2


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    earlier: str = ""
    """The questions that it may build on, oldest first."""
    new_part: str = ""
    """What an elliptical question changes in the one before it: "on Sundays"."""

    @property
    def in_full(self) -> str:
        return f"{self.earlier} {self.text}".strip()


def question_of(trace: Trace) -> Question:
    asked = [message.content for message in trace.history if message.role == "user"]
    return following(asked, trace.user_input)


def following(asked: Sequence[str], text: str) -> Question:
    earlier: list[str] = []
    for before in reversed(asked[-_EARLIER_TURNS:]):
        if not _may_follow_up(earlier[0] if earlier else text):
            break
        earlier.insert(0, before)
    ellipsis = _ELLIPSIS.fullmatch(text.strip()) if earlier else None
    if ellipsis is None:
        return Question(text, " ".join(earlier))
    complete = [each for each in earlier if not _ELLIPSIS.match(each)]
    if ellipsis["link"] and complete:
        text = f"{complete[-1].rstrip('?. ')} {ellipsis['rest']}"
    return Question(text, " ".join(earlier), new_part=ellipsis["rest"])


def _may_follow_up(question: str) -> bool:
    return len(content_terms(question)) <= 3 or bool(_REFERS_BACK.search(question))
