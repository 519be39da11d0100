"""The dashboard at a million scored traces: time to build, weight, and time to open.

The store holds 90 days of traces of about 2,100 characters, with four metrics, evidence for each
claim, and two segments, of 3 and of 500 values. Its files are laid out as compaction leaves them.
Text is drawn from a made-up vocabulary, so that it compresses about as prose does.

The first build has no cache and reads the whole history; it runs in a process of its own, whose
peak memory is reported, and its time leaves out imports. The later builds are what a run pays.
"Open" lasts from the start of navigation in a headless Chromium until the frame after the page
is drawn; it is the median of three.
"""

import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import write_deltalake

from benchmarks.report import options, print_table, verdict
from ragvigil.store.upkeep import COMPRESSED
from tests.dashboard.browsing import CHROMIUM, chromium
from tests.dashboard.stores import METRICS, NOW, Store, run

SEGMENTS = ["model", "metadata.tenant"]
HISTORY = timedelta(days=90)
TRACES_IN_HOUR = 50
TRACES_IN_BATCH = 500
TRACES_IN_FILE = 5000
DRAWN = """() => new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"""


class Traffic:
    def __init__(self):
        self.random = np.random.default_rng(0)
        letters = self.random.choice(list("etaoinshrdlucmfwyp"), (5000, 5))
        self.words = np.array(["".join(word) for word in letters])
        self.questions, self.answers = self.texts(10), self.texts(60)
        self.contexts = pa.array(zip(*(self.texts(93) for _ in range(3)), strict=True))
        self.evidence = pa.array(map(self.claims_of, self.answers))

    def texts(self, length):
        ranks = self.random.zipf(1.2, (TRACES_IN_FILE, length)) % len(self.words)
        return [" ".join(words) for words in self.words[ranks]]

    def claims_of(self, answer):
        claims = [
            {"text": answer[at : at + 120], "span": [at, at + 120], "supported": at > 0}
            | {"passage": self.answers[self.random.integers(TRACES_IN_FILE)][:150]}
            for at in (0, 120, 240)
        ]
        return orjson.dumps({"claims": claims}).decode()

    def append(self, store, numbers, times):
        """Write the traces with these numbers straight to the tables, as one file in each."""
        size = len(numbers)
        key = pa.array(numbers).cast(pa.string())
        shared = {
            "trace_id": key,
            "trace_key": key,
            "timestamp": pa.array((times * 1e6).astype(int), pa.timestamp("us", "UTC")),
            "batch": numbers // TRACES_IN_BATCH + 1,
        }
        shared["written_at"] = shared["timestamp"]
        tenants = pa.array(self.random.zipf(1.1, size) % 500).cast(pa.string())
        scores = shared | {
            "user_input": self.questions[:size],
            "response": self.answers[:size],
            "retrieved_contexts": self.contexts[:size],
            "model": self.random.choice(["small", "medium", "large"], size),
            "metadata.tenant": pc.binary_join_element_wise("tenant", tenants, "-"),
        }
        judgements = []
        for metric in METRICS:
            labels = {"variant": "plain", "judge": "local-1", "status": "scored"}
            labels = {name: pa.repeat(value, size) for name, value in labels.items()}
            scores |= {f"{metric}_{name}": column for name, column in labels.items()}
            scores[metric] = self.scores(metric, size)
            has_claims = metric == "faithfulness"
            evidence = self.evidence[:size] if has_claims else pa.repeat("{}", size)
            own = {"metric": pa.repeat(metric, size), "evidence": evidence}
            judgements.append(pa.table(shared | labels | own))
        judgements = pa.concat_tables(judgements).sort_by("batch")
        for name, rows in {"scores": pa.table(scores), "judgements": judgements}.items():
            table = store.tables.open(name)
            write_deltalake(
                table, rows, mode="append", schema_mode="merge", writer_properties=COMPRESSED
            )

    def scores(self, metric, size):
        if metric == "answer_relevancy":
            return self.random.beta(9, 2, size).round(6)
        return (self.random.binomial(3, 0.88, size) / 3).round(6)


def fill(output, traffic, count, history):
    store = Store(output, segments=SEGMENTS).add(runs=[run(scored=count)])
    for first in range(0, count, TRACES_IN_FILE):
        numbers = np.arange(first, min(first + TRACES_IN_FILE, count))
        times = NOW.timestamp() - history.total_seconds() * (1 - numbers / count)
        traffic.append(store, numbers, times)
    for name in ("scores", "judgements"):
        store.tables.open(name).create_checkpoint()
    return store


def build(output):
    """Seconds, and CPU seconds, to publish with tables that are not open yet."""
    store = Store(output, segments=SEGMENTS)
    wall, cpu = time.perf_counter(), time.process_time()
    store.publish()
    return time.perf_counter() - wall, time.process_time() - cpu


def build_with_peak(output):
    times = build(output)
    return times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def seconds_to_open(path):
    times = []
    with chromium() as browser:
        for _ in range(3):
            page = browser.new_page()
            page.goto(path.as_uri())
            times.append(page.evaluate(DRAWN))
            assert page.locator("canvas").count() == len(METRICS) + 1  # and flagged answers
            page.close()
    return statistics.median(times)


def add_hour(store, traffic, first, count, hour=0):
    numbers = np.arange(count) + first + (hour + 1) * TRACES_IN_BATCH
    traffic.append(store, numbers, NOW.timestamp() + 3600 * (hour + np.linspace(0, 1, count)))


def hourly_cost(traffic, hours):
    """The median CPU seconds of a build with one more hour, after this many."""
    with tempfile.TemporaryDirectory() as output:
        count = hours * TRACES_IN_HOUR
        store = fill(output, traffic, count, timedelta(hours=hours))
        build(output)
        times = []
        for hour in range(5):
            add_hour(store, traffic, count, TRACES_IN_HOUR, hour)
            times.append(build(output)[1])
    return statistics.median(times)


def measure(output, traffic, count):
    store = fill(output, traffic, count, HISTORY)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        first, megabytes = process.submit(build_with_peak, output).result()
    add_hour(store, traffic, count, TRACES_IN_BATCH)

    def timed(times):
        return f"{times[0]:.2f} s ({times[1]:.2f} s CPU)"

    yield "First build, from the tables alone", timed(first), "5 s", verdict(first[0] <= 5)
    yield "Peak memory of that process", f"{megabytes:.0f} MB", "", ""
    yield f"Build after {TRACES_IN_BATCH} more traces", timed(build(output)), "", ""
    yield "Build with nothing new", timed(build(output)), "", ""
    page = Path(output, "dashboard.html")
    weight = page.stat().st_size / 1e6
    yield "Weight", f"{weight:.2f} MB", "6 MB", verdict(weight < 6)
    if CHROMIUM:
        opening = seconds_to_open(page)
        yield "Open", f"{opening:.2f} s", "2 s", verdict(opening <= 2)


def main(traces):
    traffic = Traffic()
    with tempfile.TemporaryDirectory() as output:
        rows = list(measure(output, traffic, traces))
    print_table(f"The dashboard, with {traces:,} traces", ["", "Measured", "Target", ""], rows)
    rows = [(f"{hours:,}", f"{hourly_cost(traffic, hours):.3f} s") for hours in (100, 8760)]
    title = f"One hourly build, at {TRACES_IN_HOUR} traces an hour"
    print_table(title, ["Hours of history", "CPU"], rows)


if __name__ == "__main__":
    main(**options(__doc__, traces=1_000_000))
