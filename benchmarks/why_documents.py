"""The ranking of documents alone, on many weeks of real traffic, spoilt and healthy."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from statistics import fmean
from types import SimpleNamespace
from unittest import mock

import pyarrow as pa

from benchmarks.incident_answers import rows_by_kind
from benchmarks.report import print_table, verdict
from benchmarks.why_traffic import ONSET, START, Corpus, week_of
from ragvigil.analysis import similarities
from ragvigil.analysis.documents import Ranking, rank_documents
from ragvigil.analysis.lookup import text_id
from ragvigil.analysis.outcomes import outcome_of
from ragvigil.judges.local import embed
from ragvigil.settings import Settings
from ragvigil.store.rows import score_row

TRACES = 3000
TRIALS = 12
HARM = 0.2


def ranking_of(traffic: Iterable) -> Ranking:
    """From the rows that a run would write. They stay in memory, and each text is embedded once."""
    absent = {"context_precision": None, "context_relevance": None, "batch": 1}
    rows = [absent | score_row(trace, found, None) for trace, found in traffic]

    def read(_, columns, where):
        return pa.table({name: [row[name] for row in rows] for name in columns}).filter(where)

    scores = SimpleNamespace(tables=SimpleNamespace(read=read), settings=Settings())
    with mock.patch.object(similarities, "embed", lambda texts, _: list(map(_vector, texts))):
        compare = partial(similarities.similarities, scores)
        return rank_documents(list(map(outcome_of, rows)), None, compare)


@cache
def _vector(text: str):
    return embed([text])[0]


def harm(changed: dict, pool: list) -> float:
    """How far a spoilt document lowers the faithfulness of its answers."""
    pairs = [(a.faithfulness, changed[id(a)].faithfulness) for a in pool if id(a) in changed]
    return fmean([was - now for was, now in pairs if None not in (was, now)] or [0])


def spoilt_rows(corpus: Corpus, best: list) -> Iterator[list]:
    swapped, cut, six = corpus.spoilt(), corpus.spoilt(is_cut=True), corpus.answers
    for name, spoilt, pool, onset, has_ids in (
        ("Swapped in mid-week", swapped, six, ONSET, True),
        ("The same; one answer to each question", swapped, best, ONSET, True),
        ("The same; no document ids", swapped, six, ONSET, False),
        ("Swapped before the week", swapped, six, START, True),
        ("The same; one answer to each question", swapped, best, START, True),
        ("Cut short before the week", cut, six, START, True),
    ):
        found = []
        for trial in range(TRIALS):
            rng = random.Random(trial)
            chosen = {name: spoilt[name] for name in rng.sample(sorted(spoilt), 3)}
            week = week_of(rng.choices(pool, k=TRACES), list(chosen.values()), onset, has_ids)
            ranking = ranking_of(week)
            for id_, changed in chosen.items():
                shown = id_ if has_ids else _hashed(id_, changed)
                found.append((*_place_of(shown, ranking), harm(changed, pool) >= HARM))
        yield _found_row(name, found)
    yield _widely_used_row(corpus, swapped)


def _widely_used_row(corpus: Corpus, spoilt: dict) -> list:
    """The spoilt passages are shared out among three ids, as parts of three long documents."""
    found = []
    for trial in range(TRIALS):
        rng = random.Random(trial)
        shuffled = rng.sample(sorted(spoilt), len(spoilt))
        files = {name: f"file-{number % 3}" for number, name in enumerate(shuffled)}
        week = week_of(rng.choices(corpus.answers, k=TRACES), list(spoilt.values()), START)
        ranking = ranking_of(
            (replace(trace, context_ids=[files.get(n, n) for n in trace.context_ids]), judgements)
            for trace, judgements in week
        )
        found += [(*_place_of(name, ranking), True) for name in set(files.values())]
    return _found_row("Swapped before the week; each serves six questions", found)


def _place_of(name: str, ranking: Ranking) -> tuple[bool, bool]:
    """Whether it is one of the first ten culprits, and whether the first ten rows name it."""
    rows = [*ranking.culprits, *ranking.suspects][:10]
    is_named = any(name in (row.id, *row.always_with) for row in rows)
    return name in [row.id for row in ranking.culprits[:10]], is_named


def _found_row(name: str, found: list[tuple[bool, bool, bool]]) -> list:
    harmful = [each for each in found if each[2]]
    columns = [[each[1] for each in found], *([each[n] for each in harmful] for n in (1, 0))]
    counts = [f"{sum(hits)} of {len(hits)}" for hits in columns]
    return [name, *counts, verdict(sum(columns[1]) >= 0.9 * len(harmful))]


def _hashed(name: str, answers: dict) -> str:
    contexts = next(iter(answers.values())).fields["retrieved_contexts"]
    return text_id(contexts[int(name[-1])])


def healthy_rows(corpus: Corpus, best: list = (), name: str = "") -> Iterator[list]:
    """One corpus in weeks of several kinds. Its passages are known by their text."""
    answers, trials = corpus.answers, range(TRIALS)
    few = [[a for a in answers if a.question % TRIALS == n] for n in trials]
    kinds = {
        "Each answer once": [answers],
        f"{TRACES:,} traces": [random.Random(n).choices(answers, k=TRACES) for n in trials],
        "A twelfth of the questions": [random.Random(0).choices(some, k=500) for some in few],
    }
    if best:
        kinds["One answer to each question"] = [
            random.Random(n).choices(best, k=TRACES) for n in trials
        ]
    for kind, weeks in kinds.items():
        named = sum(bool(ranking_of(week_of(week, has_ids=False)).culprits) for week in weeks)
        yield [name, kind, f"{named} of {len(weeks)}", verdict(named <= len(weeks) / 10)]


def print_tables(corpus: Corpus, split: str) -> None:
    responses = {row["response"] for row in rows_by_kind(split)["good"]}
    best = [answer for answer in corpus.answers if answer.fields["response"] in responses]
    print_table(
        f"Three spoilt documents among {len(corpus.passages)}, in {TRACES:,} traces",
        ["Traffic", "In the top ten", "Of those that do harm", "Of those, culprits", "90%"],
        spoilt_rows(corpus, best),
    )
    print_healthy(healthy_rows(corpus, best, f"RAGTruth, {split}"))


def print_other_traffic() -> None:
    mtrag = healthy_rows(Corpus.of_mtrag(), name="MTRAG")
    unused = healthy_rows(Corpus.of_unused_questions(), name="RAGTruth, unused questions")
    print_healthy([*mtrag, *unused])


def print_healthy(rows: Iterable[list]) -> None:
    print_table("Healthy weeks", ["Corpus", "Traffic", "With a culprit", ""], rows)
