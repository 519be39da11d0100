"""The columns of the Delta tables. docs/tables.md describes them.

To add a table or a column, add it here: migration.py brings older outputs into line.
"""

from collections.abc import Iterable

import pyarrow as pa

from ragvigil.errors import UsageError
from ragvigil.trace import SAMPLE_FIELDS, SEGMENT_FIELDS

FORMAT_VERSION = 2
"""Raised once in each release that changes what is stored."""
MARKER = "ragvigil.json"
"""Holds the format's version and its tables. It is written last, once they all exist."""

TIME = pa.timestamp("us", tz="UTC")
TEXT = pa.string()
TEXTS = pa.list_(TEXT)
JSON = pa.string()
INT = pa.int64()
FLOAT = pa.float64()
BOOL = pa.bool_()

_WRITTEN = {"run_id": TEXT, "batch": INT, "written_at": TIME}

_SCORES = {
    "trace_id": TEXT,
    "trace_key": TEXT,
    "timestamp": TIME,
    "user_input": TEXT,
    "retrieved_contexts": TEXTS,
    "response": TEXT,
    "reference": TEXT,
    "reference_contexts": TEXTS,
    "reference_source": TEXT,
    "history": JSON,
    "session_id": TEXT,
    "user_id": TEXT,
    "model": TEXT,
    "latency_ms": FLOAT,
    "input_tokens": INT,
    "output_tokens": INT,
    "error": BOOL,
    "metadata": JSON,
    "source": TEXT,
    "position": INT,
    "refusal": BOOL,
    "empty_retrieval": BOOL,
    "judge": TEXT,
    "passed": BOOL,
    "has_text": BOOL,  # false where the `TEXT_COLUMNS` were removed, or never stored
    "segments": pa.map_(TEXT, TEXT),
    "context_ids": TEXTS,
    "feedback_thumb": BOOL,
    "feedback_rating": FLOAT,
    "dated": BOOL,
    "ends_conversation": BOOL,
    "question_key": TEXT,
}

_JUDGEMENTS = {
    "trace_id": TEXT,
    "trace_key": TEXT,
    "timestamp": TIME,
    "metric": TEXT,
    "variant": TEXT,
    "judge": TEXT,
    "status": TEXT,
    "score": FLOAT,
    "reason": TEXT,
    "applies": BOOL,
    "evidence": JSON,
    "has_text": BOOL,
}

_RESCORES = {
    "traces": INT,
    "earliest": TIME,  # of the traces' own times
    "latest": TIME,
    "metrics": TEXTS,
}

_LABELS = {
    "trace_id": TEXT,
    "trace_key": TEXT,
    "faithful": BOOL,
    "sample": TEXT,  # the random sample that the trace was drawn in; the rest describe that
    "stratum": INT,
    "stratum_sizes": pa.list_(INT),
    "judge": TEXT,
    "since": TIME,
    "until": TIME,
    "segments": JSON,
}

_QUARANTINE = {
    "source": TEXT,
    "position": INT,
    "reason": TEXT,
    "raw": TEXT,
    "timestamp": TIME,  # when its object was modified
    "key": TEXT,
    "has_text": BOOL,
    "owners": TEXTS,  # pseudonyms of its ids, which `raw` may not show
}

_LEFT_OUT = {
    "source": TEXT,
    "reason": TEXT,  # sampled_out, duplicates or ignored
    "records": INT,
    "keys": pa.list_(INT),  # a hash of each, to know it when its object is read again
}

_FORGOTTEN = {
    "kind": TEXT,
    "mark": TEXT,  # a salted hash; null in the row that records a finished request
    "traces": INT,  # in that row
}

_RUNS = {
    "started_at": TIME,
    "finished_at": TIME,
    "mode": TEXT,  # manual, scheduled, backfill or rescore
    "status": TEXT,  # ok or failed
    "error": TEXT,
    "read": INT,
    "carried_in": INT,
    "duplicates": INT,
    "quarantined": INT,
    "ignored": INT,
    "sampled_out": INT,
    "scored": INT,
    "pending": INT,
    "objects_read": INT,
    "objects_left": INT,
    "newest_arrival": TIME,
    "requests": INT,
    "prompt_tokens": INT,
    "completion_tokens": INT,
    "cached_replies": INT,
    "cost": FLOAT,
    "settings": JSON,
    "format_version": INT,
    "alerts": JSON,  # the open incidents, as they read at the end of this run
    "left_out": INT,  # the records that it added to that table; null from before the table
}

_ALERTS = {
    "time": TIME,
    "alert_id": TEXT,  # one rule on one series; its latest row is its present state
    "rule": TEXT,
    "kind": TEXT,  # below, above, drop, rise or health
    "severity": TEXT,
    "metric": TEXT,
    "variant": TEXT,
    "judge": TEXT,
    "segment": TEXT,  # null for all traffic
    "segment_value": TEXT,
    "state": TEXT,  # ok, suspect, firing or resolved
    "value": FLOAT,
    "line": FLOAT,
    "count": INT,
    "since": TIME,
    "summary": TEXT,
    "diagnosis": JSON,
    "statistic": TEXT,
    "baseline": FLOAT,
}

_LEDGER = {
    "staging": TEXT,  # one row of each batch names its file; the others are objects
    "uri": TEXT,
    "version": TEXT,
    "modified": TIME,
    "reading": TEXT,  # a digest of the settings that it was read with
    "sample": FLOAT,
    "has_spans": BOOL,
}

SCHEMAS = {
    name: pa.schema({**columns, **_WRITTEN})
    for name, columns in {
        "scores": _SCORES,
        "judgements": _JUDGEMENTS,
        "rescores": _RESCORES,
        "labels": _LABELS,
        "quarantine": _QUARANTINE,
        "left_out": _LEFT_OUT,
        "forgotten": _FORGOTTEN,
        "runs": _RUNS,
        "alerts": _ALERTS,
        "ledger": _LEDGER,
    }.items()
}

TEXT_COLUMNS = {
    "scores": (*SAMPLE_FIELDS, "history", "metadata", "user_id"),
    "judgements": ("evidence",),
    "quarantine": ("raw", "owners"),
}
"""What retention and `forget` remove, and `keep_text = false` leaves out.

Trace text may be stored nowhere else. Each of these tables has `timestamp` and `has_text`.
"""
WHY_NO_TEXT = "removed by `retention_days` or `forget`, or not kept under `keep_text = false`"

CURRENT_MARKER = {
    "format_version": FORMAT_VERSION,
    "tables": {name: schema.names for name, schema in SCHEMAS.items()},
}


def missing_columns(table: str, stored: pa.Schema) -> list[pa.Field]:
    return [column for column in SCHEMAS[table] if stored.get_field_index(column.name) < 0]


def scores_schema(metrics: Iterable[str], segments: Iterable[str]) -> pa.Schema:
    """`scores` has four more columns for each metric, and one for each segment, by its name."""
    columns = dict(_SCORES)
    for metric in metrics:
        columns[metric] = FLOAT
        columns |= {f"{metric}_{part}": TEXT for part in ("variant", "judge", "status")}
    for segment in segments:
        # Delta compares column names without regard to case.
        taken = {name.lower() for name in (*columns, *_WRITTEN)}
        if segment.lower() in taken and segment not in SEGMENT_FIELDS:
            raise UsageError(
                f"The segment {segment} is also a column of `scores`. "
                f"For a field of your own, write @.{segment} or metadata.{segment}."
            )
        columns.setdefault(segment, TEXT)
    return pa.schema({**columns, **_WRITTEN})


def metrics_in(schema: pa.Schema) -> list[str]:
    """The metrics that a `scores` table has columns for."""
    names = schema.names
    return [name for name in names if f"{name}_variant" in names and f"{name}_status" in names]


def segment_columns(schema: pa.Schema) -> list[str]:
    """The columns that a `scores` table has for configured segments."""
    others = scores_schema(metrics_in(schema), ()).names
    return [name for name in schema.names if name not in others]
