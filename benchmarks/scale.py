"""Time and peak memory of `ragvigil run --no-prefect` as a source grows tenfold.

Made-up traces of 2 KB, on a local disk. All are read and validated, and one in a thousand is
scored by the local judge.
"""

import json
import os
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from benchmarks.measuring import Measured, made_up_traces, measure, write_jsonl
from benchmarks.report import print_table, verdict
from tests.support.commands import RAGVIGIL

SHAPES = [
    ("Objects of 10,000 traces", 1_000_000, 10_000),
    ("One object", 1_000_000, 1_000_000),
    ("An object for each trace", 100_000, 1),
]


def run_on(folder: Path, traces: int, per_object: int) -> tuple[Measured, float]:
    records = made_up_traces(traces, datetime(2026, 3, 1, tzinfo=UTC), timedelta(days=7))
    padded = (record | {"contexts": record["contexts"] * 4 + ["x" * 300]} for record in records)
    size = 0
    for number in range(max(traces // per_object, 1)):
        path = folder / "traces" / f"{number // 1000}" / f"{number}.jsonl"
        size += write_jsonl(path, islice(padded, per_object)).stat().st_size
    command = [RAGVIGIL, "run", "traces", "--output", "out", "--no-prefect", "--json"]
    run = measure(*command, cwd=folder, env=os.environ | {"RAGVIGIL_SAMPLE": "0.001"})
    assert json.loads(run.stdout)["read"] == traces
    shutil.rmtree(folder)
    return run, size / 1e9


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, traces, per_object in SHAPES:
            small, _ = run_on(Path(scratch, "small"), traces // 10, per_object)
            large, gigabytes = run_on(Path(scratch, "large"), traces, per_object)
            time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
            rows.append(
                [
                    name,
                    f"{traces // 10:,} to {traces:,} ({gigabytes:.1f} GB)",
                    f"{small.seconds:.0f} to {large.seconds:.0f} s ({time:.1f} times)",
                    f"{small.megabytes:,.0f} to {large.megabytes:,.0f} MB ({memory:.2f} times)",
                    verdict(time <= 10 and memory <= 1.25 and large.megabytes < 2000),
                ]
            )
    header = ["Source", "Traces", "Time (target: 10 times)", "Memory (1.25 times; 2 GB)", ""]
    print_table("Scale", header, rows)


if __name__ == "__main__":
    main()
