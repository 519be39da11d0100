"""Checks on replies that have the right shape. Each raises BadReply."""

import re
from collections import Counter

from rapidfuzz import fuzz, process
from rapidfuzz.utils import default_process

from ragvigil.judges.llm.faults import BadReply
from ragvigil.judges.llm.replies import FittingQuestion, StatementVerdict, StatementVerdicts

_SAME_STATEMENT = 60
_MOST_REPEATS = 2


def paired_verdicts(statements: list[str], reply: StatementVerdicts) -> list[StatementVerdict]:
    """The verdict of each statement. Models reorder, reword, repeat and drop them."""
    if len(reply.statements) != len(statements):
        raise BadReply(f"had {len(reply.statements)} verdicts for {len(statements)} claims")
    paired: dict[int, StatementVerdict] = {}
    for position, verdict in enumerate(reply.statements):
        likeness = _likeness(verdict.statement, statements)
        best = max(likeness)
        nearest = [i for i in (position, *range(len(statements))) if likeness[i] == best]
        free = [index for index in nearest if index not in paired]
        if best < _SAME_STATEMENT or not free:
            raise BadReply("did not give one verdict for each claim, word for word")
        paired[free[0]] = verdict
    return [paired[index] for index in range(len(statements))]


def _likeness(text: str, statements: list[str]) -> list[float]:
    if text in statements:
        return [100.0 * (text == statement) for statement in statements]
    matches = process.extract_iter(text, statements, scorer=fuzz.WRatio, processor=default_process)
    return [score for _, score, _ in matches]


def own_claims(claims: list[str], text: str, examples: frozenset[str]) -> None:
    """Weak models copy the prompt's example, or write one claim over and over."""
    for claim, count in Counter(claims).items():
        _not_copied(claim, text, examples)
        if count > max(text.count(claim), _MOST_REPEATS):
            raise BadReply("repeated a claim")


def own_question(reply: FittingQuestion, text: str, examples: frozenset[str]) -> None:
    if reply.noncommittal:
        return
    if not reply.question:
        raise BadReply("had a blank question")
    _not_copied(reply.question, text, examples)


def _not_copied(written: str, text: str, examples: frozenset[str]) -> None:
    if written in examples and not any(word in text.lower() for word in _long_words(written)):
        raise BadReply("copied an example from the prompt")


def _long_words(text: str) -> list[str]:
    return re.findall(r"\w{6,}", text.lower())
