"""What both kinds of prompt take from a trace's text, and add to their evidence."""

import re
from dataclasses import replace

from ragvigil.judges.evidence import Claims, Skip
from ragvigil.judges.local import nearest_passages, sentence_spans
from ragvigil.trace import Trace

REFUSAL = Skip(reason="The answer is a refusal, which makes no claims.")
_RECENT_MESSAGES = 10
_WORDS = re.compile(r"[^\W\d_](?:.*\w)?", re.DOTALL)


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in spans_of(text)]


def spans_of(text: str) -> list[tuple[int, int]]:
    """The sentences, and any words between them, such as a table's header: nothing is left out."""
    spans = []
    position = 0
    for start, end in [*sentence_spans(text), (len(text), len(text))]:
        if words := _WORDS.search(text, position, start):
            spans.append(words.span())
        if start < end:
            spans.append((start, end))
        position = end
    return spans or ([(0, len(text))] if text else [])


def likely_question(trace: Trace) -> str:
    """For estimates: as long as the judge's own question, and as particular to the answer."""
    return trace.response[:80]


def recent_turns(trace: Trace) -> list[dict[str, str]]:
    """Enough of the conversation to tell what a follow-up question means."""
    spoken = [message for message in trace.history if message.role != "tool"]
    return [{message.role: message.content} for message in spoken[-_RECENT_MESSAGES:]]


def with_passages(evidence: Claims, contexts: list[str]) -> Claims:
    """Each claim with its nearest passage: in the context that the judge named, if it named one."""
    claims = list(evidence.claims)
    for named in {claim.context for claim in claims}:
        indices = [index for index, claim in enumerate(evidence.claims) if claim.context == named]
        searched = contexts if named is None else [contexts[named]]
        nearest = nearest_passages([claims[index].text for index in indices], searched)
        for index, found in zip(indices, nearest, strict=True):
            if found:
                context = found[0] if named is None else named
                claims[index] = replace(claims[index], context=context, passage=found[1])
    return Claims(claims=claims)
