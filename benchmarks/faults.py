"""Seeded schedules of faults, each followed by one clean run and a check of the four promises.

Real processes run against a real S3 server (SeaweedFS if it is installed, else moto) through a
proxy that spoils requests. The judge is a stand-in. tests/faults has the faults and the checks.

By default a seeded fiftieth of each fault's schedules is run, and at least one, on every core.
`--share 1` runs them all.
"""

import multiprocessing
import random
import shutil
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.report import options, print_table
from tests.faults import schedules
from tests.faults.world import World, services
from tests.support.environment import isolate
from tests.support.servers import moto_server, seaweedfs_server

KILLED = "killed_before_each_write"
SEEDS = {  # The slowest first, so that no core ends up waiting for one.
    **dict.fromkeys(schedules.SLOW, 3),
    **dict.fromkeys(schedules.IN_A_BUCKET, 5),
    **dict.fromkeys(schedules.ANYWHERE, 12),
    **dict.fromkeys(schedules.ON_DISK, 24),
}


def holds(url: str, baseline: schedules.Baseline, name: str, number: int) -> bool:
    """`number` is the seed, or the write before which the run is killed."""
    with tempfile.TemporaryDirectory() as folder, services(url) as parts:
        try:
            if name == KILLED:
                world = World(parts, folder)
                schedules.kill_before_write(world, number)
                world.check_promises(baseline.tables)
            else:
                schedules.survive(getattr(schedules, name), number, parts, folder, baseline)
        except Exception:
            print(name, number, traceback.format_exc(), file=sys.stderr)
            return False
    print(".", end="", file=sys.stderr, flush=True)
    return True


def sample(count: int, share: float) -> list[int]:
    """One number from each of so many equal stretches of the range."""
    rng, size = random.Random(0), max(round(share * count), 1)
    return [rng.randrange(n * count // size, (n + 1) * count // size) for n in range(size)]


def main(share: float, only: str) -> None:
    port = isolate()
    with tempfile.TemporaryDirectory() as scratch:
        weed = partial(seaweedfs_server, Path(scratch), port)
        with weed() if shutil.which("weed") else moto_server(port) as url:
            with services(url) as parts:
                baseline = schedules.Baseline(parts, scratch)
            counts = {fault.__name__: seeds for fault, seeds in SEEDS.items()}
            counts[KILLED] = baseline.writes
            with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
                start = partial(pool.submit, holds, url, baseline)
                started = {
                    name: [start(name, number) for number in sample(counts[name], share)]
                    for name in (only.split(",") if only else counts)
                }

    rows = [
        [name.replace("_", " "), counts[name], len(runs), sum(run.result() for run in runs)]
        for name, runs in started.items()
    ]
    possible, tried, held = map(sum, list(zip(*rows, strict=True))[1:])
    header = ["Fault", "Schedules", "Run", "Promises held"]
    title = f"Faults: {tried} of {possible} schedules"
    print_table(title, header, [*rows, ["all", possible, tried, held]])
    sys.exit(held < tried)


if __name__ == "__main__":
    main(**options(__doc__, share=0.02, only=""))
