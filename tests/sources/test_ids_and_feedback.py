"""Document ids and users' feedback, wherever a format keeps them."""

import json

import pandas as pd
import pytest

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import SpanBuffer, read_records, reading_version
from tests.sources import exports
from tests.sources.reading import NOW, ROW, read, read_rows
from tests.support.spans import retrieval_span, root_span

TEXTS = ROW["retrieved_contexts"]
IDS = ["kb-1", "kb-2"]


def each(shape):
    return {"retrieved_contexts": list(map(shape, TEXTS, IDS))}


SHAPES = {
    "plain": each(lambda text, id: {"id": id, "text": text}),
    "the document's before the chunk's": each(lambda t, id: {"id": 7, "doc_id": id, "content": t}),
    "LangChain": each(lambda t, id: {"id": None, "page_content": t, "metadata": {"source": id}}),
    "LangChain, serialised": each(
        lambda text, id: {"id": ["langchain"], "kwargs": {"id": id, "page_content": text}}
    ),
    "LangChain, repr": each(lambda text, id: f"Document(id='{id}', page_content='{text}')"),
    "LangChain, printed": each(lambda t, id: f"page_content='{t}' metadata={{'source': '{id}'}}"),
    "LlamaIndex": each(lambda text, id: {"node": {"id_": id, "text": text}, "score": 0.5}),
    "Elasticsearch": each(lambda text, id: {"_id": id, "_source": {"body": text}}),
    "Pinecone": each(lambda text, id: {"id": id, "metadata": {"text": text, "source": "a.pdf"}}),
    "Bedrock": each(
        lambda t, id: {"content": {"text": t}, "metadata": {"x-amz-bedrock-kb-source-uri": id}}
    ),
    "DeepEval": each(lambda text, id: f"deepeval_source={id},deepeval_context={text}"),
    "a signed URL": each(lambda text, id: {"url": f"{id}?X-Amz-Signature=abc", "text": text}),
    "Chroma": {"retrieved_contexts": {"ids": [IDS], "documents": [TEXTS]}},
    "Ragas": {"retrieved_context_ids": IDS},
    "a printed list": {"doc_ids": str(IDS)},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_context_keeps_its_id(shape):
    [trace] = read_rows(ROW | SHAPES[shape])
    assert (trace.retrieved_contexts, trace.context_ids) == (TEXTS, IDS)
    assert set(map(type, trace.retrieved_contexts)) == {str}
    assert trace.key == read_rows(ROW)[0].key


@pytest.mark.parametrize(
    ("fields", "ids"),
    [
        pytest.param({}, None, id="none"),
        pytest.param({"doc_ids": ["kb-1"]}, None, id="too few"),
        pytest.param(
            {"contexts": {"id": "search-1", "documents": TEXTS[:1]}}, None, id="a result's"
        ),
        pytest.param({"contexts": [{"id": 3, "text": "A."}, "B."]}, ["3", None], id="some"),
    ],
)
def test_no_id_is_made_up(fields, ids):
    row = ROW | fields
    [trace] = read_rows(row | {"retrieved_contexts": row.get("contexts", TEXTS)})
    assert trace.context_ids == ids


def test_ids_are_found_beside_mapped_contexts_or_by_their_own_setting():
    hits = [{"id": id, "key": id.upper(), "extract": t} for t, id in zip(TEXTS, IDS, strict=True)]
    row = {"question": "When?", "answer": "At seven.", "hits": hits}
    fields = {"contexts_field": "hits[].extract"}

    assert read_rows(row, fields=fields)[0].context_ids == IDS
    fields["context_ids_field"] = "hits[].key"
    assert read_rows(row, fields=fields)[0].context_ids == ["KB-1", "KB-2"]


def with_attributes(request, attributes):
    [span] = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    span["attributes"] += [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()]
    return request


def test_a_span_keeps_its_ids_while_it_waits_for_a_later_run():
    settings, seconds = SourceSettings(), NOW.timestamp() - 600
    with_id = {"retrieval.documents.0.document.id": "kb-1"}
    state = None
    for request in (
        with_attributes(retrieval_span(TEXTS[0], seconds), with_id),
        root_span("When?", "At seven.", seconds),
    ):
        buffer = SpanBuffer(state, settings)
        buffer.add(*read_records([request], settings, now=NOW), NOW)
        released, state = list(buffer.release(NOW, None)), buffer.dump()
    assert [trace.context_ids for trace in released] == [["kb-1"]]


@pytest.mark.parametrize(
    ("given", "feedback"),
    [
        *[(up, True) for up in (True, "up", "Thumbs_Up", "\N{THUMBS UP SIGN}", "positive")],
        *[(down, False) for down in (False, "thumbs-down", "not helpful", {"value": "down"})],
        *[(four, 4.0) for four in (4, "4", "4/5", "4 stars", '{"rating": 4, "comment": "Fine"}')],
        (0, 0.0),
        (-1, -1.0),
        *[(other, None) for other in (None, "", "Too slow.", 2026, float("nan"), [1], {})],
    ],
)
def test_feedback_is_a_thumb_or_a_rating(given, feedback):
    [trace] = read_rows(ROW | {"feedback": given})
    assert (trace.feedback, type(trace.feedback)) == (feedback, type(feedback))


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"User Feedback": "down"}, None),
        ({"feedback": "It was wrong.", "rating": False}, None),
        ({"metadata": {"user_feedback": False}}, None),
        ({"metadata.rating": "down"}, None),
        ({"user": {"thumbs": "down"}, "rating": 5}, "user.thumbs"),
    ],
)
def test_feedback_is_found_in_a_record(fields, path):
    assert read_rows(ROW | fields, fields={"feedback_field": path})[0].feedback is False


@pytest.mark.parametrize(
    ("attributes", "path"),
    [
        ({"user.feedback": "down"}, None),
        ({"metadata": json.dumps({"feedback": False})}, None),
        ({"user.thumbs": "down"}, "user.thumbs"),
        ({"user.thumbs": "down"}, "attributes.user.thumbs"),
    ],
)
def test_feedback_is_found_in_a_spans_attributes(attributes, path):
    root = with_attributes(root_span("When?", "At seven.", 1e9), attributes)
    [trace] = read_rows(root, retrieval_span("At seven.", 1e9), fields={"feedback_field": path})
    assert trace.feedback is False


def test_feedback_is_found_where_tracing_tools_keep_it():
    call = exports.rag_call()
    runs = exports.langsmith(call)
    [root] = [run for run in runs if not run["parent_run_id"]]
    root["feedback_stats"] = {"user_feedback": {"n": 1, "avg": 0}}
    trace, observations = exports.langfuse_legacy(call)
    trace |= {"scores": [{"name": "user-feedback", "value": 0}], "observations": observations}
    mlflow = exports.mlflow_2(call)
    mlflow["info"]["assessments"] = [{"assessment_name": "feedback", "feedback": {"value": 0}}]

    assert [read_rows(*rows)[0].feedback for rows in (runs, [trace], [mlflow])] == [0, 0, 0]


def test_a_conversations_feedback_is_for_the_turn_that_it_was_given_on():
    turn = [{"role": "user", "content": "When?"}, {"role": "assistant", "content": "At seven."}]
    messages = [*turn, turn[0], turn[1] | {"feedback": "up"}, *turn]
    traces = read_rows({"messages": messages, "rating": 2})
    assert [trace.feedback for trace in traces] == [None, True, 2]


def test_two_columns_called_rating_do_not_spoil_a_table(written):
    table = pd.DataFrame([[*ROW.values(), 4, 4]], columns=[*ROW, "rating", "rating"])
    assert read(written(table.to_csv(index=False).encode()))[0].feedback == 4


def test_naming_them_sends_no_object_back_to_be_read_again():
    named = SourceSettings(fields={"feedback_field": "a", "context_ids_field": "b"})
    assert reading_version(named) == reading_version(SourceSettings())
