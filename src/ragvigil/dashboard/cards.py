"""One trace as the page shows it: its text, and what each judge found."""

from collections.abc import Iterable

import orjson

from ragvigil.analysis.findings import finding, judged_field, other_evidence, unsupported_claims
from ragvigil.analysis.lookup import document_ids
from ragvigil.dashboard.markdown import Highlight, tree_of
from ragvigil.judgement import FLAGGED_METRIC, Judgement
from ragvigil.settings import Settings
from ragvigil.store.rows import Row

USUAL = 60_000
WHOLE = 200_000
"""Limits in characters: on a card's answer, on all its contexts, and on all its earlier turns."""
_SHORT = 600


def card_of(row: Row, judgements: Iterable[Judgement], settings: Settings, room: int) -> Row:
    """The card of a row of `scores`. `room` is its limit in characters: `USUAL` or `WHOLE`."""
    judged = sorted(judgements, key=lambda each: (each.metric != FLAGGED_METRIC, each.metric))
    cutter = _Cutter(room)
    segments = {name: row.get(name) for name in ("model", *settings.segments)}
    segments |= row["segments"] or {}  # Rows of format 1 have only the columns.
    card = {
        "trace_key": row["trace_key"],
        "trace_id": cut(row["trace_id"]),
        "url": settings.url_of_trace(row["trace_id"]),
        "timestamp": row["timestamp"],
        "segments": {
            name: cut(str(value)) for name, value in segments.items() if value is not None
        },
        "has_text": row["response"] is not None,
        "judgements": [_judgement(each, settings, cutter) for each in judged],
    }
    if not card["has_text"]:
        return card
    history, contexts = orjson.loads(row["history"] or "[]"), row["retrieved_contexts"]
    card |= {
        "history": [
            {"role": turn["role"], "text": cutter.cut(turn["content"], len(history))}
            for turn in history
        ],
        "question": cutter.cut(row["user_input"]),
        "contexts": contexts
        and [
            {"id": name, "text": cutter.cut(text, len(contexts))}
            for name, text in zip(document_ids(contexts, row["context_ids"]), contexts, strict=True)
        ],
        "reference_contexts": [
            cutter.cut(text, len(row["reference_contexts"]))
            for text in row["reference_contexts"] or []
        ],
    }
    for turn in card["history"]:
        turn["text"] = tree_of(turn["text"]) if turn["role"] == "assistant" else turn["text"]
    for field in ("response", "reference"):
        text = row[field]
        card[field] = text and tree_of(cutter.cut(text), _spans(text, field, judged))
    return card | {"is_cut": cutter.has_cut}


def cut(text: str | None, length: int = _SHORT) -> str | None:
    return text if text is None or len(text) <= length else text[:length] + "…"


class _Cutter:
    def __init__(self, room: int) -> None:
        self._room = room
        self.has_cut = False

    def cut(self, text: str, sharers: int = 1) -> str:
        shown = cut(text, max(self._room // sharers, _SHORT)) or ""
        self.has_cut |= shown != text
        return shown


def _judgement(judgement: Judgement, settings: Settings, cutter: _Cutter) -> Row:
    claims = unsupported_claims(judgement)
    verdicts = (judgement.evidence or {}).get("contexts") or []

    def texts(holder: Row, names: Iterable[str], sharers: int) -> Row:
        return {name: cutter.cut(holder[name], sharers) for name in names if holder.get(name)}

    return {
        **{name: getattr(judgement, name) for name in ("metric", "variant", "judge", "score")},
        "applies": judgement.applies,
        "finding": cutter.cut(finding(judgement, settings)),
        "claims": [
            texts(claim, ("text", "passage", "reason"), len(claims))
            | {"context": claim.get("context")}
            for claim in claims
        ],
        "verdicts": [
            {"useful": verdict["useful"]} | texts(verdict, ["reason"], len(verdicts))
            for verdict in verdicts
        ],
        "other": {name: cutter.cut(text) for name, text in other_evidence(judgement).items()},
    }


def _spans(text: str, field: str, judgements: list[Judgement]) -> list[Highlight]:
    """Where the unsupported claims lie in `text`, by the first judgement that has any.

    A claim with no recorded position is highlighted only if it quotes the text exactly.
    """
    for judgement in judgements:
        claims = unsupported_claims(judgement) if judged_field(judgement.metric) == field else []
        spans = []
        for number, claim in enumerate(claims, 1):
            if claim.get("span"):
                spans.append((claim["span"][0], claim["span"][1], number))
            elif (start := text.find(claim["text"])) >= 0:
                spans.append((start, start + len(claim["text"]), number))
        if claims:
            return spans
    return []
