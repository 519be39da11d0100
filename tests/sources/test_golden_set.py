import pytest

from ragvigil.errors import UsageError
from ragvigil.sources import GoldenSet
from tests.support import make_trace


@pytest.mark.parametrize(
    "header", [b"Question,Reference", b"input,expected_output", b"question,answer"]
)
def test_a_matching_question_gains_the_reference_and_keeps_its_key(header, written):
    golden = GoldenSet.load(str(written(header + b"\n when  does the DEPOT open? ,Seven.")))
    trace = golden.apply(make_trace())
    assert (trace.reference, trace.reference_source) == ("Seven.", "golden")
    assert trace.key == make_trace().key
    assert golden.apply(make_trace(reference="Own.")).reference == "Own."
    assert golden.apply(make_trace(user_input="When does it close?")).reference is None


def test_an_answer_beside_a_reference_column_is_never_the_reference(written):
    path = written(b"question,answer,reference\nWho?,Bo.,Ann.\nWhen does the depot open?,Never.,")
    assert GoldenSet.load(str(path)).apply(make_trace()).reference is None


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"frage,antwort\nWer?,Ann.", "fields seen: frage, antwort"),
        (b"question,reference\nWho?,Ann.\nwho?,Bo.", "another reference"),
        (b'{"question": "Who?", "reference": "Ann."}\n{"question"', "line 2"),
        (None, "not a file"),
    ],
)
def test_a_wrong_golden_set_is_refused(data, message, written, tmp_path):
    with pytest.raises(UsageError, match=message):
        GoldenSet.load(str(written(data) if data else tmp_path / "absent"))
