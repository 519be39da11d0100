"""Each tracing tool's export gives the same trace."""

import base64
import gzip
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
import zstandard

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import describe_object, read_object
from ragvigil.trace import Ignored, Rejected, Trace
from tests.sources import exports
from tests.sources.exports import START, Call, Step, rag_call
from tests.sources.reading import NOW, ROW, content, lines, listed, read, read_rows
from tests.support import SHARED

CALL = rag_call()
QUESTION, CONTEXTS, ANSWER = ROW.values()
OTLP_JSON = lines(exports.otlp(CALL))
PROTOBUF = exports.otlp_protobuf(CALL)
MANIFEST = SHARED / "traces" / "manifest.json"


def framed(message):
    return len(message).to_bytes(4) + message


def with_json_cells(rows):
    return pd.DataFrame(rows).map(lambda cell: json.dumps(cell) if isinstance(cell, dict) else cell)


def with_base64_ids():
    text = OTLP_JSON.decode()
    for hex_id in (CALL.trace_id, *(CALL.span_id(step.number) for step in CALL.steps)):
        text = text.replace(f'"{hex_id}"', f'"{base64.b64encode(bytes.fromhex(hex_id)).decode()}"')
    return text.encode()


def langfuse_download():
    trace, observations = exports.langfuse_legacy(rag_call())
    return lines({"trace": trace | {"observations": observations}, "observations": observations})


EXPORTS = {
    "OTLP JSON": lambda: OTLP_JSON,
    "OTLP JSON, repeated": lambda: OTLP_JSON * 2,
    "OTLP JSON, base64 ids": with_base64_ids,
    "OTLP JSON, framed zstd": lambda: framed(zstandard.compress(OTLP_JSON)),
    "OTLP GenAI": lambda: lines(exports.otlp(CALL, convention=exports.genai)),
    "OTLP protobuf": lambda: PROTOBUF,
    "OTLP protobuf, gzip": lambda: gzip.compress(PROTOBUF),
    "OTLP protobuf, framed": lambda: framed(PROTOBUF) * 2,
    "OTLP protobuf, framed zstd": lambda: framed(zstandard.compress(PROTOBUF)),
    "OTLP protobuf, zstd stream": lambda: zstandard.compress(framed(PROTOBUF)),
    "Phoenix": lambda: lines(*exports.phoenix(CALL)),
    "Phoenix CSV": lambda: pd.DataFrame(exports.phoenix(CALL)).to_csv().encode(),
    "Phoenix Parquet": lambda: pd.DataFrame(exports.phoenix(CALL)).to_parquet(),
    "Langfuse": lambda: lines(*exports.langfuse(CALL)),
    "Langfuse CSV": lambda: with_json_cells(exports.langfuse(CALL)).to_csv(index=False).encode(),
    "Langfuse Parquet": lambda: pd.DataFrame(exports.langfuse(CALL)).to_parquet(),
    "Langfuse API": lambda: lines({"data": exports.langfuse(CALL), "meta": {"page": 1}}),
    "Langfuse download": langfuse_download,
    "LangSmith": lambda: lines(*exports.langsmith(CALL)),
    "LangSmith CSV": lambda: pd.DataFrame(exports.langsmith(CALL)).to_csv().encode(),
    "LangSmith Parquet": lambda: with_json_cells(exports.langsmith(CALL)).to_parquet(),
    "MLflow 2": lambda: lines(exports.mlflow_2(CALL)),
    "MLflow table": lambda: (
        with_json_cells([{"trace": exports.mlflow_2(CALL), "response": "…", "spans": "[]"}])
        .to_csv()
        .encode()
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_trace(export, written):
    path = written(EXPORTS[export]())
    [trace] = read(path, segments=["model", "metadata.tenant"])
    assert content(trace) == ROW
    assert (trace.trace_id, trace.timestamp, trace.session_id) == (CALL.trace_id, START, "chat-1")
    assert (trace.input_tokens, trace.output_tokens, trace.error) == (30, 4, False)
    assert trace.latency_ms == (1875 if export == "Langfuse download" else 2000)
    assert trace.segments == {"model": "small", "metadata.tenant": "north"}
    assert export.startswith(describe_object(listed(path), SourceSettings()).dialect)
    spans = list(read_object(listed(path), SourceSettings(), now=NOW))
    assert pickle.loads(pickle.dumps(spans)) == spans


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "recorded").iterdir()), ids=lambda path: path.name
)
def test_what_the_real_sdks_wrote(path):
    [trace] = read(path, segments=["metadata.tenant"])
    assert content(trace) == ROW
    if "artifact" not in path.name:
        assert (trace.session_id, trace.segments) == ("chat-1", {"metadata.tenant": "north"})
    if "langfuse" not in path.name:
        assert (trace.input_tokens, trace.output_tokens) == (30, 4)


@pytest.mark.parametrize(
    "entry",
    json.loads(MANIFEST.read_text(encoding="utf-8")) if MANIFEST.exists() else [],
    ids=lambda entry: entry["path"],
)
def test_public_files_read_as_their_manifest_says(entry):
    items = read(MANIFEST.parent / entry["path"], fields=entry.get("fields", {}))
    assert not [item for item in items if isinstance(item, Rejected)]
    traces = [item for item in items if isinstance(item, Trace) and item.retrieved_contexts]
    assert len(traces) == entry["records"]
    if probe := entry["probe"]:
        trace = next(trace for trace in traces if trace.user_input.strip() == probe["user_input"])
        assert trace.response.strip().startswith(probe["response_starts_with"])
        assert len(trace.retrieved_contexts) == probe["n_contexts"]
        assert probe["first_context_contains"] in trace.retrieved_contexts[0]


def outcome(*steps):
    [item] = read_rows(exports.otlp(Call(list(steps))))
    return item


ROOT = Step(1, None, "chain", 0, 9, QUESTION, ANSWER)
EMPTY_ROOT = Step(1, None, "chain", 0, 9)
FIND = Step(2, 1, "retriever", 1, 2, "depot hours", CONTEXTS)
WRITE = Step(9, 1, "llm", 7, 8, f"{CONTEXTS} {QUESTION}", ANSWER)

TREES = {
    "a reranker narrows": [
        ROOT,
        Step(2, 1, "retriever", 1, 2, "q", ["x", *CONTEXTS[::-1]]),
        Step(3, 1, "reranker", 3, 4, "q", CONTEXTS),
    ],
    "a reranker shows no text": [ROOT, FIND, Step(3, 1, "reranker", 3, 4, "q")],
    "retrievers are nested": [ROOT, FIND, Step(3, 2, "retriever", 1, 2, "q", ["x", *CONTEXTS])],
    "only the inner retriever has text": [
        ROOT,
        Step(2, 1, "retriever", 1, 2),
        Step(3, 2, "retriever", 1, 2, "q", CONTEXTS),
    ],
    "two retrievers overlap": [
        ROOT,
        Step(3, 1, "retriever", 3, 4, "q", CONTEXTS),
        Step(2, 1, "retriever", 1, 2, "q", CONTEXTS[:1]),
    ],
    "the root is a wrapper": [
        EMPTY_ROOT,
        Step(3, 1, "chain", 0, 8, QUESTION, {"answer": ANSWER}),
        Step(2, 3, "retriever", 1, 2, "q", CONTEXTS),
    ],
    "the root streams its answer": [
        Step(1, None, "chain", 0, 9, QUESTION, "<generator object ask at 0x7f>"),
        Step(3, 1, "chain", 0, 3, QUESTION, "\n".join(CONTEXTS)),
        Step(2, 3, "retriever", 1, 2, "q", CONTEXTS),
        WRITE,
    ],
    "a plain step retrieves": [
        ROOT,
        Step(2, 1, "chain", 1, 2, "q", CONTEXTS, name="retrieve_docs"),
    ],
    "a tool searches": [
        ROOT,
        Step(
            2,
            1,
            "tool",
            1,
            2,
            "q",
            {"results": [{"text": text} for text in CONTEXTS]},
            name="search_kb",
        ),
        WRITE,
    ],
    "the root returns its documents": [
        Step(1, None, "chain", 0, 9, QUESTION, {"result": ANSWER, "source_documents": CONTEXTS})
    ],
    "an inner step failed": [ROOT, FIND, Step(3, 1, "tool", 3, 4, failed=True)],
}


@pytest.mark.parametrize("tree", TREES)
def test_the_parts_are_found_in_any_tree(tree):
    trace = outcome(*TREES[tree])
    assert (content(trace), trace.error) == (ROW, False)


def test_a_models_question_is_used_unless_it_is_the_filled_in_prompt():
    assert outcome(EMPTY_ROOT, FIND, WRITE).user_input == "depot hours"
    plain = Step(9, 1, "llm", 7, 8, QUESTION, ANSWER)
    assert outcome(EMPTY_ROOT, FIND, plain).user_input == QUESTION


def test_tokens_of_nested_model_calls_count_once():
    inner, second = Step(10, 9, "llm", 7, 8), Step(11, 1, "llm", 3, 4)
    assert outcome(ROOT, FIND, WRITE, inner, second).input_tokens == 60


@pytest.mark.parametrize(
    "steps",
    [
        [ROOT, WRITE],
        [EMPTY_ROOT, FIND],
        [
            Step(1, None, "chain", 0, 9, "docs/", "Indexed 2."),
            Step(2, 1, "chain", 1, 2, "docs/", CONTEXTS, name="load_documents"),
        ],
    ],
    ids=["chat", "search", "indexing"],
)
def test_what_is_not_rag_is_ignored(steps):
    assert isinstance(outcome(*steps), Ignored)


def test_hidden_content_is_explained():
    hidden = ("__REDACTED__", "__REDACTED__")
    rejected = outcome(
        Step(1, None, "chain", 0, 9, *hidden), FIND, Step(9, 1, "llm", 7, 8, *hidden)
    )
    assert "record inputs and outputs" in rejected.reason


def test_spans_that_are_each_others_parents_end():
    assert "root span" in outcome(Step(1, 2, "chain", 0, 9), FIND).reason


def test_fields_name_an_applications_own_keys():
    runs = exports.langsmith(rag_call())
    runs[-1]["inputs"] = {"ticket": QUESTION, "query": "SELECT 1"}
    [trace] = read_rows(*runs, fields={"question_field": "inputs.ticket"})
    assert content(trace) == ROW


def test_an_mlflow_expectation_is_the_reference():
    trace = exports.mlflow_2(CALL)
    expected = {"assessment_name": "expected_response", "expectation": {"value": "Seven."}}
    trace["info"]["assessments"] = [expected]
    assert read_rows(trace)[0].reference == "Seven."


def test_openllmetry_decorators_with_a_vector_store():
    def decorated(call, step):
        if step.kind != "chain":
            return {"db.system": "chroma"}
        return {
            "traceloop.span.kind": "workflow",
            "traceloop.entity.input": json.dumps(
                {"args": ["<Bot object at 0x7f>", QUESTION], "kwargs": {}}
            ),
            "traceloop.entity.output": json.dumps(ANSWER),
            "traceloop.association.properties.user_id": "ann",
        }

    message = exports.otlp(Call([ROOT, FIND]), convention=decorated)
    message["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["events"] = [
        {
            "name": "db.query.result",
            "attributes": [{"key": "db.query.result.document", "value": {"stringValue": text}}],
        }
        for text in CONTEXTS
    ]
    [trace] = read_rows(message)
    assert (content(trace), trace.user_id) == (ROW, "ann")


def test_documents_are_in_the_order_of_their_numbers():
    texts = [f"Bay {number}." for number in range(12)]
    message = exports.otlp(Call([ROOT, Step(2, 1, "retriever", 1, 2, "q", texts)]))
    message["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["attributes"].sort(key=str)
    assert read_rows(message)[0].retrieved_contexts == texts


def test_a_rewrite_of_the_question_is_not_an_answer():
    rewrite = Step(3, 1, "llm", 0, 0.5, QUESTION, "depot hours")
    assert isinstance(outcome(EMPTY_ROOT, rewrite, FIND), Ignored)


def test_a_flat_record_with_a_tools_columns_stays_flat():
    columns = {"id": "1", "timestamp": "2026-03-02", "project_id": "p", "release": "2"}
    [trace] = read_rows(columns | {"question": QUESTION, "answer": ANSWER})
    assert trace.response == ANSWER


def test_both_langfuse_layouts_together_give_one_trace():
    trace, observations = exports.langfuse_legacy(CALL)
    [item] = read_rows(*exports.langfuse(CALL), trace, *observations)
    assert (content(item), item.input_tokens) == (ROW, 30)
