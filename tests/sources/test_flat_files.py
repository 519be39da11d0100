"""Flat files, as people save them."""

import gzip
import io
import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import zstandard

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import decode_records, describe_object, reading_version, why_not_data
from ragvigil.trace import Rejected
from tests.sources.reading import ROW, WRITTEN, content, lines, listed, read, read_rows
from tests.support import CASES

CLEAN = CASES / "same-traces" / "clean.jsonl"
ROWS = [json.loads(line) for line in CLEAN.read_text(encoding="utf-8").splitlines()]
FRAME = pd.DataFrame(ROWS)
NINE = datetime(2026, 3, 2, 9, tzinfo=UTC)


def keys(items):
    return [item.content_key for item in items]


def dumped(value, **options):
    return json.dumps(value, **options).encode()


def workbook():
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as writer:
        pd.DataFrame({"Notes": ["Exported on Monday"]}).to_excel(writer, sheet_name="About")
        FRAME.to_excel(writer, sheet_name="Traces", startrow=2, startcol=1)
    return stream.getvalue()


def cloudwatch():
    events = [{"id": "1", "timestamp": 1, "message": json.dumps(row)} for row in ROWS]
    control = {"messageType": "CONTROL_MESSAGE", "logEvents": [{"message": "CWL CONTROL"}]}
    return b"".join(gzip.compress(dumped(part)) for part in (control, {"logEvents": events}))


SAVED = {
    "array": lambda: dumped(ROWS),
    "pretty array": lambda: dumped(ROWS, indent=2),
    "pretty objects": lambda: b"\n".join(dumped(row, indent=1) for row in ROWS),
    "BOM, CRLF and gaps": lambda: b"\xef\xbb\xbf" + lines(*ROWS).replace(b"\n", b"\r\n\r\n"),
    "commas after lines": lambda: lines(*ROWS).replace(b"\n", b",\n"),
    "NaN": lambda: lines(*(row | {"reference": float("nan")} for row in ROWS)),
    "encoded twice": lambda: lines(*map(json.dumps, ROWS)),
    "by column": lambda: dumped(FRAME.to_dict("list")),
    "pandas columns": lambda: FRAME.to_json().encode(),
    "pandas index": lambda: FRAME.to_json(orient="index").encode(),
    "pandas split": lambda: FRAME.to_json(orient="split").encode(),
    "pandas table": lambda: FRAME.to_json(orient="table").encode(),
    "deep in an object": lambda: dumped({"testRunData": {"testCases": ROWS}, "url": None}),
    "under data": lambda: dumped({"info": {"by": "export"}, "data": ROWS}),
    "gzip members": lambda: b"".join(gzip.compress(lines(row)) for row in ROWS),
    "zstd frames": lambda: b"".join(zstandard.compress(lines(row)) for row in ROWS),
    "CloudWatch through Firehose": lambda: gzip.compress(cloudwatch()),
    "tabs": lambda: FRAME.to_csv(sep="\t").encode(),
    "sep line": lambda: b"sep=;\n" + FRAME.to_csv(sep=";", index=False).encode(),
    "header twice": lambda: (FRAME[:1].to_csv() + FRAME[1:].to_csv()).encode(),
    "Parquet": FRAME.to_parquet,
    "gzipped Parquet": lambda: gzip.compress(FRAME.to_parquet()),
    "workbook": workbook,
}


@pytest.mark.parametrize("path", sorted(CLEAN.parent.iterdir()), ids=lambda path: path.name)
def test_the_same_traces_read_the_same(path):
    traces = read(path)
    assert list(map(content, traces)) == ROWS
    assert keys(traces) == keys(read(CLEAN))


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_keys(way, written):
    assert keys(read(written(SAVED[way]()))) == keys(read(CLEAN))


@pytest.mark.parametrize(
    "broken",
    [
        b'{"user_input": "cut',
        b"not JSON",
        b"[INFO] started",
        b"7",
        b'{"answer": "\xe9"}',
        b'{"a":' * 5000,
    ],
    ids=lambda line: repr(line[:20]),
)
@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_bad_line_is_rejected_and_the_rest_go_on(broken, at, written):
    parts = [dumped(row) for row in ROWS]
    parts.insert(at, broken)
    items = read(written(b"\n".join(parts), "traces.jsonl"))
    rejected = items.pop(at)
    assert isinstance(rejected, Rejected)
    assert rejected.position == at + 1
    assert rejected.raw
    assert list(map(content, items)) == ROWS


def test_a_broken_record_with_no_delimiter_spares_its_neighbours(written):
    tricky = ROW | {"response": 'Braces }{"user_input": stay text.'}
    first, cut, last = read(written(dumped(tricky) + dumped(ROW)[:60] + dumped(ROW)))
    assert (content(first), type(cut), content(last)) == (tricky, Rejected, ROW)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b"When?,[],At seven, or so.", "more cells"),
        (b'When?,[],"At "seven', "quoted cell"),
        (b"When?,[],Caf\x81", "UTF-8"),
        (b"When?,['The depot' 'Park,At seven.", "cut short"),
        (b"When?,['The depot' ... 'Parking'],At seven.", "cut short"),
    ],
)
def test_a_bad_row_of_a_table_says_how_to_fix_it(row, reason, written):
    bad, good = read(written(b"question,contexts,answer\n" + row + b"\nWho?,[],Ann."))
    assert reason in bad.reason
    assert (bad.position, good.response, good.retrieved_contexts) == (2, "Ann.", [])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (gzip.compress(lines(ROW))[:-30], "gzip"),
        (zstandard.compress(lines(ROW))[:-9], "zstd"),
        (FRAME.to_parquet()[:-20], "Parquet"),
        (b"PK\x03\x04 and no more", "zip"),
        (bytes(range(256)), "format is not known"),
        (b"question,answer,answer\nWho?,Ann.,Bo.", "Two columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_object_is_rejected_whole(data, reason, written):
    rejected = read(written(data))[-1]
    assert rejected.position is None
    assert reason in rejected.reason


@pytest.mark.parametrize(
    ("cell", "contexts"),
    [
        ("array(['a', 'b'], dtype=object)", ["a", "b"]),
        ("[np.str_('a'), np.str_(\"b's\")]", ["a", "b's"]),
        ("('a', 'b')", ["a", "b"]),
        ("[{'text': 'a', 'score': 0.5}, None]", ["a"]),
        ("[(Document(id='1', page_content='a'), 0.25)]", ["a"]),
        ("[Document(id=4f, content: 'a', meta: {'x': 1}, score: 0.5)]", ["a"]),
        ("[Document(metadata={'on': datetime.date(2026, 3, 2)}, page_content='a')]", ["a"]),
        (["page_content='a' metadata={'page': 1}"], ["a"]),
        ([{"node": {"text": "a"}, "score": 1}], ["a"]),
        ([{"source": "handbook.pdf", "content": {"text": "a"}}], ["a"]),
        ([["a", "b"]], ["a", "b"]),
        (['{"opens": 7}'], ['{"opens": 7}']),
        ('{"opens": 7}', ['{"opens": 7}']),
        ("[1] The depot opens at seven.", ["[1] The depot opens at seven."]),
        ("['Hours'] The depot opens at seven.", ["['Hours'] The depot opens at seven."]),
        ("| day | hours |", ["| day | hours |"]),
        (["", " ", None], []),
        ("[]", []),
        ("nan", None),
        (float("nan"), None),
    ],
)
def test_a_cell_of_contexts(cell, contexts):
    [trace] = read_rows(ROW | {"retrieved_contexts": cell})
    assert trace.retrieved_contexts == contexts


def test_a_cell_is_never_evaluated(tmp_path):
    marker = tmp_path / "marker"
    read_rows(ROW | {"retrieved_contexts": f"[open({str(marker)!r}, 'w')]"})
    assert not marker.exists()


def test_contexts_with_no_text_are_not_an_empty_retrieval():
    [rejected] = read_rows(ROW | {"retrieved_contexts": [{"id": 4, "score": 0.5}]})
    assert "contexts_field" in rejected.reason


def test_deepeval_splits_only_its_own_column():
    [trace] = read_rows(
        {"input": "Who?", "actualOutput": "Ann.", "retrievalContext": "a|b", "context": "c"}
    )
    assert trace.retrieved_contexts == ["a", "b"]
    [trace] = read_rows({"input": "Who?", "actual_output": "Ann.", "context": ["c"]})
    assert trace.retrieved_contexts is None


@pytest.mark.parametrize(
    "spelling",
    [
        *("2026-03-02T09:00:00Z", "2026-03-02 09:00:00.000000", "2026-03-02T10:00:00+01:00"),
        *("2026-03-02 09:00:00 UTC", "2026/03/02 09:00", "Mon, 02 Mar 2026 09:00:00 GMT"),
        *("March 2, 2026 9:00 AM", "02.03.2026 09:00", "2026-03-02 04:00:00 EST"),
        *("Mon Mar 02 2026 11:00:00 GMT+0200 (Eastern European Time)", "20260302T090000Z"),
        *(1772442000, "1772442000000", 1772442000.0e6, 1772442000 * 10**9, 46083.375),
        *(pd.Timestamp("2026-03-02 09:00"), np.datetime64("2026-03-02T09:00:00.000000000")),
    ],
    ids=str,
)
def test_times_become_utc(spelling):
    [trace] = read_rows(ROW | {"timestamp": spelling})
    assert (trace.timestamp, trace.dated) == (NINE, True)


def test_an_ambiguous_date_is_not_guessed():
    row = ROW | {"Date": "02/03/2026", "Time": "09:00"}
    assert "date_order" in read_rows(row)[0].reason
    assert read_rows(row, fields={"date_order": "day-first"})[0].timestamp == NINE
    assert read_rows(row, fields={"date_order": "month-first"})[0].timestamp.month == 2


@pytest.mark.parametrize("fields", [{}, {"timestamp": "2031-01-01"}, {"time": 1.25}, {"ts": 0}])
def test_a_trace_with_no_usable_time_takes_its_objects(fields, written):
    [trace] = read(written(lines(ROW | fields)))
    assert (trace.timestamp, trace.dated) == (WRITTEN, False)


def test_identical_rows_get_ids_that_appending_does_not_change(written):
    before = keys(read(written(lines(ROW, ROW))))
    after = keys(read(written(lines(ROW, ROW, ROW))))
    assert after[:2] == before
    assert len(set(after)) == 3


def test_rows_of_a_dataframe():
    frame = pd.DataFrame([ROW | {"id": 7, "ground_truths": np.array(["Seven."])}, ROW])
    frame["retrieved_contexts"] = frame["retrieved_contexts"].map(np.array)
    first, second = read_rows(*frame.to_dict("records"))
    assert (content(first), first.trace_id, first.reference) == (ROW, "7", "Seven.")
    assert (second.reference, second.position) == (None, 2)


def test_half_an_emoji_becomes_valid_text(written):
    [trace] = read(written(lines(ROW | {"response": "Seven \ud83d"})))
    assert trace.response == "Seven \ufffd"


NESTED = {
    "request": {"messages": [{"role": "user", "content": ROW["user_input"]}]},
    "reply": {"text": ROW["response"], "id": "reply 1"},
    "retrieval": {"hits": [{"text": text, "url": "u"} for text in ROW["retrieved_contexts"]]},
}
MAPPING = {
    "question_field": "request.messages[-1].content",
    "answer_field": "reply.text",
    "contexts_field": "retrieval.hits[].text",
}


def test_records_that_fit_no_format_get_a_mapping_that_works():
    [rejected] = read_rows(NESTED)
    assert all(f"{setting} = '{path}'" in rejected.reason for setting, path in MAPPING.items())
    assert "depot" not in rejected.reason
    assert [content(trace) for trace in read_rows(NESTED, ROW, fields=MAPPING)] == [ROW, ROW]


def test_a_mapping_reaches_into_cells_of_json(written):
    table = pd.DataFrame([{key: json.dumps(value) for key, value in NESTED.items()}]).to_csv()
    assert [content(trace) for trace in read(written(table.encode()), fields=MAPPING)] == [ROW]


def test_a_table_with_no_header_is_not_quoted_in_the_reason(written):
    items = read(written(FRAME.to_csv(header=False, index=False).encode()))
    assert items
    assert not any("depot" in item.reason or "Sunday" in item.reason for item in items)


def test_segments_come_from_fields_metadata_and_columns():
    row = ROW | {"model_name": "small", "metadata": '{"tenant": 4}', "Region": "north"}
    [trace] = read_rows(
        row | {"app": {"tags": ["b", "a"]}},
        segments=["model", "metadata.tenant", "region", "app.tags", "absent"],
    )
    assert trace.segments == {
        "model": "small",
        "metadata.tenant": "4",
        "region": "north",
        "app.tags": "a, b",
    }


def test_a_description_says_which_field_became_which(written):
    path = written(gzip.compress(b"Question;Answer;Mood\nWho?;Ann.;calm"))
    found = describe_object(listed(path), SourceSettings())
    assert (found.container, found.dialect) == ("CSV, gzip", "flat")
    assert found.mapping == {"user_input": "Question", "response": "Answer"}
    assert found.fields == ["Question", "Answer", "Mood"]


@pytest.mark.parametrize("data", [lines(*ROWS), FRAME.to_parquet()], ids=["lines", "Parquet"])
def test_records_are_decoded_unchanged_from_a_pipe(data):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    assert list(decode_records(Pipe(data), "-")) == ROWS


@pytest.mark.parametrize(
    "name",
    [
        *("_SUCCESS", ".DS_Store", "a/.part-1.crc", "README.md", "~$traces.xlsx", "a.jsonl.tmp"),
        *("_delta_log/0.json", "p/manifests/2026-03-02T09-00-00.json", "manifest.json"),
        *("p/scores/2026-03-02T09-00-00.parquet", "DEPRECATION_NOTICE.txt"),
        *("langfuse-validation-test-1.txt", "year=2026/hour=09/minute=00/logs_123.json"),
    ],
)
def test_markers_are_not_data(name):
    assert why_not_data(name)


@pytest.mark.parametrize(
    "name",
    ["stream-1-2026-03-02", "logs_20260302.json", "scores/a.csv", "_export.jsonl", "a/traces.txt"],
)
def test_other_files_are_data(name):
    assert why_not_data(name) is None


def test_the_reading_version_follows_what_decides_rejection():
    versions = [
        reading_version(SourceSettings(**settings))
        for settings in ({}, {"segments": ["model"]}, {"fields": MAPPING}, {"expectations": [{}]})
    ]
    assert versions[0] == versions[1]
    assert len(set(versions)) == 3


@pytest.mark.parametrize("cell", [1200.5, "1200.5", "1,200.5", "1200,5", "1 200,5 ms"])
def test_numbers_as_spreadsheets_show_them(cell):
    assert read_rows(ROW | {"latency_ms": cell})[0].latency_ms == 1200.5
