"""Whether runs slow down with history: hourly runs, without Prefect, on a supplied clock.

Each run finds 50 new traces in a date folder. A stand-in gives the scores, and validation applies
the built-in rules without Great Expectations, since those two constant costs would hide any growth.
Delta expires old files by the real clock, so its day of grace is cut to about 24 simulated runs.

A second store is stopped before its hundredth run. The two then take turns through 40 further
hours, a whole cycle of compaction. These runs build the dashboard; before them, one a day does.

By default the history is 240 runs, or ten days. `--runs 8760` is a year, and takes half an
hour. With `--folder`, it keeps the history there, and carries on from it.
"""

import os
import random
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

from benchmarks.measuring import made_up_traces, write_jsonl
from benchmarks.report import options, print_table, verdict
from ragvigil import tasks
from ragvigil.flows.order import score_new_traces
from ragvigil.judgement import Judgement
from ragvigil.metrics import Plan
from ragvigil.pipeline import selection, steps
from ragvigil.pipeline.batch import Result
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import Settings
from ragvigil.store import upkeep
from ragvigil.trace import Trace

START = datetime(2026, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
TRACES_AN_HOUR = 50
COMPARED_RUNS = 40


class StandInScores(Workers):
    def score(self, plans: Sequence[Plan]) -> list[Result]:
        return [[self._judge(plan.trace, each.metric) for each in plan.choices] for plan in plans]

    def _judge(self, trace: Trace, metric: str) -> Judgement:
        good = random.Random(trace.trace_id + metric).random() < 0.9
        return Judgement(
            metric=metric,
            variant=metric,
            judge="stand-in",
            status="scored",
            score=float(good),
            evidence={"claims": [{"text": trace.response, "supported": good}]},
        )


def run_hour(folder: Path, hour: int, with_dashboard: bool = True) -> float:
    """Deliver that hour's traces, and time the run that follows."""
    start = START + hour * HOUR
    now = start + HOUR
    path = folder / f"traces/{start:year=%Y/month=%m/day=%d/%H}.jsonl"
    write_jsonl(path, made_up_traces(TRACES_AN_HOUR, start, HOUR, first=hour * TRACES_AN_HOUR))
    os.utime(path, (now.timestamp(), now.timestamp()))
    settings = Settings(
        source=str(folder / "traces"),
        output=str(folder / "out"),
        segments=["model", "metadata.tenant"],
    )
    report = steps.report if with_dashboard else lambda summary, *_: summary
    validate = partial(selection.keep_valid, quick=True)
    with tasks.without_prefect(), patch.multiple(steps, validate=validate, report=report):
        began = time.perf_counter()
        spec = RunSpec(settings, "scheduled", clock=lambda: now)
        summary = score_new_traces(spec, StandInScores(settings))
    assert summary.counts.scored == TRACES_AN_HOUR
    return time.perf_counter() - began


def age(folder: Path, runs: int) -> int:
    """Bring a store up to a number of runs, and return the hour that comes next."""
    done = sum(1 for _ in folder.glob("traces/*/*/*/*.jsonl"))
    for hour in range(done, runs):
        run_hour(folder, hour, with_dashboard=hour % 24 == 0 or hour == runs - 1)
    return max(done, runs)


def main(runs: int, folder: str) -> None:
    upkeep.GRACE = "interval 5 seconds"
    with tempfile.TemporaryDirectory() as scratch:
        old, young = Path(folder or f"{scratch}/old"), Path(scratch, "young")
        runs, first = age(old, runs - 1) + 1, age(young, 99)
        pairs = [
            (run_hour(young, first + later), run_hour(old, runs - 1 + later))
            for later in range(COMPARED_RUNS)
        ]
        megabytes = sum(f.stat().st_size for f in (old / "out").rglob("*") if f.is_file()) / 1e6

    rows = []
    for name, statistic in (("Median run", median), ("Mean run, compaction included", mean)):
        early, late = map(statistic, zip(*pairs, strict=True))
        ratio = late / early
        rows.append(
            [name, f"{early:.3f} s", f"{late:.3f} s", f"{ratio:.2f}", verdict(ratio <= 1.5)]
        )
    header = ["", "From run 100", f"From run {runs:,}", "Ratio (target: 1.5)", ""]
    print_table(f"A history of {runs:,} hourly runs", header, rows)
    print(f"\nThe store then holds {runs * TRACES_AN_HOUR:,} traces in {megabytes:,.0f} MB.")


if __name__ == "__main__":
    main(**options(__doc__, runs=240, folder=""))
