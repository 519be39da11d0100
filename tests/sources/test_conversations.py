"""Records that hold a list of messages."""

import pandas as pd
import pytest

from ragvigil.trace import Message
from tests.sources.reading import read, read_rows

SAID = ["When does it open?", "Opens at seven.", "At seven.", "And on Sundays?", "It is closed."]
CALL = {"name": "search", "args": {}}


def roles(*names, key="role"):
    return [{key: name, "content": text} for name, text in zip(names, SAID, strict=True)]


OPENAI = [
    {"role": "system", "content": "Be brief."},
    *roles("user", "tool", "assistant", "user", "assistant"),
]
RAGAS = roles("human", "tool", "ai", "human", "ai", key="type")
RAGAS.insert(1, {"type": "ai", "content": "", "tool_calls": [CALL]})
ANTHROPIC = [
    {"role": role, "content": [{"type": kind, field: text}]}
    for (role, kind, field), text in zip(
        [
            ("user", "text", "text"),
            ("user", "tool_result", "content"),
            ("assistant", "text", "text"),
            ("user", "text", "text"),
            ("assistant", "text", "text"),
        ],
        SAID,
        strict=True,
    )
]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": OPENAI},
        {"user_input": RAGAS, "reference": "Told."},
        {"conversation": ANTHROPIC},
    ],
    ids=["OpenAI", "Ragas", "Anthropic"],
)
def test_each_answered_turn_is_a_trace(record, written):
    first, second = read_rows(record)
    assert (first.user_input, first.retrieved_contexts, first.response) == (
        SAID[0],
        [SAID[1]],
        SAID[2],
    )
    assert (second.user_input, second.retrieved_contexts, second.response) == (
        SAID[3],
        None,
        SAID[4],
    )
    assert (first.history, first.ends_conversation) == ([], False)
    assert second.history == list(map(Message, ["user", "tool", "assistant"], SAID))
    assert (second.ends_conversation, second.reference) == (True, None)
    assert first.session_id == second.session_id is not None
    from_csv = read(written(pd.DataFrame([record]).to_csv().encode()))
    assert [trace.content_key for trace in from_csv] == [first.content_key, second.content_key]


def test_the_records_own_contexts_belong_to_its_last_turn():
    turns = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "Ann."}]
    own = [turns[0], turns[1] | {"retrieval_context": ["Ann is in."]}]
    traces = read_rows({"id": "c", "turns": turns + own + turns, "contexts": ["Last."]})
    assert [trace.retrieved_contexts for trace in traces] == [None, ["Ann is in."], ["Last."]]
    assert [trace.trace_id for trace in traces] == ["c#1", "c#2", "c#3"]


def test_a_conversation_that_grows_keeps_its_earlier_keys():
    [before] = read_rows({"id": "c", "messages": OPENAI[:5]})
    assert read_rows({"id": "c", "messages": OPENAI})[0].key == before.key


def test_messages_beside_an_answer_are_one_trace_with_history():
    [trace] = read_rows({"messages": OPENAI[:5], "response": SAID[4]})
    assert (trace.user_input, len(trace.history), trace.ends_conversation) == (SAID[3], 3, False)


def test_a_conversation_with_no_answer_is_left_for_validation():
    [trace] = read_rows({"messages": OPENAI[:2]})
    assert (trace.user_input, trace.response) == (SAID[0], "")


def test_only_the_last_turn_keeps_all_of_a_long_history():
    traces = read_rows({"messages": OPENAI[-2:] * 50})
    assert [len(trace.history) for trace in traces[-2:]] == [20, 98]
