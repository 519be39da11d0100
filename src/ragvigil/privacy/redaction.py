"""Replacing personal values with placeholders, such as PHONE_101.

Within a trace, equal values get equal placeholders and different values different ones, so a phone
number that an answer invents is still missing from its contexts.
"""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ragvigil.settings.sections import PrivacySettings
from ragvigil.trace import Ids, Message, Trace, pseudonym

if TYPE_CHECKING:
    from ragvigil.privacy.detection import Occurrence

PLACEHOLDER = re.compile(r"(?:EMAIL|PHONE|CARD|ACCOUNT|SECRET|REDACTED)_(\d{3,6})\b")
_FIRST_NUMBER = 101
"""A judge would find a 1 or a 2 in most contexts, and take that for support."""
_ID_IN_RECORD = re.compile(
    r"""(?:user|session|thread|conversation)[\w.]{0,5}\\?["']: ?\\?["']?([^"'\\,}]{1,200})""", re.I
)


def redacted(trace: Trace, privacy: PrivacySettings) -> Trace:
    """A copy with the same key and trace id, so that duplicates are still recognised."""
    if not privacy.redact:
        return trace
    said = [*(message.content for message in trace.history), trace.user_input, trace.response]
    redactor = _Redactor(privacy, [*said, *(trace.retrieved_contexts or ())])
    text, value = redactor.text, redactor.value
    # In the order of the conversation, so that a turn reads the same in the next turn's history.
    return replace(
        trace,
        key_as_read=trace.key,
        history=[Message(message.role, text(message.content)) for message in trace.history],
        user_input=text(trace.user_input),
        response=text(trace.response),
        retrieved_contexts=value(trace.retrieved_contexts),
        reference=value(trace.reference),
        reference_contexts=value(trace.reference_contexts),
        metadata=redactor.metadata(trace.metadata),
        context_ids=trace.context_ids and list(map(redactor.id, trace.context_ids)),
        session_id=redactor.id(trace.session_id),
        user_id=redactor.id(trace.user_id),
        model=redactor.id(trace.model),
        segments={name: redactor.id(of) or "" for name, of in trace.segments.items()},
        raw=None,
    )


def redacted_row(row: dict[str, Any], privacy: PrivacySettings) -> dict[str, Any]:
    """A row of `quarantine`. An id that it loses is noted in `owners`, for `forget`."""
    if not privacy.redact:
        return row
    raw = row["raw"] or ""
    redactor = _Redactor(privacy, [raw])
    new_raw = redactor.text(raw)
    emails = (raw[each.start : each.end] for each in redactor.found_in(raw) if each.kind == "EMAIL")
    lost = {value for value in (*_ID_IN_RECORD.findall(raw), *emails) if value not in new_raw}
    return row | {
        "raw": new_raw or None,
        "reason": redactor.text(row["reason"]),
        "owners": [*(row["owners"] or ()), *sorted(map(pseudonym, lost))],
    }


class _Redactor:
    """Numbers the values of one trace. `texts` may have been redacted before."""

    def __init__(self, privacy: PrivacySettings, texts: list[str]) -> None:
        from ragvigil.privacy import detection

        self._detection = detection
        self._patterns = list(map(re.compile, privacy.patterns))
        self._placeholders: dict[tuple[str, str], str] = {}
        used = (int(n) for text in texts if "_" in text for n in PLACEHOLDER.findall(text))
        self._first = max(used, default=_FIRST_NUMBER - 1) + 1

    def found_in(self, text: str) -> "list[Occurrence]":
        found = self._detection.find(text, self._patterns)
        done = [match.span() for match in PLACEHOLDER.finditer(text)] if found else []
        inside = {index for start, end in done for index in range(start, end)}
        return [each for each in found if not inside.issuperset(range(each.start, each.end))]

    def text(self, text: str, label: str = "") -> str:
        """`label` is a field's name, which may tell what kind of number it holds."""
        pieces, end = [], len(label)
        text = label + text
        for each in self.found_in(text):
            if each.end > end:
                pieces += [text[end : each.start], self._placeholder(each.kind, each.value)]
                end = each.end
        return "".join(pieces) + text[end:]

    def value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self.text(str(k)): self.value(inner, str(k)) for k, inner in value.items()}
        if isinstance(value, list):
            return [self.value(inner, key) for inner in value]
        if isinstance(value, bool) or not isinstance(value, str | int):
            return value
        text = str(value)
        if text and self._detection.names_a_secret(key) and not PLACEHOLDER.fullmatch(text):
            return self._placeholder("SECRET", text)
        new = self.text(text, key and f"{key}: ")
        return value if new == text else new

    def metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """A user or session id gets a pseudonym here too, or `forget` could not find it."""
        new: dict[str, Any] = self.value(metadata)
        for key, value in metadata.items():
            if new.get(key, value) != value and any(Ids.of([], None, None, {key: value})):
                new[key] = pseudonym(str(value))
        return new

    def id(self, value: str | None) -> str | None:
        """An id is compared between traces, so it gets a pseudonym rather than a number."""
        return pseudonym(value) if value and self.found_in(value) else value

    def _placeholder(self, kind: str, value: str) -> str:
        number = self._first + len(self._placeholders)
        return self._placeholders.setdefault((kind, value), f"{kind}_{number}")
