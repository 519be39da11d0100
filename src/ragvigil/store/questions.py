"""When two traces ask the same question."""

import unicodedata
from collections.abc import Iterable

from ragvigil.trace import Message, digest


def normal_question(question: str) -> str:
    """Equal for questions that differ only in case or spacing."""
    return "".join(unicodedata.normalize("NFKC", question).casefold().split())


def question_key(question: str, history: Iterable[Message]) -> str:
    """Equal for the same question after the same earlier ones, whatever was answered."""
    earlier = [message.content for message in history if message.role == "user"]
    return digest(*map(normal_question, [*earlier, question]))[:16]
