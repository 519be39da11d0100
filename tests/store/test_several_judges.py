"""Further judgements of stored traces, and which of them the queries give."""

import json
import random
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from ragvigil.analysis.scores import FEEDBACK, Scores, segment_column
from ragvigil.judges.evidence import Claim
from ragvigil.metrics import Scorer
from ragvigil.sources.limits import MAX_NESTING
from ragvigil.store import rescoring, staging
from ragvigil.store.erasing import count_without_text, remove_text
from ragvigil.store.ledger import LostRace
from ragvigil.store.lookups import in_period
from ragvigil.trace import Message
from tests.dashboard.stores import HOUR, NOW, Store, claims, content, judgement, scored
from tests.support.commands import cli, rows


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "out")


@pytest.fixture
def configured(store):
    return Scorer(store.settings).judges["faithfulness"]


def query(store, *columns, method="scan", where=None):
    pieces = getattr(Scores(store.tables, store.settings), method)(["trace_id", *columns], where)
    return sorted(tuple(row.values()) for piece in pieces for row in piece.to_pylist())


def stored(store, since=None, until=None, size=100):
    batches = rescoring.stored_batches(store.tables, since, until, size)
    return [each for batch in batches for each in batch]


def rescore(store, trace, *judgements):
    return rescoring.commit_judgements(store.ledger, [(trace, judgements)], NOW)


@pytest.mark.parametrize("seed", range(3))
def test_the_configured_judge_counts_and_otherwise_the_latest(store, configured, seed):
    chance, judges = random.Random(seed), ["old", "other", configured]
    histories = {f"t{n:02}": chance.sample(judges, chance.randint(1, 3)) for n in range(24)}
    first = [
        scored(
            judges.index(history[0]) / 4, NOW - chance.randrange(99) * HOUR, id, judge=history[0]
        )
        for id, history in histories.items()
    ]
    store.add(first[:12]).add(first[12:])
    for turn in (1, 2):
        judged = [
            (trace, [judgement(judges.index(name) / 4, judge=name)])
            for trace, _ in first
            for name in histories[trace.trace_id][turn : turn + 1]
        ]
        assert rescoring.commit_judgements(store.ledger, judged, NOW) == len(judged)

    counts = {id: configured if configured in h else h[-1] for id, h in histories.items()}
    expected = [
        (id, judges.index(name) / 4, name, 1 + (n >= 12))
        for n, (id, name) in enumerate(counts.items())
    ]
    assert query(store, "faithfulness", "faithfulness_judge", "batch") == expected
    assert query(store, "score", "judge", "batch", method="judgements") == expected
    assert query(store, "faithfulness") == [row[:2] for row in expected]
    assert query(store, where=pc.field("batch") > 2) == []
    in_table = {row["trace_id"]: row["faithfulness_judge"] for row in rows(store.output, "scores")}
    assert in_table == {id: history[0] for id, history in histories.items()}


def test_the_page_and_worst_follow_a_rescoring(store, configured):
    was_bad, was_good = scored(0, trace_id="was bad"), scored(1, trace_id="was good")
    store.add([was_bad, was_good]).publish()
    evidence = claims(Claim(text="Soup is free.", supported=False))
    rescore(store, was_bad[0], judgement(1, judge=configured))
    rescore(store, was_good[0], judgement(0, judge=configured, evidence=evidence))
    store.publish()

    page = content(store)
    assert {(track["judge"], *track["count"]) for track in page["tracks"]} == {(configured, 2)}
    [card] = page["cards"].values()
    [claim] = card["judgements"][0]["claims"]
    assert (card["trace_id"], claim["text"]) == ("was good", "Soup is free.")
    worst = json.loads(cli("worst", "--output", store.output, "--jsonl", "-n", 1).stdout)
    assert (worst["trace_id"], worst["faithfulness"], worst["passed"]) == ("was good", 0, False)
    assert worst["evidence"]["faithfulness"]["claims"][0]["text"] == "Soup is free."


def test_a_metric_that_only_a_rescoring_added_can_be_asked_for(store):
    (one, _), _ = both = [scored(1, trace_id="one"), scored(1, trace_id="two")]
    rescore(store.add(both), one, judgement(0.25, "context_relevance"))

    assert query(store, "context_relevance") == [("one", 0.25), ("two", None)]
    shown = cli("worst", "--output", store.output, "--metric", "context_relevance", "--jsonl")
    assert json.loads(shown.stdout)["context_relevance"] == 0.25


def test_a_stored_trace_is_read_back_as_it_was(store):
    trace, found = scored(
        1,
        history=[Message("user", "Hello"), Message("assistant", "Yes?")],
        ends_conversation=True,
        retrieved_contexts=["One.", "Two."],
        context_ids=["a", None],
        feedback=False,
        dated=True,
        metadata={"tenant": "acme"},
        segments={"metadata.tenant": "acme"},
    )
    [each] = stored(store.add([(trace, found)]))
    assert each.trace == replace(trace, key_as_read=trace.key)


def test_a_pending_trace_is_read_back_however_deep_its_metadata(tmp_path):
    metadata = {"level": MAX_NESTING}
    for _ in range(MAX_NESTING):
        metadata = {"inner": metadata}
    trace, _ = scored(1, metadata=metadata, feedback=1.0, span_sources=("a",))
    state = staging.State(pending=[staging.PendingTrace(trace=trace)], spans=bytes(range(256)))
    name = staging.write(str(tmp_path), 1, staging.Staged({}, state))
    found = staging.read(str(tmp_path), name).state
    assert found == state
    assert found.pending[0].trace.feedback is not True


def test_a_period_is_read_once_in_bounded_batches_without_expired_traces(store):
    hours = iter(range(20))
    for size in (1, 9, 2, 2, 6):
        store.add([scored(1, NOW - (n := next(hours)) * HOUR, f"{n:02}") for _ in range(size)])
    remove_text(store.tables, NOW - 15.5 * HOUR)

    period = NOW - 17 * HOUR, NOW
    batches = list(rescoring.stored_batches(store.tables, *period, 4))

    assert max(map(len, batches)) == 4
    found = sorted(int(each.trace.trace_id) for batch in batches for each in batch)
    assert found == list(range(1, 16))
    assert count_without_text(store.tables, in_period(*period)) == 2


SCORED = judgement(1)
FAILED = judgement(None, status="failed", reason="No reply.")
REFUSAL = judgement(None, status="skipped", reason="It makes no claim.", applies=False)
NO_FIELD = replace(REFUSAL, reason="The trace has no reference.")


@pytest.mark.parametrize(
    ("first", "then", "is_tried", "is_added"),
    [
        pytest.param(SCORED, SCORED, False, False, id="done"),
        pytest.param(REFUSAL, REFUSAL, False, False, id="nothing to judge"),
        pytest.param(SCORED, replace(SCORED, judge="new"), True, True, id="new judge"),
        pytest.param(SCORED, replace(SCORED, variant="new"), True, True, id="new variant"),
        pytest.param(FAILED, SCORED, True, True, id="failed before"),
        pytest.param(FAILED, FAILED, True, False, id="fails again"),
        pytest.param(NO_FIELD, SCORED, True, True, id="gained a reference"),
        pytest.param(NO_FIELD, NO_FIELD, True, False, id="still no reference"),
        pytest.param(SCORED, replace(NO_FIELD, judge="new"), True, False, id="lost a field"),
    ],
)
def test_only_what_is_new_is_added(store, first, then, is_tried, is_added):
    [each] = stored(store.add([(scored(1)[0], [first])]))

    assert each.lacks(then.metric, then.variant, then.judge) == is_tried
    assert rescore(store, each.trace, then) == is_added
    assert rescore(store, each.trace, then) == 0
    assert query(store, "faithfulness_status")[0][1] == (then if is_added else first).status


def test_a_monitor_loses_a_race_to_another_monitor_and_not_to_a_rescoring(store):
    trace, found = scored(1, trace_id="first")
    store.add([(trace, found)])
    rival = Store(store.output)
    rescore(rival, trace, judgement(0, judge="new"))

    store.add([scored(1, trace_id="second")])
    assert query(store, "faithfulness", "batch") == [("first", 0, 1), ("second", 1, 3)]
    with pytest.raises(LostRace):
        rival.add([scored(1, trace_id="second")])


def test_segments_need_no_column_of_their_own(store):
    store.add([scored(1, trace_id="t", segments={"model": "small", "metadata.prompt": "v13"})])
    names = map(segment_column, ["model", "metadata.prompt", "absent", "segments"])
    assert query(store, *names) == [("t", "small", "v13", None, None)]
    assert pa.types.is_map(store.tables.schema("scores").field("segments").type)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        pytest.param([True, False, None], [1, 0, None], id="thumbs"),
        pytest.param([1.0, 0.0, -1.0, 0.3], [1, 0, 0, 0.3], id="thumbs as numbers"),
        pytest.param([1.0, 3.0, 5.0, True], [0, 0.5, 1, 1], id="stars"),
        pytest.param([1.0, 9.0], [0.1, 0.9], id="out of ten"),
    ],
)
def test_feedback_is_scaled_by_all_the_ratings_of_an_output(store, given, expected):
    for number, feedback in enumerate(given):
        store.add([scored(1, trace_id=str(number), feedback=feedback)])
    assert [value for _, value in query(store, FEEDBACK)] == expected
