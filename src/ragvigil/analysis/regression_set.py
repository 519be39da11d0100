"""Distinct failures from production, spread over topics and segments, for the next version."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import orjson
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragvigil.analysis.outcomes import question_in_full
from ragvigil.analysis.scores import Scores, segment_column
from ragvigil.analysis.segments import segments_in
from ragvigil.analysis.topics import topics_of
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.store.lookups import is_in
from ragvigil.store.rows import Row
from ragvigil.trace import SAMPLE_FIELDS, normal_question

MOST_CANDIDATES = 4000


def regression_set(
    scores: Scores, metric: str | None, limit: int, where: pc.Expression
) -> list[dict[str, Any]]:
    """Records of different questions, whose answers are flagged or miss a threshold."""
    segments = [segment_column(name) for name in segments_in(scores.tables, scores.settings)]
    rows = _candidates(_failures(scores, metric, segments, where), segments)
    if not rows:
        return []
    keys = is_in("trace_key", [row["trace_key"] for row in rows])
    texts = {
        row["trace_key"]: row
        for piece in scores.scan(["trace_key", "user_input", "history"], where & keys)
        for row in piece.to_pylist()
    }
    rows = [row | texts[row["trace_key"]] for row in rows]
    questions = [question_in_full(row["user_input"], row["history"]) for row in rows]
    for number, topic in enumerate(topics_of(questions, scores.settings.judge.models_dir)):
        for member in topic.members:
            rows[member] |= {"topic": topic.label, "topic_number": number}
    chosen = list(islice(_spread(rows, segments), limit))
    return [
        _record(whole, row, scores.metrics)
        for whole, row in zip(scores.whole(chosen), chosen, strict=True)
    ]


def _failures(
    scores: Scores, metric: str | None, segments: list[str], where: pc.Expression
) -> Iterator[Row]:
    settings = scores.settings
    metrics = [name for name in scores.metrics if metric in (None, name)]
    lines = [
        1 if name == FLAGGED_METRIC else settings.scale(name).quality(settings.threshold(name))
        for name in metrics
    ]
    columns = ["trace_key", "batch", "question_key", *segments]
    for piece in scores.scan([*columns, *metrics], where & pc.field("has_text")):
        quality = np.transpose(
            [settings.scale(m).quality(piece[m].to_numpy(zero_copy_only=False)) for m in metrics]
        )
        fails = (quality < lines).any(axis=1)
        rows = piece.filter(fails).to_pylist()
        for row, lowest in zip(rows, np.fmin.reduce(quality[fails], axis=1), strict=True):
            row["question_key"] = row["question_key"] or row["trace_key"]
            # Flagged answers come first, and then the lowest.
            yield row | {"rank": (row.get(FLAGGED_METRIC) in (None, 1), lowest, row["trace_key"])}


def _candidates(failures: Iterator[Row], segments: list[str]) -> list[Row]:
    """Each question's worst answer in each combination of segment values, from each in turn."""
    times: Counter[str] = Counter()
    mixes: dict[tuple[str | None, ...], dict[str, Row]] = {}
    for row in failures:
        times[row["question_key"]] += 1
        worst = mixes.setdefault(tuple(row[name] for name in segments), {})
        known = worst.setdefault(row["question_key"], row)
        worst[row["question_key"]] = min(known, row, key=lambda each: each["rank"])

    def urgency(row: Row) -> tuple[Any, ...]:
        return row["rank"][0], -times[row["question_key"]], row["rank"]

    queues = [sorted(worst.values(), key=urgency) for worst in mixes.values()]
    in_turn = (row for turn in zip_longest(*queues) for row in turn if row)
    rows = sorted(islice(in_turn, MOST_CANDIDATES), key=urgency)
    return [row | {"failures": times[row["question_key"]]} for row in rows]


def _spread(rows: list[Row], segments: list[str]) -> Iterator[Row]:
    """Next comes the first row whose topic and segment values have been taken least."""
    questions = _numbered([normal_question(row["user_input"]) for row in rows])
    topics = np.array([row["topic_number"] for row in rows])
    values = [_numbered([row[name] or "" for row in rows]) for name in segments]
    taken = np.zeros(len(rows))
    while np.isfinite(taken[best := int(taken.argmin())]):
        yield rows[best]
        taken += max(len(values), 1) * (topics == topics[best])
        taken += sum(of_segment == of_segment[best] for of_segment in values)
        taken[questions == questions[best]] = np.inf


def _numbered(values: list[str]) -> NDArray[np.intp]:
    return np.unique(np.array(values, object), return_inverse=True)[1]


def _record(whole: Row, chosen: Row, metrics: list[str]) -> dict[str, Any]:
    """Under the names that Ragas and the readers know. The user's id is left out."""
    ids = whole["context_ids"]
    return {
        **{name: whole[name] for name in ("trace_id", "timestamp", *SAMPLE_FIELDS, "model")},
        "retrieved_context_ids": ids if ids and all(ids) else None,
        "history": orjson.loads(whole["history"] or "[]"),
        "metadata": orjson.loads(whole["metadata"] or "{}"),
        "metadata.regression_set": True,  # Read back into the metadata, where `compare` looks.
        "regression": {
            "topic": chosen["topic"],
            "failures": chosen["failures"],
            "segments": whole["segments"] or {},
            "scores": {metric: whole[metric] for metric in metrics},
        },
    }
