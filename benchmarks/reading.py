"""How fast each format is read, beside the time that it takes only to decode it.

The traces are made up, with three contexts and about 2,100 characters each; a span trace has four
spans. Times are CPU seconds, the best of three, with files in the page cache and libraries loaded.
On both sides, the garbage collector is set as the `ragvigil` command sets it.

- Flat files are read and validated in batches of 10,000, against pandas' reader for the format.
- Span files are read, grouped and turned into traces, against `json.loads` on each line, or
  protobuf's parse of each message, with the results thrown away. That parse leaves the data in C,
  so protobuf is also set against parsing and fetching each attribute, as any reader must.
- Memory is the peak of a process that streams one large JSON Lines object (`--gigabytes`).
"""

import gc
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.report import options, print_table, verdict
from ragvigil.cli import ALLOCATIONS_BETWEEN_COLLECTIONS
from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import SpanBuffer, read_object
from ragvigil.trace import Trace
from ragvigil.validation import failures
from tests.sources import exports
from tests.sources.reading import NOW, lines, listed

FLAT_TRACES = 20_000
SPAN_TRACES = 2_000
TRACES_IN_A_MESSAGE = 100
SETTINGS = SourceSettings()
WORDS = "the depot opens at seven on weekdays and parking costs two euros for each café".split()  # noqa: SIM905


def made_up_rows(count: int) -> Iterator[dict]:
    chance = random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=115)) for _ in range(500)]
    for number in range(count):
        yield {
            "trace_id": f"trace-{number}",
            "timestamp": f"2026-11-30T09:{number % 60:02}:00Z",
            "model": "small",
            "user_input": f"{chance.choice(texts)[:60]} {number}?",
            "retrieved_contexts": chance.sample(texts, 3),
            "response": chance.choice(texts)[:300],
        }


def side_by_side(ours: Callable[[], object], theirs: Callable[[], object]) -> tuple[float, float]:
    rounds = [(seconds(ours), seconds(theirs)) for _ in range(3)]
    return min(pair[0] for pair in rounds), min(pair[1] for pair in rounds)


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def read_flat(path: Path) -> None:
    items = read_object(listed(path), SETTINGS, now=NOW)
    valid = 0
    while batch := list(islice(items, 10_000)):
        valid += len(batch) - len(failures(batch, SETTINGS))
    assert valid == FLAT_TRACES


def read_spans(path: Path) -> None:
    buffer = SpanBuffer(None, SETTINGS)
    for span in read_object(listed(path), SETTINGS, now=NOW):
        buffer.add(span, NOW)
    assert sum(isinstance(item, Trace) for item in buffer.release(NOW, None)) == SPAN_TRACES


def flat_table(folder: Path) -> None:
    frame = pd.DataFrame(made_up_rows(FLAT_TRACES))
    frame.to_json(folder / "ids", orient="records", lines=True)
    frame.drop(columns="trace_id").to_json(folder / "no-ids", orient="records", lines=True)
    frame.to_csv(folder / "csv", index=False)
    frame.to_parquet(folder / "parquet")
    cases = [
        ("JSON Lines", "ids", lambda path: pd.read_json(path, lines=True), 2),
        ("JSON Lines, no ids", "no-ids", lambda path: pd.read_json(path, lines=True), 2),
        ("CSV (pandas leaves lists unparsed)", "csv", pd.read_csv, None),
        ("Parquet (pandas leaves text in Arrow)", "parquet", pd.read_parquet, None),
    ]
    rows = []
    for title, name, baseline, target in cases:
        ours, theirs = side_by_side(
            partial(read_flat, folder / name), partial(baseline, folder / name)
        )
        rows.append(result(title, FLAT_TRACES, ours, theirs, target))
    print_table("Reading and validating flat files", header("pandas"), rows)


def load_lines(path: Path) -> None:
    with path.open("rb") as stream:
        for line in stream:
            json.loads(line)


def parse(messages: list[bytes]) -> None:
    for message in messages:
        TracesData.FromString(message)


def parse_and_fetch(messages: list[bytes]) -> None:
    for message in messages:
        for span in TracesData.FromString(message).resource_spans[0].scope_spans[0].spans:
            _ = {pair.key: pair.value.string_value for pair in span.attributes}


def span_table(folder: Path) -> None:
    made_up = enumerate(made_up_rows(SPAN_TRACES), 1)
    calls = [exports.rag_call(row, number=number) for number, row in made_up]
    groups = [
        calls[at : at + TRACES_IN_A_MESSAGE] for at in range(0, len(calls), TRACES_IN_A_MESSAGE)
    ]
    cases = {
        "OTLP JSON, OpenInference": (exports.otlp(*group) for group in groups),
        "OTLP JSON, GenAI": (exports.otlp(*group, convention=exports.genai) for group in groups),
        "Phoenix": (row for call in calls for row in exports.phoenix(call)),
        "Langfuse": (row for call in calls for row in exports.langfuse(call)),
        "LangSmith": (row for call in calls for row in exports.langsmith(call)),
        "MLflow": (exports.mlflow_2(call) for call in calls),
    }
    path, rows = folder / "spans", []
    read = partial(read_spans, path)
    for title, records in cases.items():
        path.write_bytes(lines(*records))
        rows.append(result(title, SPAN_TRACES, *side_by_side(read, partial(load_lines, path)), 3))

    messages = [exports.otlp_protobuf(*group) for group in groups]
    path.write_bytes(b"".join(len(message).to_bytes(4) + message for message in messages))
    for title, baseline, target in [
        ("OTLP protobuf", parse, 3),
        ("OTLP protobuf, attributes fetched", parse_and_fetch, None),
    ]:
        rows.append(
            result(title, SPAN_TRACES, *side_by_side(read, partial(baseline, messages)), target)
        )
    print_table("Reading span files", header("Decoding"), rows)


def header(baseline: str) -> list[str]:
    return ["Format", "Traces/s", "ragvigil, s", f"{baseline}, s", "Ratio", "Target"]


def result(title: str, count: int, ours: float, theirs: float, target: int | None) -> list[str]:
    met = f"{target}: {verdict(ours <= target * theirs)}" if target else "none"
    return [
        title,
        f"{count / ours:,.0f}",
        f"{ours:.3f}",
        f"{theirs:.3f}",
        f"{ours / theirs:.1f}",
        met,
    ]


STREAMING = """
import sys
from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import read_object
from tests.sources.reading import NOW, listed
count = sum(1 for _ in read_object(listed(sys.argv[1]), SourceSettings(), now=NOW))
print(count, next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def memory_table(folder: Path, gigabytes: float) -> None:
    block, path = lines(*made_up_rows(1000)), folder / "large"
    with path.open("wb") as stream:
        while stream.tell() < gigabytes * 1e9:
            stream.write(block)
    count, kilobytes = map(
        int, subprocess.check_output([sys.executable, "-c", STREAMING, path]).split()
    )
    row = [f"{gigabytes:g} GB", f"{count:,}", f"{kilobytes / 1024:.0f} MiB"]
    print_table("Streaming one JSON Lines object", ["Size", "Traces", "Peak memory"], [row])


def main(gigabytes: float) -> None:
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    with tempfile.TemporaryDirectory() as folder:
        flat_table(Path(folder))
        span_table(Path(folder))
        memory_table(Path(folder), gigabytes)


if __name__ == "__main__":
    main(**options(__doc__, gigabytes=0.5))
