import random
import shutil
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from ragvigil.analysis.scores import Scores
from ragvigil.dashboard.cache import up_to_date
from ragvigil.judges.evidence import Claim
from ragvigil.store.erasing import remove_text
from ragvigil.store.rows import judgement_rows, score_row
from tests.dashboard.stores import (
    HOUR,
    NOW,
    Store,
    alert,
    claims,
    content,
    example_cards,
    run,
    scored,
)

DAY = timedelta(days=1)


def counts(store, segment=""):
    tracks = [track for track in content(store)["tracks"] if track["segment"] == segment]
    return {track["value"] or track["judge"]: sum(track["count"]) for track in tracks}


def buckets(store):
    return {
        (track["judge"], track["value"], hour): (count, round(total, 3))
        for track in content(store)["tracks"]
        for hour, count, total in zip(track["hour"], track["count"], track["total"], strict=True)
    }


def example_ids(store):
    return [card["trace_id"] for card in example_cards(store)]


def test_an_empty_output_gets_a_page(store):
    assert store.publish() == f"{store.output}/dashboard.html"
    assert content(store)["tracks"] == []


def test_a_bucket_works_as_a_folder_does(s3):
    store = Store(f"{s3}/quality").add([scored(0.2)])
    assert store.publish() == f"{s3}/quality/dashboard.html"
    store.add([scored(0.4)]).publish()
    assert counts(store) == {"local-1": 2}


@pytest.mark.parametrize("seed", range(3))
def test_run_by_run_equals_all_at_once_with_late_data(store, seed):
    chance = random.Random(seed)
    expected = Counter()
    for step in range(6):
        judged = [
            scored(
                round(chance.random(), 3),
                NOW + step * 20 * DAY - chance.expovariate(1 / 10) * DAY,
                judge=chance.choice(["local-1", "local-2"]),
                model=chance.choice(["small", "large", None]),
            )
            for _ in range(60)
        ]
        expected.update(found[0].judge for _, found in judged)
        now = NOW + step * 20 * DAY
        store.add(judged, now, runs=[run(now, scored=60)]).publish(now)
    stepwise = buckets(store), example_ids(store), content(store)["work"]

    shutil.rmtree(f"{store.output}/_dashboard")
    Path(store.output, "dashboard.html").unlink()
    store.publish(now)

    assert counts(store) == expected
    assert (buckets(store), example_ids(store), content(store)["work"]) == stepwise


def test_a_later_run_opens_no_old_file(store):
    store.add([scored(0.1, user_input="Old?")]).publish()
    for name in ("scores", "judgements"):
        for path in Path(store.output, name).glob("*.parquet"):
            path.write_bytes(b"unreadable")

    store.add([scored(0.2, user_input="New?")]).publish()

    questions = [card["question"] for card in example_cards(store)]
    assert questions == ["Old?", "New?"]


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda data: data, id="put back by a slower run"),
        pytest.param(lambda data: data[: len(data) // 2], id="cut short"),
        pytest.param(lambda data: data[:400] + b"xxxx" + data[404:], id="damaged"),
    ],
)
def test_an_old_or_damaged_rollup_loses_and_doubles_nothing(store, spoil):
    rollup = Path(store.output, "_dashboard/rollup.zip")
    store.add([scored(0.1)]).publish()
    earlier = rollup.read_bytes()
    store.add([scored(0.2)]).publish()
    rollup.write_bytes(spoil(earlier))
    store.add([scored(0.3)]).publish()
    assert counts(store) == {"local-1": 3}


def test_a_segment_that_is_added_later_shows_the_past(tmp_path):
    Store(tmp_path, segments=[]).add([scored(0.1, model="small")]).publish()
    store = Store(tmp_path, segments=["model", "metadata.never_recorded"])
    store.publish()
    assert counts(store, "model") == {"small": 1}


def test_a_year_takes_few_buckets(store):
    store.add([scored(1, NOW - hour * HOUR) for hour in range(8760)]).publish()
    assert counts(store) == {"local-1": 8760}
    assert len(buckets(store)) < 250


def test_the_50_busiest_values_are_followed_and_the_others_pooled(store):
    models = [f"busy-{n}" for n in range(50)] * 3 + [f"rare-{n}" for n in range(200)] + [None]
    store.add([scored(1, trace_id=str(n), model=m) for n, m in enumerate(models)]).publish()
    assert counts(store, "model") == {f"busy-{n}": 3 for n in range(50)} | {"(other)": 200}


def test_a_newcomer_overtakes_values_with_a_longer_past(store):
    old = [scored(1, NOW - 9 * DAY, str(n), model=f"old-{n % 60}") for n in range(60 * 3)]
    store.add(old).publish()
    for n in range(4):
        store.add([scored(1, trace_id=f"new-{n}", model="new")]).publish()
    assert counts(store, "model")["new"] == 4


def test_retention_takes_text_off_the_page_and_the_rollup_never_has_it(tmp_path):
    store = Store(tmp_path, retention_days=2)
    evidence = claims(Claim(text="MARKER claim", supported=False, passage="MARKER passage"))
    texts = {"user_input": "MARKER?", "response": "MARKER.", "retrieved_contexts": ["MARKER"]}
    store.add([scored(0, evidence=evidence, **texts)])
    page = Path(store.publish())
    assert b"MARKER" in page.read_bytes()
    stored = Path(tmp_path, "_dashboard/rollup.zip").read_bytes()
    cache = up_to_date(stored, Scores(store.tables, store.settings), NOW)
    parts = [cache.shortlist, *vars(cache.rollup).values()]
    assert "MARKER" not in str([part.to_pylist() for part in parts if isinstance(part, pa.Table)])

    remove_text(store.tables, NOW + DAY)
    store.publish(NOW + 3 * DAY)

    assert b"MARKER" not in page.read_bytes()
    assert counts(store) == {"local-1": 1}


def test_text_and_rows_that_leave_the_tables_leave_the_page(store):
    page = Path(store.add([scored(0, response="MARKER"), scored(1, trace_id="gone")]).publish())
    remove_text(store.tables, NOW + DAY)
    store.publish()
    assert b"MARKER" not in page.read_bytes()

    store.tables.open("scores").delete("trace_id = 'gone'")
    store.publish()
    assert counts(store) == {"local-1": 1}


def test_a_trace_dated_next_year_does_not_end_the_periods(store):
    store.add([scored(0), scored(1, NOW + 365 * DAY)]).publish()
    assert content(store)["newest_trace"] == NOW.timestamp()
    assert content(store)["flagged"][0]["share"] == 0.5


def test_a_value_is_a_rollout_only_if_earlier_traces_would_have_had_it(store):
    models = ["a", "b"] * 50 + ["rare"] + ["a", "b"] * 20 + ["a", "new"] * 20
    times = [NOW - (len(models) - n) * HOUR / 4 for n in range(len(models))]
    store.add([scored(1, time, model=m) for time, m in zip(times, models, strict=True)]).publish()
    [rollout] = content(store)["rollouts"]
    assert (rollout["value"], rollout["time"]) == ("new", times[models.index("new")].isoformat())


def test_evidence_that_lands_after_its_score_is_shown(store):
    trace, found = scored(0, evidence=claims(Claim(text="Late.", supported=False)))
    store.ledger.commit(
        store.ledger.state, NOW, scores=[score_row(trace, found, store.settings.passed(found))]
    )
    store.publish()
    rows = [row | {"batch": 1} for row in judgement_rows(trace, found)]
    table = pa.Table.from_pylist(rows, store.tables.schema("judgements"))
    write_deltalake(store.tables.open("judgements"), table, mode="append")
    store.publish()
    assert example_cards(store)[0]["judgements"][0]["claims"][0]["text"] == "Late."


def test_huge_traces_and_many_segments_keep_the_page_under_6_mb(tmp_path):
    segments = [f"metadata.s{n}" for n in range(3)]
    store = Store(tmp_path, segments=segments)
    huge = "<" * 20_000
    evidence = claims(*[Claim(text=huge[:2000], supported=False, passage=huge[:2000])] * 12)
    texts = {"user_input": huge, "response": huge, "retrieved_contexts": [huge[:2000]] * 10}
    values = [dict.fromkeys(segments, f"{n}{huge[:2000]}") for n in range(150)]
    store.add([scored(0, NOW, str(n), evidence, segments=values[n], **texts) for n in range(150)])
    assert Path(store.publish()).stat().st_size < 6e6
    assert example_ids(store)


def test_the_last_good_run_is_known_after_many_failures(store):
    store.add(runs=[run(NOW)])
    store.add(runs=[run(NOW + n * HOUR, status="failed") for n in range(1, 100)]).publish()
    assert content(store)["last_success"] == NOW.isoformat()


def test_only_the_latest_row_of_an_alert_is_its_state(store):
    store.add(alerts=[alert("firing", NOW), alert("firing", alert_id="other")]).publish()
    store.add(alerts=[alert("resolved", NOW - HOUR)]).publish()
    assert [row["alert_id"] for row in content(store)["alerts"]] == ["other"]
