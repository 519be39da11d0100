"""Taking removed text, and forgotten segment values, out of alerts and unsent messages."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import quote_plus

from ragvigil.alerts.notify.messages import as_paragraph, stored_quotes
from ragvigil.alerts.wording import inert
from ragvigil.store.tables import Tables

FORGOTTEN = "(forgotten)"
_VALUES = ("segment_value", "value", "previous")
_SENTENCES = ("summary", "text", "title", "description", "reason", "dashboard")


def quotes_in(state: dict[str, Any]) -> list[dict[str, str]]:
    """The questions and answers in unsent messages."""
    messages = (unsent["message"] for unsent in state.get("outbox", ()))
    return [quote for message in messages for quote in message.get("quotes", ())]


def without_removed_quotes(state: dict[str, Any], tables: Tables) -> dict[str, Any]:
    """An unsent message quotes only what the tables still hold."""
    if not (quotes := quotes_in(state)):
        return state
    stored = stored_quotes(tables, {quote["trace_id"] for quote in quotes})

    def trimmed(message: dict[str, Any]) -> dict[str, Any]:
        message = dict(message)
        quotes = message.pop("quotes", [])
        for quote in quotes:
            if quote not in stored:
                message["text"] = message["text"].replace(f"\n\n{as_paragraph(quote)}", "")
        kept = [quote for quote in quotes if quote in stored]
        return message | {"quotes": kept} if kept else message

    return state | {"outbox": [u | {"message": trimmed(u["message"])} for u in state["outbox"]]}


class Renaming:
    """Calls some segment values `FORGOTTEN`, in every form in which alerts write them."""

    def __init__(self, values: Collection[str]) -> None:
        self._values = {form for value in values for form in (value, inert(value))}
        forms = sorted(self._values.union(map(quote_plus, values)), key=len, reverse=True)
        # A short value, or a number, may also be a word or a figure of the sentence.
        patterns = [
            ("(?:(?<==)|(?<== ))" if len(form) < 4 or form.isdigit() else r"(?<!\w)")
            + re.escape(form)
            for form in filter(None, forms)
        ]
        self._in_sentence = re.compile(rf"(?:{'|'.join(patterns) or '(?!)'})(?![\w-])")

    def state(self, state: dict[str, Any]) -> dict[str, Any]:
        if "traffic" in state:
            traffic = {
                segment: {value: n for value, n in counts.items() if value not in self._values}
                for segment, counts in state["traffic"].items()
            }
            state = state | {"traffic": traffic}
        return dict(self.within(state))

    def within(self, data: Any, key: str = "") -> Any:
        """`data` is anything ready for JSON, and `key` the name that it stands under."""
        if isinstance(data, dict):
            return {name: self.within(inner, name) for name, inner in data.items()}
        if isinstance(data, list):
            return [self.within(inner, key) for inner in data]
        if isinstance(data, str) and key in _SENTENCES:
            return self._in_sentence.sub(FORGOTTEN, data)
        return FORGOTTEN if key in _VALUES and data in self._values else data
