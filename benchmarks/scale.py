"""Time and peak memory of `ragvigil run --no-prefect` as a source grows tenfold.

Made-up traces of 2 KB, on a local disk. All are read and validated, and one in a thousand is
scored by the local judge. The larger source has 100,000 traces, or a tenth as many objects;
`--traces 1000000` is the full size.
"""

import json
import os
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from itertools import islice
from math import ceil
from pathlib import Path

from benchmarks.measuring import Measured, made_up_traces, measure, write_jsonl
from benchmarks.report import options, print_table, verdict
from tests.support.commands import RAGVIGIL
from tests.support.environment import isolate


def run_on(folder: Path, traces: int, per_object: int) -> tuple[Measured, float]:
    records = made_up_traces(traces, datetime(2026, 3, 1, tzinfo=UTC), timedelta(days=7))
    padded = (record | {"contexts": record["contexts"] * 4 + ["x" * 300]} for record in records)
    size = 0
    for number in range(ceil(traces / per_object)):
        path = folder / "traces" / f"{number // 1000}" / f"{number}.jsonl"
        size += write_jsonl(path, islice(padded, per_object)).stat().st_size
    command = [RAGVIGIL, "run", "traces", "--output", "out", "--no-prefect", "--json"]
    run = measure(*command, cwd=folder, env=os.environ | {"RAGVIGIL_SAMPLE": "0.001"})
    assert json.loads(run.stdout)["read"] == traces
    shutil.rmtree(folder)
    return run, size / 1e9


def main(traces: int) -> None:
    isolate()
    shapes = [
        ("Objects of 10,000 traces", traces, 10_000),
        ("One object", traces, traces),
        ("An object for each trace", traces // 10, 1),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, count, per_object in shapes:
            small, _ = run_on(Path(scratch, "small"), count // 10, per_object)
            large, gigabytes = run_on(Path(scratch, "large"), count, per_object)
            time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
            rows.append(
                [
                    name,
                    f"{count // 10:,} to {count:,} ({gigabytes:.1f} GB)",
                    f"{small.seconds:.0f} to {large.seconds:.0f} s ({time:.1f} times)",
                    f"{small.megabytes:,.0f} to {large.megabytes:,.0f} MB ({memory:.2f} times)",
                    verdict(time <= 10 and memory <= 1.25 and large.megabytes < 2000),
                ]
            )
    header = ["Source", "Traces", "Time (target: 10 times)", "Memory (1.25 times; 2 GB)", ""]
    print_table("Scale", header, rows)


if __name__ == "__main__":
    main(**options(__doc__, traces=100_000))
