"""Each command and Python function, on one trace and on many.

Wall time of the whole process, start-up included, with the local judge and the three
reference-free metrics. The traces are RAGTruth QA's test split. Quick commands report the median of
five runs. Flows run against one Prefect server on loopback, unless the row says otherwise.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import ragvigil
from benchmarks.measuring import Measured, measure, ragtruth_test_traces, write_jsonl
from benchmarks.report import print_table, verdict
from tests.support.commands import RAGVIGIL
from tests.support.environment import isolate
from tests.support.servers import prefect_server

TRIVIAL_FLOW = "from prefect import flow\n@flow\ndef trivial(): pass\ntrivial()"


def typical(*command: object) -> Measured:
    return sorted(measure(*command) for _ in range(5))[2]


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    isolate()
    traces = ragtruth_test_traces()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PREFECT_HOME"] = f"{folder}/prefect"
        one, many = (
            write_jsonl(Path("one.jsonl"), traces[:1]),
            write_jsonl(Path("all.jsonl"), traces),
        )
        measure(RAGVIGIL, "score", one)  # Downloads and prepares the models, if need be.
        Path("trivial.py").write_text(TRIVIAL_FLOW)

        with prefect_server(Path(folder, "prefect")) as variables:
            os.environ.update(variables)
            runs = [measure(RAGVIGIL, "run", file, "--output", file.stem) for file in (one, many)]
            nothing_new = (RAGVIGIL, "run", many, "--output", many.stem)
            pairs = [
                (measure(sys.executable, "trivial.py"), measure(*nothing_new)) for _ in range(7)
            ]
        del os.environ["PREFECT_API_URL"]
        trivial, idle = (median(run.seconds for run in side) for side in zip(*pairs, strict=True))

        def on_both(*args: object, using: Callable[..., Measured] = typical) -> list[str]:
            commands = ([str(arg).format(file.stem) for arg in args] for file in (one, many))
            return [f"{using(RAGVIGIL, *command).seconds:.2f} s" for command in commands]

        rows = [
            ["`run`", *(f"{run.seconds:.2f} s" for run in runs)],
            [
                "`run`, with no server set",
                *on_both("run", "{}.jsonl", "--output", "{}-1", using=measure),
            ],
            [
                "`run --no-prefect`",
                *on_both("run", "{}.jsonl", "--output", "{}-2", "--no-prefect", using=measure),
            ],
            ["`score`", *on_both("score", "{}.jsonl", using=measure)],
            ["`inspect`", *on_both("inspect", "{}.jsonl")],
            ["`worst`", *on_both("worst", "--output", "{}")],
            ["`backtest`", *on_both("backtest", "--output", "{}")],
        ]
        ragvigil.score(traces[0])
        ragvigil.load_scores("one")
        warm = median(seconds(lambda t=trace: ragvigil.score(t)) for trace in traces[6::18])
        evaluations = (
            seconds(lambda p=part: ragvigil.evaluate(p)) for part in (traces[7:8], traces)
        )
        loads = (seconds(lambda o=output: ragvigil.load_scores(o)) for output in ("one", "all"))
        rows.append(["`ragvigil.evaluate`, warm", *(f"{s:.2f} s" for s in evaluations)])
        rows.append(["`ragvigil.load_scores`, warm", *(f"{s:.2f} s" for s in loads)])
        help_seconds = typical(RAGVIGIL, "--help").seconds

    rate, memory = len(traces) / runs[1].seconds, runs[1].megabytes
    print_table("Commands and functions", ["", "1 trace", f"{len(traces)} traces"], rows)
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
            ["Traces/s through `run`, start-up included", f"{rate:.1f}", "15", verdict(rate >= 15)],
            ["Peak memory of that run", f"{memory:,.0f} MB", "2 GB", verdict(memory < 2000)],
            ["One warm `ragvigil.score`, median", f"{warm:.3f} s", "0.3 s", verdict(warm < 0.3)],
        ],
    )


if __name__ == "__main__":
    main()
