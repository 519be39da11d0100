"""Traces that are split across files and runs."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import SpanBuffer, read_object, read_records
from ragvigil.sources.spans import buffer as buffer_module
from ragvigil.trace import Ignored
from tests.sources import exports
from tests.sources.exports import START, rag_call
from tests.sources.reading import NOW, ROW, content, lines, listed

SETTINGS = SourceSettings()
CALL = rag_call()
ROOT, RETRIEVER, EMBEDDING, MODEL = 1, 2, 3, 4


class Runs:
    """One run after another, with only the dumped state between them."""

    def __init__(self):
        self.state, self.opened, self.closed, self.waiting = None, 0, 0, 0

    def run(self, spans=(), now=NOW, unread_before=None, settings=SETTINGS):
        buffer = SpanBuffer(self.state, settings)
        self.opened += sum(buffer.add(span, now) for span in spans)
        items = list(buffer.release(now, unread_before))
        self.state, self.waiting = buffer.dump(), len(buffer)
        self.closed += len(items)
        assert self.opened == self.closed + self.waiting
        return items


@pytest.fixture
def runs():
    return Runs()


def spans_of(*numbers, call=CALL, written=NOW):
    return list(read_records([exports.otlp(call.only(*numbers))], SETTINGS, now=written))


@given(st.lists(st.integers(1, 4), min_size=1, max_size=8), st.permutations([1, 2, 3, 4]))
def test_any_order_with_any_repeats_gives_one_whole_trace(repeats, order):
    runs = Runs()
    items = [item for number in [*repeats, *order] for item in runs.run(spans_of(number))]
    assert [content(item) for item in items if not isinstance(item, Ignored)] == [ROW]
    assert runs.waiting == 0


def test_children_wait_for_their_root(runs):
    assert runs.run(spans_of(RETRIEVER, EMBEDDING, MODEL)) == []
    assert list(map(content, runs.run(spans_of(ROOT)))) == [ROW]


def test_a_root_waits_for_its_children(runs):
    assert (runs.run(spans_of(ROOT)), runs.waiting) == ([], 1)
    assert list(map(content, runs.run(spans_of(RETRIEVER, MODEL)))) == [ROW]


def test_a_trace_is_held_while_an_unread_object_could_hold_its_spans(runs):
    assert runs.run(spans_of(ROOT, RETRIEVER, MODEL), unread_before=START) == []
    assert len(runs.run(unread_before=START - timedelta(hours=1))) == 1


def test_a_trace_that_has_just_ended_with_no_model_call_waits_a_moment(runs):
    just_now = START + timedelta(seconds=5)
    assert runs.run(spans_of(ROOT, RETRIEVER, written=just_now), now=just_now) == []
    assert len(runs.run(now=just_now + timedelta(minutes=2))) == 1


def test_the_wait_is_bounded_and_half_a_trace_is_never_scored(runs):
    assert runs.run(spans_of(RETRIEVER, MODEL)) == []
    [rejected] = runs.run(now=NOW + timedelta(hours=2))
    assert "root span never arrived" in rejected.reason


def test_a_whole_step_is_scored_when_its_caller_exports_elsewhere(runs):
    call = rag_call()
    call.steps[-1].parent = 99
    assert runs.run(spans_of(ROOT, RETRIEVER, MODEL, call=call)) == []
    assert list(map(content, runs.run(now=NOW + timedelta(hours=2)))) == [ROW]


@pytest.mark.parametrize("numbers", [(ROOT,), (EMBEDDING,), (ROOT, MODEL)])
def test_what_is_not_rag_in_an_old_export_does_not_linger(numbers, runs):
    [item] = runs.run(spans_of(*numbers, written=NOW - timedelta(days=1)))
    assert isinstance(item, Ignored)


@pytest.mark.parametrize("first", [(ROOT, RETRIEVER, MODEL), (ROOT, MODEL)])
def test_repeated_spans_of_a_released_trace_add_nothing(first, runs):
    assert len(runs.run(spans_of(*first))) == 1
    for later in (NOW, NOW + timedelta(days=30)):
        assert runs.run(spans_of(MODEL, written=later), now=later) == []
    assert runs.opened == 1


def test_new_settings_give_a_trace_a_second_chance(runs):
    runs.run(spans_of(ROOT, RETRIEVER))
    changed = SourceSettings(fields={"answer_field": "reply"})
    assert len(runs.run(spans_of(ROOT, RETRIEVER), settings=changed)) == 1


def from_file(written, name, rows):
    return list(read_object(listed(written(lines(*rows), name)), SETTINGS, now=NOW))


def test_langfuse_traces_wait_for_their_observations(runs, written):
    trace, observations = exports.langfuse_legacy(CALL)
    assert runs.run(from_file(written, "traces/2026-11-30T10-00-00.jsonl", [trace])) == []
    spans = from_file(written, "observations/2026-11-30T10-00-00.jsonl", observations)
    assert list(map(content, runs.run(spans))) == [ROW]


@pytest.mark.parametrize(
    ("export", "names"),
    [
        (exports.langfuse, ["v2/2026-11-30T10-00-00.jsonl", "v2/2026-11-30T11-00-00.jsonl"]),
        (exports.langsmith, ["export_id=1/runs/a", "export_id=2/runs/a"]),
    ],
)
def test_a_trace_that_outlasts_its_export_window_waits_for_the_next(export, names, runs, written):
    call = rag_call(start=START.replace(minute=59, second=59))
    call.steps.append(exports.Step(5, ROOT, "retriever", 1.5, 1.6, "q", ["Late."]))
    assert runs.run(from_file(written, names[0], export(call.only(1, 2, 3, 4)))) == []
    next_day = NOW + timedelta(days=1)
    assert runs.run(now=next_day) == []
    [trace] = runs.run(from_file(written, names[1], export(call.only(5))), now=next_day)
    assert trace.retrieved_contexts == [*ROW["retrieved_contexts"], "Late."]


def test_past_the_cap_on_memory_whole_traces_stop_waiting(runs, monkeypatch):
    monkeypatch.setattr(buffer_module, "MAX_BUFFER_BYTES", 2000)
    calls = [rag_call(number=number) for number in range(1, 21)]
    spans = spans_of(RETRIEVER, call=rag_call(number=99))
    spans += [span for call in calls for span in spans_of(1, 2, 3, 4, call=call)]
    released = runs.run(spans, unread_before=NOW)
    assert released
    assert all(content(trace) == ROW for trace in released)
