"""LangSmith: one row for each run, from a bulk export, the SDK or a client-side dump."""

from collections.abc import Iterator, Set

from ragvigil.sources.dialects.attributes import kind_of
from ragvigil.sources.paths import Record
from ragvigil.sources.spans.span import Span, required
from ragvigil.sources.values.feedback import feedback_among
from ragvigil.sources.values.plain import count, decoded, label, object_in
from ragvigil.sources.values.reprs import structure_in
from ragvigil.sources.values.times import seconds_in
from ragvigil.trace import digest

NAME = "LangSmith"
READS = {
    "user_input": "inputs of the root run",
    "retrieved_contexts": "outputs of retriever runs",
    "response": "outputs of the root run",
}

_HOUR = 3600
_UUID_LENGTH = 36


def fits(keys: Set[str]) -> bool:
    if has_id(keys):
        return "run_type" in keys or "dotted_order" in keys
    return {"run_type", "trace_id", "parent_run_id"} <= keys


def has_id(keys: Set[str]) -> bool:
    return "id" in keys or "run_id" in keys


def spans(record: Record, source: str) -> Iterator[Span]:
    waiting: list[tuple[Record, Span | None]] = [(record, None)]
    while waiting:
        run, parent = waiting.pop()
        span = _run(run, parent)
        # A bulk export selects runs by their start, and its shortest interval is an hour.
        if "export_id=" in source and span.start:
            span.window_end = (span.start // _HOUR + 1) * _HOUR
        yield span
        if run.get("child_runs"):
            waiting += [(child, span) for child in decoded(run["child_runs"])]


def _run(run: Record, parent: Span | None) -> Span:
    if not has_id(run.keys()):
        run = run | _made_up_ids(run)
    run_id = required(run.get("id") or run.get("run_id"))
    lineage = _lineage(run["dotted_order"]) if "dotted_order" in run else None
    if not lineage:
        lineage = [parent.trace_id, parent.span_id, run_id] if parent else [run_id]
    span = Span(
        label(run.get("trace_id")) or lineage[0],
        run_id,
        label(run.get("parent_run_id")) or (lineage[-2] if len(lineage) > 1 else None),
        label(run.get("name")) or "",
        kind_of(run["run_type"]) if run.get("run_type") else None,
        seconds_in(run.get("start_time")),
        seconds_in(run.get("end_time")),
        bool(label(run.get("error"))) or run.get("status") == "error",
    )
    is_unended = span.end is None and ("end_time" in run or not run.get("outputs"))
    span.running = is_unended and not span.error
    if span.kind == "other":
        return span
    span.input, span.output = _payload(run.get("inputs")), _payload(run.get("outputs"))

    metadata = object_in(
        object_in(_payload(run.get("extra"))).get("metadata") or run.get("metadata")
    )
    tags = decoded(run.get("tags")) if span.parent_id is None else None
    span.metadata = metadata | {"tags": tags} if tags else metadata
    if run.get("feedback_stats"):
        span.feedback = feedback_among(object_in(_payload(run["feedback_stats"])))
    if span.kind in ("model", None):
        usage = object_in(metadata.get("usage_metadata"))
        span.model = label(metadata.get("ls_model_name"))
        span.input_tokens = count(run.get("prompt_tokens") or usage.get("input_tokens"))
        span.output_tokens = count(run.get("completion_tokens") or usage.get("output_tokens"))
    return span


def _made_up_ids(run: Record) -> Record:
    """For a run exported without an id: the root takes the trace's, and is every run's parent."""
    trace_id = required(run.get("trace_id"))
    if not label(run.get("parent_run_id")):
        return {"id": trace_id}
    traits = (run.get(key) for key in ("name", "run_type", "start_time", "parent_run_id", "inputs"))
    return {"id": digest(*map(str, traits)), "parent_run_id": trace_id}


def _lineage(dotted_order: object) -> list[str] | None:
    """Each step is a start time and a run's id, from the root down to this run."""
    ids = [step.partition("Z")[2] for step in str(dotted_order).split(".")]
    return ids if len(ids[0]) == _UUID_LENGTH else None


def _payload(value: object) -> object:
    """pandas writes a dict to CSV as its repr."""
    return structure_in(value) if isinstance(value, str) and value.startswith("{'") else value
