"""A proposed mapping reads the right data, or there is none."""

import pytest

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import describe_object
from tests.sources.reading import lines, listed, read

Q, A = "When does the depot open?", "The depot opens at seven on weekdays, by the north gate."
TRUTH = "It opens at seven, Monday to Friday."
TEXTS = ["The depot opens at seven on weekdays.", "Use the north gate, beside the river."]
HITS = [{"title": "Guide to the site", "body_text": text, "score": 1} for text in TEXTS]
PROMPT = f"Use only these passages.\n{' '.join(TEXTS)}\nQuestion: {Q}"
CHAT = [{"role": "system", "content": "Be brief, please."}, {"role": "user", "content": Q}]

READABLE = {
    "the reference beside the answer": (
        {"q": Q, "expected_reply": TRUTH, "reply": A, "found": TEXTS},
        (TEXTS, TRUTH),
    ),
    "what else is expected": (
        {"ask": Q, "reply": A, "reply_label": "A snippet", "expected_section": "Opening hours"},
        (None, None),
    ),
    "a setting named like contexts": (
        {"ask": Q, "reply": A, "chunking": "fixed", "retrieval_mode": "hybrid search, top five"},
        (None, None),
    ),
    "a filled-in prompt": ({"utterance": Q, "prompt": PROMPT, "completion": A}, (None, None)),
    "a snippet of the answer, beside the model's name": (
        {"ask": Q, "answer_snippet_1": A, "output": {"model_used": "acme-large-v2"}},
        (None, None),
    ),
    "titles beside texts": ({"ask": Q, "reply": A, "search": {"hits": HITS}}, (TEXTS, None)),
    "what a reranker kept": (
        {"ask": Q, "reply": A, "retrieved": [*TEXTS, "Parking is free."], "reranked": TEXTS},
        (TEXTS, None),
    ),
    "a usual question and answer, with unusual contexts": (
        {"question": Q, "answer": A, "sources": HITS},
        (TEXTS, None),
    ),
    "sources that are only names": (
        {"ask": Q, "reply": A, "sources": ["Depot guide 1.1", "depot_hours.pdf"]},
        (None, None),
    ),
    "sources that are only headings": (
        {"ask": Q, "reply": A, "sources": [{"part": "1. When the depot opens on weekdays"}]},
        (None, None),
    ),
    "a judge's reason": (
        {"ask": Q, "reply": A, "grade": {"result": "pass", "reason": f"It says: {A}"}},
        (None, None),
    ),
    "an API call": (
        {
            "req": {"messages": CHAT},
            "res": {"choices": [{"message": {"role": "assistant", "content": A}}]},
            "chunks": TEXTS,
        },
        (TEXTS, None),
    ),
    "no spaces between words": (
        {
            "ask": "車庫は何時に開きますか\uff1f",
            "reply": "七時に開きます。",
            "hits": ["車庫は平日の七時に開きます。"],
        },
        (["車庫は平日の七時に開きます。"], None),
    ),
}
DOUBTFUL = {
    "two answers": {"ask": Q, "reply_a": A, "reply_b": TRUTH},
    "only a reference": {"ask": Q, "gold_reply": TRUTH, "notes": "Asked on the phone, twice."},
    "a prompt whose parts are not recorded": {"prompt": PROMPT * 5, "completion": A},
    "a log of something else": {"level": "info", "message": "Started the server", "result": "ok"},
}


def described(path):
    return describe_object(listed(path), SourceSettings())


@pytest.mark.parametrize("name", READABLE)
def test_the_proposal_reads_the_right_values(name, written):
    record, (contexts, reference) = READABLE[name]
    path = written(lines(record))
    found = described(path)
    [trace] = read(path, fields=found.proposal)
    assert trace.response == record.get("reply", A) == found.first_trace.answer
    assert trace.user_input == record.get("ask", Q)
    assert (trace.retrieved_contexts, trace.reference) == (contexts, reference)


@pytest.mark.parametrize("name", DOUBTFUL)
def test_nothing_is_proposed_in_doubt(name, written):
    path = written(lines(DOUBTFUL[name]))
    assert described(path).proposal == {}
    assert "Try," not in read(path)[0].reason


def test_a_row_for_each_passage_is_not_read_as_its_first(written):
    table = f'query,passage,answer\n{Q},{TEXTS[0]},"{A}"\n{Q},"{TEXTS[1]}",\n'
    assert described(written(table.encode())).proposal == {}


def test_documents_without_the_mapped_text_are_no_empty_retrieval(written):
    sources = [[{"url": "https://depot.example/hours"}], HITS, []]
    path = written(lines(*({"question": Q, "answer": A, "sources": each} for each in sources)))
    found = described(path)
    assert found.first_trace.contexts == TEXTS
    traces = read(path, fields=found.proposal)
    assert [trace.retrieved_contexts for trace in traces] == [None, TEXTS, []]
    assert [trace.contexts_lack_text for trace in traces] == [True, False, False]


@pytest.mark.parametrize("count", [1, 30])
def test_a_list_of_rows_is_read_whole(count, written):
    rows = [{"ask": f"{n}. {Q}", "reply": f"{n}. {A}", "hits": HITS} for n in range(count)]
    path = written(lines({"run": "Monday", "report": {"rows": rows}}))
    traces = read(path, fields=described(path).proposal)
    assert [(t.response, t.retrieved_contexts) for t in traces] == [
        (r["reply"], TEXTS) for r in rows
    ]
