"""Limits, damaged bytes, and faults of storage."""

import gzip
import io
import json
import pickle
import random

import openpyxl
import orjson
import pandas as pd
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import decode_records, objects, read_object
from ragvigil.sources.containers import json_text
from ragvigil.sources.limits import MAX_NESTING, MIB
from ragvigil.store.files import SourceObject, locate
from ragvigil.trace import Trace
from tests.sources import exports
from tests.sources.reading import NOW, ROW, WRITTEN, content, lines, listed, read, read_rows

CALL = exports.rag_call()
MESSAGES = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "Ann."}]
RECORDS = [
    [ROW | {"id": 1, "timestamp": "2 March 2026", "metadata": {"a": 1}, "history": MESSAGES}],
    [{"messages": MESSAGES, "reference": ["Ann."]}],
    [exports.otlp(CALL)],
    [exports.otlp(CALL, convention=exports.genai)],
    exports.phoenix(CALL),
    exports.langfuse(CALL),
    exports.langsmith(CALL),
    [exports.mlflow_2(CALL)],
]
ODD_VALUES = [
    *(
        None,
        True,
        -1,
        1e308,
        2**70,
        float("nan"),
        "",
        "\ud83d",
        "[",
        '"[{}]"',
        "{'a': <b>}",
        "9" * 30,
    ),
    *([], {}, [[]], [None, 1], {"role": 1}, {"text": {"a": []}}, [["user", {}]], MESSAGES),
]


def assert_usable(items):
    pickle.dumps(items)
    for item in items:
        if isinstance(item, Trace):
            texts = [
                item.trace_id,
                item.user_input,
                item.response,
                *(item.retrieved_contexts or ()),
            ]
            assert all(type(text) is str for text in texts)
            assert orjson.dumps([item, item.key])


def with_odd_values(value, chance):
    if chance.random() < 0.03:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: with_odd_values(item, chance) for key, item in value.items()}
    return [with_odd_values(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("records", RECORDS, ids=range(len(RECORDS)))
def test_odd_values_anywhere_never_raise(records, written):
    chance = random.Random(0)
    for _ in range(150):
        changed = [with_odd_values(record, chance) for record in records]
        assert_usable(read(written(lines(*changed)), segments=["metadata.a"]))


def workbook(cell):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["question", "answer"])
    book.active[cell] = "Who?"
    book.save(stream)
    return stream.getvalue()


FILES = {
    "lines": lambda: lines(ROW, ROW, exports.otlp(CALL)),
    "array": lambda: json.dumps([ROW] * 3, indent=1).encode(),
    "CSV": lambda: pd.DataFrame([ROW] * 3).to_csv().encode(),
    "Parquet": lambda: pd.DataFrame([ROW] * 3).to_parquet(),
    "workbook": lambda: workbook("A2"),
    "protobuf": lambda: exports.otlp_protobuf(CALL),
    "zstd": lambda: zstandard.compress(lines(ROW, ROW)),
}


@pytest.mark.parametrize("kind", FILES)
def test_damaged_bytes_never_raise(kind, written):
    chance, data = random.Random(0), FILES[kind]()
    for _ in range(150):
        at, length = chance.randrange(len(data)), chance.choice([0, 1, 1, 8, len(data)])
        noise = chance.randbytes(length if length < len(data) else 0)
        assert_usable(read(written(data[:at] + noise + data[at + max(length, 1) :])))


@given(st.lists(st.text(min_size=1).map(lambda text: f"a passage that says {text}"), max_size=4))
def test_printed_lists_read_back_exactly(texts):
    numpy_form = "[" + "\n ".join(map(repr, texts)) + "]"
    for cell in (repr(texts), json.dumps(texts), numpy_form):
        assert read_rows(ROW | {"retrieved_contexts": cell})[0].retrieved_contexts == texts


@given(st.text("[]{}()<>'\",:= \\aD.1", max_size=30))
def test_any_cell_gives_a_trace_or_a_reason(cell):
    row = dict.fromkeys([*ROW, "reference", "metadata", "messages", "time"], cell)
    assert_usable(read_rows(row))


def test_nesting_has_a_limit(written):
    def nested(depth):
        return lines(ROW)[:-2] + b', "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}\n"

    within, past, far_past = read(
        written(b"".join(map(nested, [MAX_NESTING, MAX_NESTING + 1, 10**5])))
    )
    assert_usable([within])
    assert content(within) == ROW
    assert "nested" in past.reason
    assert "nested" in far_past.reason


@pytest.fixture
def small_records(monkeypatch):
    monkeypatch.setattr(json_text, "MAX_RECORD_BYTES", 2 * MIB)
    monkeypatch.setattr(json_text, "_LONGEST_QUICK_LINE", MIB)


@pytest.mark.parametrize("between", [b"\n", b""])
def test_a_record_past_the_limit_is_passed_over(between, written, small_records):
    rows = [ROW, ROW | {"response": "x" * 5 * MIB}, ROW]
    first, large, last = read(written(between.join(json.dumps(row).encode() for row in rows)))
    assert content(first) == content(last) == ROW
    assert "larger than" in large.reason


@pytest.mark.parametrize("wrap", [list, lambda rows: {"mean": 1, "results": rows, "end": {"a": 1}}])
def test_a_file_of_one_value_may_be_larger_than_a_record(wrap, written, small_records):
    row = ROW | {"response": "x" * 50_000}
    traces = read(written(lines(wrap([row] * 100), ROW)))
    assert list(map(content, traces)) == [row] * 100 + [ROW]


def test_a_bomb_is_refused(written):
    bomb = zstandard.compress(lines(ROW | {"response": "x" * 8 * MIB})) * 1000
    for count, item in enumerate(read_object(listed(written(bomb)), SourceSettings(), now=NOW)):  # noqa: B007
        pass
    assert count < 20
    assert "unpacks to more than" in item.reason


def test_a_sheet_with_a_far_corner_is_refused(written):
    assert "too large" in read(written(workbook("XFD1048576")))[0].reason


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress, None])
def test_a_fault_of_storage_is_never_taken_for_bad_content(pack):
    chance = random.Random(0)
    rows = [ROW | {"response": chance.randbytes(2000).hex()} for _ in range(400)]

    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell() > 300_000:
                raise ConnectionResetError
            return super().read(size)

    data = pack(lines(*rows)) if pack else pd.DataFrame(rows).to_parquet()
    seen = []
    with pytest.raises(ConnectionResetError):
        seen.extend(decode_records(Failing(data), "traces"))
    assert all(isinstance(record, dict) for record in seen)


def test_a_file_that_is_cut_back_in_mid_read_is_a_fault_of_storage(written):
    path = written(lines(ROW) * 5000)
    items = read_object(listed(path), SourceSettings(), now=NOW)
    next(items)
    path.write_bytes(b"")
    with pytest.raises(FileNotFoundError):
        list(items)


def in_bucket(s3, data):
    fs, path = locate(f"{s3}/traces")
    fs.pipe_file(path, data)
    return SourceObject(uri=f"{s3}/traces", size=len(data), modified=WRITTEN, version="1")


def test_a_small_object_costs_one_request(s3, monkeypatch):
    obj, calls = in_bucket(s3, lines(ROW)), []
    fs = locate(s3)[0]
    call = fs._call_s3
    monkeypatch.setattr(fs, "_call_s3", lambda name, **kw: calls.append(name) or call(name, **kw))
    assert list(map(content, read_object(obj, SourceSettings(), now=NOW))) == [ROW]
    assert calls == ["get_object"]


def test_an_object_that_is_replaced_in_mid_read_is_a_fault_of_storage(s3, monkeypatch):
    monkeypatch.setattr(objects, "_ONE_REQUEST_BYTES", 1000)
    items = read_object(in_bucket(s3, lines(ROW) * 5000), SourceSettings(), now=NOW)
    next(items)
    in_bucket(s3, b" " + lines(ROW) * 5000)
    with pytest.raises(OSError, match="no longer exists"):
        list(items)
