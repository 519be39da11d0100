"""`ragvigil why` on real traffic with planted faults. `python -m benchmarks.why train` to tune."""

import json
import random
import resource
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from unittest import mock

import ragvigil
from benchmarks import why_documents
from benchmarks.judged import CachingJudge
from benchmarks.measuring import measure
from benchmarks.report import print_table, verdict
from benchmarks.why_documents import HARM, harm
from benchmarks.why_traffic import ASKED_OF_A_TOPIC, Corpus, squad_topics, week_of
from ragvigil.analysis.topics import topics_of
from tests.dashboard.stores import Store
from tests.support import SHARED
from tests.support.commands import RAGVIGIL

MISSING_TOPICS = 3
LARGE = 100_000


def with_missing_topic(corpus: Corpus, uncovered: list, count: int, seed: int) -> list:
    rng = random.Random(seed)
    pools = rng.choices([corpus.answers, uncovered], [0.95, 0.05], k=count)
    return [rng.choice(pool) for pool in pools]


def stored(output: str, traffic: Iterator) -> str:
    store = Store(output)
    while batch := list(islice(traffic, 5000)):
        store.add(batch)
    return output


def is_planted(gap: dict) -> bool:
    return sum(name.startswith("planted") for name in gap["trace_ids"]) > len(gap["trace_ids"]) / 2


def gap_rows(corpus: Corpus, missing: list[list[dict]]) -> Iterator[list]:
    for name, refuses in (("It refuses", True), ("It answers from memory", False)):
        firsts = []
        for questions in missing:
            answers = with_missing_topic(
                corpus, corpus.uncovered(questions, refuses=refuses), 1000, 0
            )
            with tempfile.TemporaryDirectory() as output:
                firsts += ragvigil.why(stored(output, week_of(answers)))["gaps"][:1]
        right = [gap["label"] for gap in firsts if is_planted(gap)]
        yield [
            name,
            f"{len(right)} of {len(missing)}",
            "; ".join(right),
            verdict(len(right) == len(missing)),
        ]


def topic_row(articles: dict[str, list[dict]]) -> list:
    rng = random.Random(0)
    asked = [row for rows in articles.values() for row in rng.sample(rows, min(len(rows), 60))]
    topics = topics_of([row["query"] for row in asked])
    counts = [Counter(asked[position]["group"] for position in t.members) for t in topics]
    pure = sum(max(count.values()) for count in counts) / len(asked)
    whole = sum(max(count[name] for count in counts) for name in articles) / len(asked)
    return [len(asked), len(articles), len(topics), f"{pure:.0%}", f"{whole:.0%}"]


def large_row(corpus: Corpus, spoilt: dict, missing: list[dict]) -> list:
    """Through the command. A number makes each question distinct, which is the dearest case."""
    answers = with_missing_topic(corpus, corpus.uncovered(missing, refuses=True), LARGE, 0)
    chosen = [name for name in spoilt if harm(spoilt[name], corpus.answers) >= HARM][:3]
    traffic = (
        (replace(trace, user_input=f"{trace.user_input} ({number})"), found)
        for number, (trace, found) in enumerate(week_of(answers, [spoilt[c] for c in chosen]))
    )
    with tempfile.TemporaryDirectory() as output:
        stored(
            output,
            (
                (trace, [replace(j, evidence=_refusal(j)) for j in found])
                for trace, found in traffic
            ),
        )
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = measure(RAGVIGIL, "why", "--json", "--output", output)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    found = json.loads(done.stdout)
    named = set(chosen) & {document["id"] for document in found["documents"][:10]}
    is_first = bool(found["gaps"]) and is_planted(found["gaps"][0])
    timing = [f"{done.seconds:.0f}", f"{cpu:.0f}", f"{done.megabytes:,.0f}"]
    return [*timing, f"{len(named)} of 3", is_first, verdict(done.seconds < 60)]


def _refusal(judgement) -> dict | None:
    """The rest of the evidence would only make the store slow to write."""
    return {"refusal": True} if (judgement.evidence or {}).get("refusal") else None


def main(split: str = "test", parts: str = "documents other-traffic gaps topics large") -> None:
    if not SHARED.exists():
        print("The benchmark of `why` needs the labelled data, which is absent.")
        return
    corpus = Corpus.of_split(split)
    spoilt = corpus.spoilt()
    articles = dict(list(squad_topics().items())[split == "test" :: 2])
    rng = random.Random(0)
    names = rng.sample(sorted(articles), MISSING_TOPICS)
    missing = [rng.sample(articles[name], ASKED_OF_A_TOPIC) for name in names]
    if "documents" in parts:
        why_documents.print_tables(corpus, split)
    if "other-traffic" in parts:
        why_documents.print_other_traffic()
    if "gaps" in parts:
        with mock.patch("ragvigil.analysis.gaps.LocalJudge", CachingJudge):
            rows = list(gap_rows(corpus, missing))
        print_table("A missing topic, at 5%", ["The bot", "First gap", "Labels", ""], rows)
    if "topics" in parts:
        header = [
            "Questions",
            "Articles",
            "Topics",
            "In their topic's main article",
            "In their article's main topic",
        ]
        print_table("Topics of SQuAD's questions", header, [topic_row(articles)])
    if "large" in parts:
        header = [
            "Seconds",
            "CPU seconds",
            "MB",
            "Spoilt, in the top ten",
            "First gap",
            "Under a minute",
        ]
        print_table(f"{LARGE:,} traces", header, [large_row(corpus, spoilt, missing[0])])


if __name__ == "__main__":
    main(*sys.argv[1:])
