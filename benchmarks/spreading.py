"""Throughput with one and with two Dask workers, each held to one core.

`ragvigil run` scores the first 100 of RAGTruth QA's test traces with the local judge, after a run
on other traces has loaded the workers' models; `--traces 900` takes them all. The flow's process,
the scheduler and the Prefect server share the same machine. The time of a run on one trace is
start-up, and is shown apart.
"""

import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.measuring import made_up_traces, measure, ragtruth_test_traces, write_jsonl
from benchmarks.report import options, print_table, verdict
from tests.support.cluster import dask_cluster
from tests.support.commands import RAGVIGIL
from tests.support.environment import isolate
from tests.support.servers import prefect_server


def main(traces: int) -> None:
    isolate()
    records = ragtruth_test_traces()[:traces]
    others = list(made_up_traces(101, datetime(2026, 3, 1, tzinfo=UTC), timedelta(days=1)))
    rates = []
    with tempfile.TemporaryDirectory() as folder, prefect_server(folder) as prefect:
        parts = {"warm-up": others[1:], "one": others[:1], "all": records}
        files = [write_jsonl(Path(folder, f"{name}.jsonl"), part) for name, part in parts.items()]
        for workers in (1, 2):
            with dask_cluster(workers, os.environ | prefect) as (address, _):
                env = os.environ | prefect | {"RAGVIGIL_DASK_SCHEDULER": address}
                _, start_up, whole = (
                    measure(RAGVIGIL, "run", file, "--output", f"{file}-{workers}", env=env).seconds
                    for file in files
                )
            rates.append((len(records) / whole, len(records) / (whole - start_up)))

    rows = [
        [name, f"{one:.1f}", f"{two:.1f}", f"{two / one:.2f}", verdict(two >= 1.8 * one)]
        for name, one, two in zip(("Whole command", "Less start-up"), *rates, strict=True)
    ]
    header = ["Traces/s", "One worker", "Two workers", "Ratio (target: 1.8)", ""]
    print_table(f"Dask, on {len(records)} traces", header, rows)


if __name__ == "__main__":
    main(**options(__doc__, traces=100))
