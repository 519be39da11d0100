"""MLflow 2 and 3: traces.json artifacts, `Trace.to_json()` and `search_traces` tables."""

from collections.abc import Iterator, Set

from ragvigil.sources.dialects.attributes import fill_in
from ragvigil.sources.limits import BadContent
from ragvigil.sources.paths import Record
from ragvigil.sources.spans.span import Span, hex_id, required
from ragvigil.sources.values.feedback import feedback_among
from ragvigil.sources.values.plain import label, object_in
from ragvigil.sources.values.reprs import structure_in
from ragvigil.sources.values.times import seconds_in

NAME = "MLflow"
READS = {
    "user_input": "mlflow.spanInputs of the root span",
    "retrieved_contexts": "mlflow.spanOutputs of RETRIEVER spans",
    "response": "mlflow.spanOutputs of the root span",
    "reference": "the expected_response assessment",
}

_ERRORS = ("ERROR", "STATUS_CODE_ERROR")


def fits(keys: Set[str]) -> bool:
    is_artifact = "spans" in keys and keys <= {"spans", "request", "response"}
    is_table_row = {"trace", "spans"} <= keys or {"spans", "trace_metadata"} <= keys
    return is_artifact or is_table_row or {"info", "data"} <= keys


def spans(record: Record, source: str) -> Iterator[Span]:
    trace = object_in(record.get("trace")) or record
    info = object_in(trace.get("info")) or record
    items = structure_in(object_in(trace.get("data")).get("spans") or trace.get("spans"))
    if not items:
        raise BadContent("The MLflow trace holds no spans. Export it with its spans.")
    for item in items:
        span = _span(item)
        if span.parent_id is None:
            _add_info(span, info)
        yield span


def _span(item: Record) -> Span:
    ids = item.get("context") or item
    span = Span(
        required(hex_id(ids.get("trace_id"))).removeprefix("tr-"),
        required(hex_id(ids.get("span_id"))),
        hex_id(item.get("parent_span_id") or item.get("parent_id")),
        label(item.get("name")) or "",
        None,
        seconds_in(item.get("start_time_unix_nano") or item.get("start_time")),
        seconds_in(item.get("end_time_unix_nano") or item.get("end_time")),
        (item.get("status_code") or object_in(item.get("status")).get("code")) in _ERRORS,
    )
    return fill_in(span, object_in(item.get("attributes")))


def _add_info(root: Span, info: Record) -> None:
    given = object_in(info.get("trace_metadata") or info.get("request_metadata"))
    root.session_id = label(given.get("mlflow.trace.session")) or root.session_id
    root.user_id = label(given.get("mlflow.trace.user")) or root.user_id
    given = given | object_in(info.get("tags"))
    own = {key: value for key, value in given.items() if not key.startswith("mlflow.")}
    root.metadata = (root.metadata or {}) | own
    assessments = {
        assessment.get("assessment_name") or assessment.get("name"): assessment
        for assessment in structure_in(info.get("assessments")) or ()
        if assessment.get("valid") is not False
    }
    if expected := assessments.get("expected_response"):
        root.reference = label(object_in(expected.get("expectation")).get("value"))
    root.feedback = feedback_among({name: a.get("feedback") for name, a in assessments.items()})
