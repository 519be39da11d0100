"""The search finds what a plain filter of the table finds, indexed or not."""

import random
from itertools import product

import httpx
import pytest

from ragvigil.alerts.wording import inert
from ragvigil.analysis.lookup import text_id
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.search import Index, Query
from ragvigil.analysis.selection import Selection
from ragvigil.store import erasing
from tests.dashboard.stores import HOUR, NOW, Store, scored, served

WORDS = ["Depot", "parking", "Écoles", "退款政策", "100%", "a_b", "(x", "'--"]


def batch(rng, number):
    return [
        scored(
            rng.choice([0, 0.5, 1]) if number % 3 else 1,
            NOW - rng.randrange(3) * HOUR - (8 - number) * HOUR,
            f"trace-{number}-{position}",
            user_input=" ".join(rng.sample(WORDS[: number + 2], 2)),
            response="Yes.",
            retrieved_contexts=[None, ["Error 403", "Moved"], ["Moved", "Open"]][position % 3],
            model=f"m{number // 4}",
            context_ids=[None, f"doc-{position}.md"] if number % 2 and position % 3 else None,
        )
        for position in range(15)
    ]


def all_pages(index, store, query):
    ids, cursor = [], None
    while True:
        rows, cursor = index.search(Scores(store.tables, store.settings), query, cursor)
        ids += [row["trace_id"] for row in rows]
        if cursor is None:
            return ids


def fits(query, trace, judgements):
    text = " ".join([trace.trace_id, trace.user_input, "yes.", *(trace.context_ids or "-")[1:]])
    for context in trace.retrieved_contexts or ():
        text += f" {text_id(context)}" * ("text:" in query.text) + f" {context}" * query.in_contexts
    chosen, score = query.selection, judgements[0].score
    return (
        all(word in text.lower() for word in query.text.lower().split())
        and (chosen.since or trace.timestamp) <= trace.timestamp < (chosen.until or NOW + HOUR)
        and chosen.segments.get("model", trace.model) == trace.model
        and (query.least or 0) <= score <= (1 if query.most is None else query.most)
    )


@pytest.mark.parametrize("seconds", [0, 60], ids=["out of time at once", "with time to spare"])
def test_it_finds_each_match_once(tmp_path, monkeypatch, seconds):
    monkeypatch.setattr("ragvigil.analysis.search._BLOCK_TRACES", 25)
    monkeypatch.setattr("ragvigil.analysis.search.SECONDS", seconds)
    rng, store, index, stored = random.Random(seconds), Store(tmp_path), Index(), []
    for number in range(8):
        stored += batch(rng, number)
        store.add(stored[-15:])
        if number in (2, 5):
            index.refresh(Scores(store.tables, store.settings))

    texts = ["", "", "ÉCOLE depot", "退款", "100% (x", "'--", "trace-1-1", "doc-7.md", "absent"]
    texts += ["error depot", text_id("Error 403")]
    for text, in_contexts in product(texts, [False, True]):
        selection = Selection(
            rng.choice([None, NOW - 6 * HOUR]),
            rng.choice([None, None, NOW - 4 * HOUR]),
            rng.choice([{}, {}, {"model": "m0"}, {"model": "m1"}]),
        )
        least, most = rng.choice([(None, None), (None, None), (None, 0), (0.5, 0.5), (1, None)])
        query = Query(
            text=text, in_contexts=in_contexts, selection=selection, least=least, most=most
        )
        expected = [trace.trace_id for trace, found in stored if fits(query, trace, found)]
        assert sorted(all_pages(index, store, query)) == sorted(expected), query

    for query in (Query(text="ERROR", in_contexts=True), Query(text=text_id("Error 403"))):
        assert len(all_pages(index, store, query)) == len(stored) / 3
    assert len(all_pages(index, store, Query(text=inert("doc-7.md")))) == 4

    erasing.remove_text(store.tables, NOW + HOUR)
    assert all_pages(index, store, Query(text="depot")) == []


def test_a_segment_is_found_in_the_metadata_where_it_was_not_stored(tmp_path, monkeypatch):
    monkeypatch.setattr("ragvigil.analysis.search._BLOCK_TRACES", 1)
    store, index, name = Store(tmp_path, segments=["metadata.tenant"]), Index(), "metadata.tenant"
    store.add([scored(1, trace_id="early", metadata={"tenant": "acme"})])
    store.add([scored(1, trace_id="unsafe", metadata={"tenant": "booking.com"}), scored(1)])
    store.add([scored(1, trace_id="later", metadata={"tenant": "acme"}, segments={name: "acme"})])
    index.refresh(Scores(store.tables, store.settings))
    for value, ids in {"acme": ["later", "early"], "booking.com": ["unsafe"], "no": []}.items():
        query = Query(selection=Selection(segments={name: inert(value)}))
        assert all_pages(index, store, query) == all_pages(Index(), store, query) == ids


def test_an_id_copied_from_a_message_is_found(store):
    ids = ["V1StGXR8_-Z5jdHi6BmyT", "req.abc", inert("[typed like this]")]
    store.add([scored(1, trace_id=each) for each in ids]).publish()
    index = Index()
    index.refresh(Scores(store.tables, store.settings))
    with served(store.output) as url, httpx.Client(base_url=f"{url}/api", timeout=60) as api:
        for each in ids:
            assert all_pages(index, store, Query(text=inert(each))) == [each]
            [found] = api.get("search", params={"text": inert(each)}).json()["traces"]
            card = api.get("trace", params={"id": inert(each)}).json()
            assert found["trace_id"] == card["trace_id"] == each


def test_it_is_behind_the_password_and_explains_a_mistake(store):
    store.add([scored(0.5, trace_id="a&b")]).publish()
    with served(store.output, password="correct horse") as url:
        for path in ("search", "trace?id=a%26b", "why"):
            assert httpx.get(f"{url}/api/{path}").status_code == 401
        with httpx.Client(base_url=f"{url}/api", auth=("", "correct horse"), timeout=60) as api:
            assert api.get("search?text=A%26B").json()["traces"][0]["trace_id"] == "a&b"
            assert api.get("trace?id=a%26b").json()["question"] == "When does the depot open?"
            for mistake in ("most=low", "since=soon", "cursor=1,2,3", "metric=none&most=1"):
                assert api.get(f"search?{mistake}").status_code == 400
            assert api.get("trace?id=absent").status_code == 400
            assert api.get("search", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    with served(store.output, page=False) as url:
        assert httpx.get(f"{url}/api/search").status_code == 404
