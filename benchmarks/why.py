"""`ragvigil why` on real traffic with planted faults. `python -m benchmarks.why train` to tune."""

import json
import random
import resource
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from statistics import fmean
from unittest import mock

import ragvigil
from benchmarks.measuring import measure
from benchmarks.report import print_table, verdict
from benchmarks.why_traffic import ASKED_OF_A_TOPIC, ONSET, START, Corpus, squad_topics, week_of
from ragvigil.analysis.documents import culprits
from ragvigil.analysis.lookup import text_id
from ragvigil.analysis.outcomes import outcome_of
from ragvigil.analysis.topics import topics_of
from ragvigil.judges.local import LocalJudge
from ragvigil.store.rows import score_row
from tests.dashboard.stores import Store
from tests.support import SHARED
from tests.support.commands import RAGVIGIL

TRACES = 3000
TRIALS = 12
HEALTHY_TRIALS = 12
MISSING_TOPICS = 3
LARGE = 100_000
HARM = 0.2


def documents_of(traffic: Iterable, since=None) -> list[str]:
    """The ranking alone, from the rows that a run would write."""
    rows = (score_row(trace, found, None) | {"batch": 1} for trace, found in traffic)
    outcomes = [outcome_of({"context_relevance": None} | row) for row in rows]
    return [document.id for document in culprits(outcomes, since)[0]]


def spoilt_rows(corpus: Corpus, spoilt: dict) -> Iterator[list]:
    for name, kind, onset, has_ids in (
        ("Spoilt in mid-week; six LLMs' answers", "all", ONSET, True),
        ("The same; one answer to each question", "good", ONSET, True),
        ("Spoilt in mid-week; no document ids", "all", ONSET, False),
        ("Spoilt before the week; each serves one question", "all", START, True),
    ):
        found = []
        for trial in range(TRIALS):
            rng = random.Random(trial)
            chosen = rng.sample(sorted(spoilt), 3)
            pool = answers_in(corpus, kind)
            traffic = week_of(
                rng.choices(pool, k=TRACES), [spoilt[c] for c in chosen], onset, has_ids
            )
            wanted = chosen if has_ids else [hashed(c, spoilt[c]) for c in chosen]
            top = documents_of(traffic)[:10]
            pairs = zip(wanted, chosen, strict=True)
            found += [(shown in top, harm(spoilt[c], pool) >= HARM) for shown, c in pairs]
        yield found_row(name, found)
    yield widely_used_row(corpus, spoilt)


def widely_used_row(corpus: Corpus, spoilt: dict) -> list:
    """The spoilt passages are shared out among three ids, as parts of three long documents."""
    found = []
    for trial in range(TRIALS):
        rng = random.Random(trial)
        shuffled = rng.sample(sorted(spoilt), len(spoilt))
        files = {name: f"file-{number % 3}" for number, name in enumerate(shuffled)}
        week = week_of(rng.choices(corpus.kinds["all"], k=TRACES), list(spoilt.values()), START)
        traffic = (
            (replace(trace, context_ids=[files.get(n, n) for n in trace.context_ids]), judgements)
            for trace, judgements in week
        )
        top = documents_of(traffic)[:10]
        found += [(name in top, True) for name in set(files.values())]
    return found_row("Spoilt before the week; each serves six questions", found)


def harm(changed: dict, pool: list) -> float:
    """How far a spoilt document lowers the faithfulness of its answers."""
    pairs = [(a.faithfulness, changed[id(a)].faithfulness) for a in pool if id(a) in changed]
    return fmean([was - now for was, now in pairs if None not in (was, now)] or [0])


def found_row(name: str, found: list[tuple[bool, bool]]) -> list:
    everything, harmful = [hit for hit, _ in found], [hit for hit, harms in found if harms]
    counts = [f"{sum(hits)} of {len(hits)}" for hits in (everything, harmful)]
    return [name, *counts, verdict(sum(harmful) >= 0.9 * len(harmful))]


def answers_in(corpus: Corpus, kind: str) -> list:
    responses = {answer.fields["response"] for answer in corpus.kinds[kind]}
    return [answer for answer in corpus.kinds["all"] if answer.fields["response"] in responses]


def hashed(name: str, answers: dict) -> str:
    contexts = next(iter(answers.values())).fields["retrieved_contexts"]
    return text_id(contexts[int(name[-1])])


def healthy_rows(corpus: Corpus) -> Iterator[list]:
    everything = corpus.kinds["all"]
    few = {n: [a for a in everything if a.question % 15 == n] for n in range(15)}
    for name, draw in (
        ("Each answer once", lambda rng, _: rng.sample(everything, len(everything))),
        ("Six LLMs' answers", lambda rng, _: rng.choices(everything, k=TRACES)),
        ("One answer to each question", lambda rng, _: rng.choices(corpus.kinds["good"], k=TRACES)),
        ("Only 30 documents", lambda rng, trial: rng.choices(few[trial % 15], k=500)),
    ):
        weeks = (week_of(draw(random.Random(trial), trial)) for trial in range(HEALTHY_TRIALS))
        named = sum(bool(documents_of(week)) for week in weeks)
        yield [name, f"{named} of {HEALTHY_TRIALS}", verdict(named <= 1)]


def with_missing_topic(corpus: Corpus, uncovered: list, count: int, seed: int) -> list:
    rng = random.Random(seed)
    pools = rng.choices([corpus.kinds["all"], uncovered], [0.95, 0.05], k=count)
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


def remembering_ratings():
    """The trials share most of their traces, and rating those again would only take time."""
    examine, known = LocalJudge.examine, {}

    def remembered(judge, jobs):
        keys = [
            (trace.user_input, trace.response, *trace.retrieved_contexts, m) for trace, m in jobs
        ]
        new = {key: job for key, job in zip(keys, jobs, strict=True) if key not in known}
        known.update(zip(new, examine(judge, list(new.values())), strict=True))
        return [known[key] for key in keys]

    return mock.patch.object(LocalJudge, "examine", remembered)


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
    chosen = [name for name in spoilt if harm(spoilt[name], corpus.kinds["all"]) >= HARM][:3]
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
    return [*timing, f"{len(named)} of 3", is_first, verdict(min(cpu, done.seconds) < 60)]


def _refusal(judgement) -> dict | None:
    """The rest of the evidence would only make the store slow to write."""
    return {"refusal": True} if (judgement.evidence or {}).get("refusal") else None


def main(split: str = "test", parts: str = "documents gaps topics large") -> None:
    if not SHARED.exists():
        print("The benchmark of `why` needs the labelled data, which is absent.")
        return
    corpus = Corpus(split)
    spoilt = corpus.spoilt()
    articles = dict(list(squad_topics().items())[split == "test" :: 2])
    rng = random.Random(0)
    names = rng.sample(sorted(articles), MISSING_TOPICS)
    missing = [rng.sample(articles[name], ASKED_OF_A_TOPIC) for name in names]
    if "documents" in parts:
        title = f"Three spoilt documents among {len(corpus.passages)}, in {TRACES:,} traces"
        print_table(
            title,
            ["Traffic", "In the top ten", "Of those that do harm", "90%"],
            spoilt_rows(corpus, spoilt),
        )
        print_table("Healthy weeks", ["Traffic", "With a culprit", ""], healthy_rows(corpus))
    if "gaps" in parts:
        with remembering_ratings():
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
