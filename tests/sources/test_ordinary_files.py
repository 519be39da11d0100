"""Files as other tools and applications write them."""

import bz2
import json
import lzma

import pytest

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import describe_object
from ragvigil.trace import Trace
from tests.sources import exports
from tests.sources.reading import ROW, content, lines, listed, read, read_rows
from tests.support import CASES
from tests.support.commands import cli

SHAPES = CASES / "shapes"
EXPECTED = json.loads((SHAPES / "expected.json").read_text(encoding="utf-8"))
QUESTION, CONTEXTS, ANSWER = ROW.values()
ASKED = {"question": QUESTION, "answer": ANSWER}
ACCENTED = "Le café coûte 2 € \u2013 c\u2019est \u201cbon\u201d."


@pytest.mark.parametrize("name", EXPECTED)
def test_a_shape_reads_as_expected(name):
    proposal = describe_object(listed(SHAPES / name), SourceSettings()).proposal
    assert bool(proposal) == ("a right proposal is enough" in EXPECTED[name]["note"])
    found = [
        {"question": t.user_input, "answer": t.response, "contexts": t.retrieved_contexts}
        | ({"reference": t.reference} if t.reference else {})
        for t in read(SHAPES / name, fields=proposal)
    ]
    assert found == EXPECTED[name]["records"]


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, lambda data: bz2.compress(data, 1)])
def test_further_compressions(pack, written):
    assert list(map(content, read(written(pack(lines(ROW)) * 2)))) == [ROW, ROW]
    assert "cut short" in read(written(pack(lines(ROW))[:-9]))[-1].reason


@pytest.mark.parametrize("plain_rows", [0, 20_000])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8"])
def test_a_table_in_the_encodings_of_windows(encoding, plain_rows, written):
    text = "question,answer\r\n" + "When is it open?,At seven.\r\n" * plain_rows
    text = ("\ufeff" if encoding == "utf-16-be" else "") + f"{text}Combien?,{ACCENTED}\r\n"
    traces = read(written(text.encode(encoding)))
    assert (len(traces), traces[-1].response) == (plain_rows + 1, ACCENTED)


@pytest.mark.parametrize("text", ["São João é ótimo", "12€", "Hyvää päivää"])
def test_a_short_row_of_windows_1252(text, written):
    assert read(written(f"question,answer\nQue?,{text}\n".encode("cp1252")))[0].response == text


OTHER_CODE_PAGES = {
    "Polish": ("cp1250", "Zajezdnia jest otwarta od siódmej, a zamknięta w niedzielę."),
    "Czech": ("cp1250", "Vozovna otevírá ve všední dny v sedm a v neděli je zavřená."),
    "Hungarian": ("cp1250", "A telephely hétfőtől péntekig reggel hét órakor nyit."),
    "Turkish": ("cp1254", "Depo hafta içi saat yedide açılır ve pazar günleri kapalıdır."),  # noqa: RUF001
    "Russian": ("cp1251", "Депо открывается в семь часов по будням."),
    "Japanese": ("shift_jis", "車庫は平日の七時に開きます。ソフトの予定表を見てください。"),
}


@pytest.mark.parametrize(("encoding", "text"), OTHER_CODE_PAGES.values(), ids=OTHER_CODE_PAGES)
def test_another_code_page_is_refused_until_it_is_named(encoding, text, written):
    path = written(f'question,answer\nWhen?,"{text}"\n'.encode(encoding))
    assert "`fields.encoding`" in read(path)[0].reason
    assert read(path, fields={"encoding": encoding})[0].response == text


def test_a_run_says_what_it_took_for_windows_1252(written, monkeypatch):
    """One name among English words does not show its code page."""
    path = written("question,answer\nWhere is it?,The depot is in Łódź.\n".encode("cp1250"))
    assert "is read as Windows-1252" in cli("inspect", path, "--jsonl").stderr

    monkeypatch.setenv("RAGVIGIL_FIELDS__ENCODING", "cp1250")
    named = cli("inspect", path, "--jsonl")
    assert (json.loads(named.stdout)["response"], named.stderr) == ("The depot is in Łódź.", "")

    monkeypatch.setenv("RAGVIGIL_FIELDS__ENCODING", "Polish")
    assert "is no code page" in cli("inspect", path).stderr


def test_json_as_powershell_redirects_it(written):
    row = ROW | {"response": f"{ACCENTED} \N{DOG}"}
    text = json.dumps([row] * 3000, indent=4, ensure_ascii=False)
    assert list(map(content, read(written(text.encode("utf-16"))))) == [row] * 3000


def test_one_damaged_byte_garbles_no_other_row(written):
    good = f"Combien?,{ACCENTED}\n".encode()
    first, _, last = read(written(b"question,answer\n" + good + b"Who?,Caf\xc3\n" + good))
    assert first.response == last.response == ACCENTED


def test_a_table_as_spark_escapes_it(written):
    answers = ["C:\\temp, or so", 'It ends in a "quote"', "Plain.", 'A 5", a 6"\nand \\', '"']
    cells = (text.replace("\\", "\\\\").replace('"', '\\"') for text in answers)
    contexts = '"[\\"a \\\\\\"b\\\\\\"\\"]"'
    table = "question,answer,contexts\n" + "".join(f'Who?,"{c}",{contexts}\n' for c in cells)
    traces = read(written(table.encode()))
    assert [trace.response for trace in traces] == answers
    assert [trace.position for trace in traces] == [2, 3, 4, 5, 7]
    assert all(trace.retrieved_contexts == ['a "b"'] for trace in traces)


def test_backslashes_in_standard_csv_stay(written):
    table = 'question,answer\nWhere?,"In \\\\share\\"\nWhat?,"Type \\""a\\"""\n'
    assert [t.response for t in read(written(table.encode()))] == ["In \\\\share\\", 'Type \\"a\\"']


@pytest.mark.parametrize(
    ("cell", "contexts"),
    [
        (
            '{"It opens, at seven.","A \\"gate\\"",NULL,free}',
            ["It opens, at seven.", 'A "gate"', "free"],
        ),
        ('{"Only one."}', ["Only one."]),
        ('{"It opens at seven.", "Use the gate."}', ["It opens at seven.", "Use the gate."]),
        ("{'It opens\\nat seven.', \"It's free.\"}", ["It opens\nat seven.", "It's free."]),
        ('{"C:\\\\new\nline",\'tis}', ["C:\\new\nline", "'tis"]),
        ("{}", []),
        *((text, [text]) for text in ("{1, 2}", "12,45", "1,200", "1,200,000", "fixed")),
        *((text, [text]) for text in ("9am 5pm", "A4 80gsm", "| 12 | 45 |", "12,45\n13,50")),
        *(([text], [text]) for text in ("Room 4", "Größe", "10км", "Page 3 has the hours")),
        *(([text], [text]) for text in ("请把max_tokens设为100", "4号室", "7시에")),
        *((rows, rows) for rows in (["Room 4", "Room 5"], ["2023|45", "2024|50"])),
        ("{braces} open this passage", ["{braces} open this passage"]),
        (["doc_04", "It opens at seven."], ["doc_04", "It opens at seven."]),
        (["1969"], ["1969"]),
        (["Paris", "well-known", "U.S."], ["Paris", "well-known", "U.S."]),
        (["車庫は7時に開きます"], ["車庫は7時に開きます"]),
        (
            "Open the form in the file called handbook.pdf",
            ["Open the form in the file called handbook.pdf"],
        ),
    ],
)
def test_a_cell_of_passages(cell, contexts):
    [trace] = read_rows(ASKED | {"contexts": cell})
    assert (trace.retrieved_contexts, trace.contexts_lack_text) == (contexts, False)


@pytest.mark.parametrize(
    "cell",
    [
        *("System.Object[]", "[object Object],[object Object]", "doc_04, doc_11", "{d1,d2}"),
        *(["doc-4", "KB-1234"], "['doc_04' 'doc_11']", '["12", "45"]', ["faq_returns"]),
        *(["Staff Handbook.pdf#page=2", "docs/a.md"], ["https://depot.example/hours?a=1"]),
        ["3f2b8c1e-9d4a-4b6f-8e2d-1a7c5e9b0d3f"],
        *("12|45", "12,45,7", "12, 45", "12;45", [12, 45], "[12, 45]", [12], "doc_1 doc_2"),
        *(" ".join(f"doc_{n}" for n in range(12)), ", ".join(f"d{n}" for n in range(12))),
        *(["Document 1", "Document 2"], "Chunk #1, Chunk #2", ["faq.pdf (page 3)"]),
        *(["handbook.pdf, p. 3", "faq.pdf, p. 1"], ["Übersicht_04"], ["Обзор-4", "文档_04"]),
    ],
    ids=str,
)
def test_ids_and_type_names_are_no_passages(cell):
    [trace] = read_rows(ASKED | {"contexts": cell})
    assert (trace.retrieved_contexts, trace.contexts_lack_text) == (None, True)


def test_texts_beside_the_ids_are_the_contexts():
    [trace] = read_rows(ASKED | {"retrieved_docs": ["d1", "d2"], "context": CONTEXTS})
    assert (trace.retrieved_contexts, trace.context_ids) == (CONTEXTS, ["d1", "d2"])


def test_a_retriever_span_that_returns_ids_gives_no_contexts():
    root = exports.Step(1, None, "chain", 0, 9, QUESTION, ANSWER)
    search = exports.Step(2, 1, "retriever", 1, 2, QUESTION, ["doc_04", "doc_11"])
    [trace] = read_rows(exports.otlp(exports.Call([root, search])))
    assert (trace.retrieved_contexts, trace.contexts_lack_text) == (None, True)


@pytest.mark.parametrize(
    ("record", "reference"),
    [
        (ASKED | {"goldAnswers": ["Seven."]}, "Seven."),
        (ASKED | {"truth": "True"}, None),
        (ASKED | {"reference": "Seven.", "truth": "Eight."}, "Seven."),
        ({"inputs.query": QUESTION, "inputs.response": ANSWER}, None),
        ({"inputs": {"question": QUESTION, "answer": "7"}, "outputs": {"answer": ANSWER}}, None),
        ({"questions": [ASKED]}, None),
    ],
    ids=str,
)
def test_a_less_usual_name_counts_only_with_a_value_that_fits(record, reference, written):
    [trace] = read(written(lines(record)))
    assert (trace.user_input, trace.response, trace.reference) == (QUESTION, ANSWER, reference)


def test_an_input_is_not_taken_for_the_answer_beside_an_output():
    [item] = read_rows({"inputs.query": QUESTION, "inputs.answer": "7", "outputs.text": ANSWER})
    assert item.response == ""


def test_langfuse_keeps_no_more_of_flattened_attributes_than_otlp_does():
    metadata = {
        "attributes.http.url": "https://llm.example/v1?token=SECRET",
        "attributes.http.request.header.authorization": "SECRET",
        "attributes.input.value": "SECRET",
        "resourceAttributes.process.command_args": "--key SECRET",
        "resourceAttributes": {"process.command_args": "--key SECRET"},
        "resourceAttributes.service.name": "depot",
        "tenant": "north",
    }
    [trace] = read_rows(
        *(row | {"metadata": metadata} for row in exports.langfuse(exports.rag_call()))
    )
    assert isinstance(trace, Trace)
    assert trace.metadata == {"resourceAttributes.service.name": "depot", "tenant": "north"}
