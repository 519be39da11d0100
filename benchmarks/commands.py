"""Each command and Python function, on one trace and on many.

Wall time of the whole process, start-up included, with the local judge and the three
reference-free metrics. The traces are RAGTruth QA's test split. Quick commands report the median of
three runs.

Only `run` judges all the traces. The others use the same judge, and differ in the start-up that
one trace shows.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median

import ragvigil
from benchmarks.measuring import Measured, measure, ragtruth_test_traces, write_jsonl
from benchmarks.report import options, print_table, verdict
from tests.support.commands import RAGVIGIL
from tests.support.environment import isolate
from tests.support.servers import prefect_server

TRIVIAL_FLOW = "from prefect import flow\n@flow\ndef trivial(): pass\ntrivial()"
REPEATS = 3


def typical(*command: object) -> Measured:
    return sorted(measure(*command) for _ in range(REPEATS))[REPEATS // 2]


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def on_prefect_server(one: Path) -> tuple[float, float, float]:
    """The seconds of a run on one trace, of one with nothing new, and of a trivial flow."""
    Path("trivial.py").write_text(TRIVIAL_FLOW)
    with prefect_server(Path(os.environ["PREFECT_HOME"])) as variables:
        timed = partial(measure, env=os.environ | variables)
        first = timed(RAGVIGIL, "run", one, "--output", "on-server")
        nothing_new = (RAGVIGIL, "run", "all.jsonl", "--output", "all")
        pairs = [(timed(*nothing_new), timed(sys.executable, "trivial.py")) for _ in range(REPEATS)]
    idle, trivial = (median(run.seconds for run in side) for side in zip(*pairs, strict=True))
    return first.seconds, idle, trivial


def main(traces: int) -> None:
    isolate()
    records = ragtruth_test_traces()[:traces]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["PREFECT_HOME"] = f"{folder}/prefect"
        one = write_jsonl(Path("one.jsonl"), records[:1])
        many = write_jsonl(Path("all.jsonl"), records)
        # These prepare the models and Prefect's database, which happens only once.
        measure(RAGVIGIL, "run", one, "--output", "first")

        runs = [measure(RAGVIGIL, "run", file, "--output", file.stem) for file in (one, many)]
        on_server, idle, trivial = on_prefect_server(one)
        without = measure(RAGVIGIL, "run", one, "--output", "without", "--no-prefect")

        def on_both(*args: str) -> list[float]:
            commands = ([arg.format(file.stem) for arg in args] for file in (one, many))
            return [typical(RAGVIGIL, *command).seconds for command in commands]

        ragvigil.score(records[0])
        ragvigil.load_scores("one")
        warm = median(seconds(partial(ragvigil.score, record)) for record in records[6::18])
        loads = [seconds(partial(ragvigil.load_scores, output)) for output in ("one", "all")]
        times = {
            "`run`, with no server set": [run.seconds for run in runs],
            "`run`, on a Prefect server": [on_server, None],
            "`run --no-prefect`": [without.seconds, None],
            "`score`": [measure(RAGVIGIL, "score", one).seconds, None],
            "`inspect`": on_both("inspect", "{}.jsonl"),
            "`worst`": on_both("worst", "--output", "{}"),
            "`backtest`": on_both("backtest", "--output", "{}"),
            "`ragvigil.evaluate`, warm": [seconds(partial(ragvigil.evaluate, records[7:8])), None],
            "`ragvigil.load_scores`, warm": loads,
        }
        help_seconds = typical(RAGVIGIL, "--help").seconds

    rate, memory = len(records) / runs[1].seconds, runs[1].megabytes
    rows = [[name, *(f"{s:.2f} s" if s else "" for s in both)] for name, both in times.items()]
    print_table("Commands and functions", ["", "1 trace", f"{len(records)} traces"], rows)
    print_table(
        "Their targets",
        ["", "Measured", "Target", ""],
        [
            ["`--help`", f"{help_seconds:.2f} s", "0.3 s", verdict(help_seconds <= 0.3)],
            [
                "A run with nothing new, against a trivial flow",
                f"{idle:.2f} s / {trivial:.2f} s = {idle / trivial:.2f}",
                "1.5",
                verdict(idle <= 1.5 * trivial),
            ],
            ["Traces/s through `run`, start-up included", f"{rate:.1f}", "10", verdict(rate >= 10)],
            ["Peak memory of that run", f"{memory:,.0f} MB", "2 GB", verdict(memory < 2000)],
            ["One warm `ragvigil.score`, median", f"{warm:.3f} s", "0.3 s", verdict(warm < 0.3)],
        ],
    )


if __name__ == "__main__":
    main(**options(__doc__, traces=900))
