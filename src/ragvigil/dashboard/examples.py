"""The text and evidence of the worst answers, cut to what a reader takes in."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from ragvigil.analysis.scores import Scores, segment_column
from ragvigil.analysis.trends import SERIES

Row = dict[str, Any]

_MOST_BYTES = 1_500_000
_MOST_CLAIMS = 10
_MOST_CONTEXTS = 8
_LONG = 4000
_SHORT = 600
_TEXTS = ["trace_id", "user_input", "response", "reference", "retrieved_contexts"]


def examples(
    scores: Scores, chosen: list[Row], segments: Sequence[str], shown_before: list[Row]
) -> list[Row]:
    """An example for each chosen row. The tables are read only for those not shown before."""
    known = {_identity(example): example for example in shown_before if example["whole"]}
    missing = [row for row in chosen if _identity(row) not in known]
    known |= {_identity(example): example for example in _read(scores, missing, segments)}
    return list(_within_size([known[_identity(row)] for row in chosen]))


def _identity(row: Row) -> tuple[str, str]:
    return row["trace_key"], row["metric"]


def _within_size(wanted: list[Row]) -> Iterator[Row]:
    size = 0
    for example in wanted:
        as_json = orjson.dumps(example)
        size += len(as_json) + 5 * as_json.count(b"<")  # The page escapes it in six bytes.
        if size > _MOST_BYTES:
            return
        yield example


def _read(scores: Scores, rows: list[Row], segments: Sequence[str]) -> Iterator[Row]:
    if not rows:
        return
    whole = {trace["trace_key"]: trace for trace in scores.whole(rows)}
    for row in rows:
        trace = whole.get(row["trace_key"], dict.fromkeys(_TEXTS))
        judgement = trace.get("judgements", {}).get(row["metric"])
        yield {
            **{name: row[name] for name in ("trace_key", "timestamp", "hour", "score", *SERIES)},
            "segments": [cut(row[segment_column(name)]) for name in segments],
            # An overlapping run may have added a batch to `scores`, and not yet to `judgements`.
            "whole": judgement is not None,
            **_text(row["metric"], trace, (judgement and judgement.evidence) or {}),
        }


def _text(metric: str, trace: Row, evidence: Row) -> Row:
    judged_field = "reference" if metric == "context_recall" else "response"
    claims = evidence.get("claims") or []
    unsupported = [claim for claim in claims if not claim["supported"]]
    contexts = trace["retrieved_contexts"]
    return {
        "trace_id": cut(trace["trace_id"]),
        "question": cut(trace["user_input"]),
        "response": cut(trace["response"], _LONG),
        "reference": cut(trace["reference"], _LONG),
        "contexts": [cut(context) for context in (contexts or [])[:_MOST_CONTEXTS]],
        "context_count": None if contexts is None else len(contexts),
        "useful": [verdict["useful"] for verdict in evidence.get("contexts") or []][
            :_MOST_CONTEXTS
        ],
        "refusal": bool(evidence.get("refusal")),
        "judged_field": judged_field,
        "claim_count": len(claims),
        "unsupported_count": len(unsupported),
        "claims": [
            _claim(claim, trace[judged_field] or "") for claim in unsupported[:_MOST_CLAIMS]
        ],
    }


def _claim(claim: Row, judged_text: str) -> Row:
    span = claim.get("span")
    if span is None and (start := judged_text.find(claim["text"])) >= 0:
        span = (start, start + len(claim["text"]))
    return {
        "text": cut(claim["text"]),
        "span": span,
        "passage": cut(claim.get("passage")),
        "reason": cut(claim.get("reason")),
    }


def cut(text: str | None, length: int = _SHORT) -> str | None:
    return text if text is None or len(text) <= length else text[:length] + "…"
