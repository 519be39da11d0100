"""Records that version 0.1 misread. The rows that it published for them must stay duplicates."""

import pytest

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import describe_object
from ragvigil.sources.golden import GoldenSet
from tests.sources.reading import ROW, lines, listed, read_rows

QUESTION, CONTEXTS, ANSWER = ROW.values()
ASKED = {"question": QUESTION, "answer": ANSWER}
OTHER = "It opens at eight."


@pytest.mark.parametrize(
    "name",
    [
        *("generated_answer", "prediction", "rag_answer", "model_response", "actual_output"),
        *("Generated Text", "llmOutput", "answer_pred", "ai_reply"),
    ],
)
def test_beside_a_generated_answer_the_plain_one_is_the_reference(name):
    [trace] = read_rows(ASKED | {name: OTHER})
    assert (trace.response, trace.reference) == (OTHER, ANSWER)


@pytest.mark.parametrize(
    ("record", "response", "reference"),
    [
        (ASKED | {"prediction": OTHER, "ground_truth": "Seven."}, OTHER, "Seven."),
        (ASKED | {"prediction": OTHER, "gold_answer": "Seven."}, OTHER, "Seven."),
        (ASKED | {"llm_answer": "No idea.", "rag_answer": OTHER}, OTHER, ANSWER),
        (ASKED | {"generated_answer": {"text": OTHER}}, OTHER, ANSWER),
        (ASKED | {"generated_answer": None}, "", ANSWER),
        (ASKED | {"generated_answer": 8}, "8", ANSWER),
        (ASKED | {"answer": 7, "prediction": 8}, "8", "7"),
        (ASKED | {"response_model": "m", "generation_llm": "m", "generated": "noon"}, ANSWER, None),
        (ASKED | {"answer_generated": "true", "ai_response": True}, ANSWER, None),
        (ASKED | {"prediction": "0.93"}, ANSWER, None),
        (ASKED | {"llm_output": {"token_usage": {"total": 5}}}, ANSWER, None),
        (ASKED | {"output": OTHER, "final_answer": OTHER, "actual_answer": OTHER}, ANSWER, None),
        (ASKED | {"model": "m", "llm_response_id": "r", "generated_at": "noon"}, ANSWER, None),
        ({"input": QUESTION, "output": ANSWER, "prediction": OTHER}, OTHER, None),
        ({"query": QUESTION, "outputs": {"answer": ANSWER, "prediction": OTHER}}, OTHER, None),
        (ROW | {"prediction": "opening hours"}, ANSWER, None),
        (ROW | {"generated_response": OTHER}, OTHER, None),
    ],
    ids=str,
)
def test_which_answer_is_scored(record, response, reference):
    [trace] = read_rows(record)
    assert (trace.response, trace.reference) == (response, reference)


def test_a_mapped_answer_is_not_overruled():
    [trace] = read_rows(ASKED | {"prediction": OTHER}, fields={"answer_field": "answer"})
    assert (trace.response, trace.reference) == (ANSWER, None)


def test_inspect_names_the_fields_that_are_read(written):
    record = ASKED | {"prediction": OTHER, "context": "fixed", "retrieved_passages": CONTEXTS}
    assert describe_object(listed(written(lines(record))), SourceSettings()).mapping == {
        "user_input": "question",
        "response": "prediction",
        "reference": "answer",
        "retrieved_contexts": "retrieved_passages",
    }


@pytest.mark.parametrize(
    ("fields", "contexts"),
    [
        ({"context": "fixed", "retrieved_passages": CONTEXTS}, CONTEXTS),
        ({"context": None, "retrieved_passages": CONTEXTS}, CONTEXTS),
        ({"contexts": "customer support", "documents": CONTEXTS}, CONTEXTS),
        ({"outputs": {"context": "fixed", "retrieved_passages": CONTEXTS}}, CONTEXTS),
        ({"context": "fixed", "retrieved_passages": []}, []),
        ({"context": "fixed", "retrieved_docs": ["d1", "d2"]}, None),
        ({"context": "車庫は七時に開きます", "source_nodes": CONTEXTS}, ["車庫は七時に開きます"]),
        ({"contexts": ["Paris"], "documents": CONTEXTS}, ["Paris"]),
    ],
    ids=str,
)
def test_passages_win_over_a_label(fields, contexts):
    assert read_rows(ASKED | fields)[0].retrieved_contexts == contexts


@pytest.mark.parametrize(
    ("name", "cell", "reference"),
    [
        ("ground_truths", '{"At seven.","By the gate."}', "At seven.\nBy the gate."),
        ("ground_truths", "{Seven}", "Seven"),
        ("reference", '{"At seven."}', "At seven."),
        ("reference", "{1,2}", "{1,2}"),
        ("reference", "NAT", "NAT"),
    ],
)
def test_a_reference_in_a_trace_or_a_golden_set(name, cell, reference, written):
    record = ASKED | {name: cell}
    golden = GoldenSet.load(str(written(lines(record))))
    assert read_rows(record)[0].reference == reference
    assert golden.apply(read_rows(ASKED)[0]).reference == reference


@pytest.mark.parametrize("name", ["Nat", "Nan", "nat", "NAT"])
def test_a_name_is_not_null(name):
    [trace] = read_rows(ASKED | {"user_id": name, "user": None, "session_id": name})
    assert (trace.user_id, trace.session_id) == (name, name)


@pytest.mark.parametrize(
    "word", ["NaN", "nan", "NaT", "NULL", "null", "Null", "<NA>", "#N/A", "\\N"]
)
def test_a_writers_null_is_missing(word):
    [trace] = read_rows(ASKED | {"user_id": word, "reference": word})
    assert (trace.user_id, trace.reference) == (None, None)


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({"generated_answer": OTHER}, "3cff0f7a8ba29ad0cc415f2d8e4f7c14"),
        ({"id": "t1", "prediction": OTHER}, "db4aebc2a12a61db3d87eab56d92e7e2"),
        ({"prediction": None}, "3cff0f7a8ba29ad0cc415f2d8e4f7c14"),
        ({"context": "fixed", "source_nodes": CONTEXTS}, "638089557d29d278cc87a0f08561da46"),
        ({"contexts": "12|45"}, "fc8947860d20bca507af391644c6d270"),
        ({"contexts": '{"At seven.", "Free."}'}, "b322b884d050893ff0c714c586b2055d"),
        ({"ground_truths": "{Seven}"}, "05ae70e548cf4dd339c345825bb08fa0"),
        ({"user_id": "Nat"}, "3cff0f7a8ba29ad0cc415f2d8e4f7c14"),
        ({"user_id": " Nan", "answer": "NAT"}, "fd535a2d48729cad52018d73807435bf"),
        ({"user_id": "Nat", "user": "Ann"}, "bd18b7c49fe5fcbe11c6f17cb1969f29"),
        ({"id": "Nat"}, "3cff0f7a8ba29ad0cc415f2d8e4f7c14"),
        ({"id": "t1", "reference": "NAT"}, "db4aebc2a12a61db3d87eab56d92e7e2"),
    ],
    ids=str,
)
def test_the_key_that_version_0_1_stored_is_still_known(fields, key):
    """The keys come from that version's own reader."""
    [trace] = read_rows(ASKED | fields)
    assert trace.earlier.content_key == key != trace.content_key
