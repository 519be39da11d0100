"""Seeded schedules of faults, each followed by one clean run and a check of the four promises.

Real processes run against a real S3 server (SeaweedFS if it is installed, else moto) through a
proxy that spoils requests. The judge is a stand-in. tests/faults has the faults and the checks.
"""

import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.report import print_table
from tests.faults import schedules
from tests.faults.world import World, services
from tests.support.environment import isolate
from tests.support.servers import moto_server, seaweedfs_server

SEEDS = {
    **dict.fromkeys(schedules.ON_DISK, 24),
    **dict.fromkeys(schedules.ANYWHERE, 12),
    **dict.fromkeys(schedules.IN_A_BUCKET, 5),
    **dict.fromkeys(schedules.SLOW, 3),
}


def holds(schedule: Callable[[Path], object]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        try:
            schedule(Path(folder))
        except AssertionError:
            print(schedule, traceback.format_exc(), file=sys.stderr)
            return False
    print(".", end="", file=sys.stderr, flush=True)
    return True


def main(names: list[str]) -> None:
    port = isolate()
    with tempfile.TemporaryDirectory() as scratch:
        weed = partial(seaweedfs_server, Path(scratch), port)
        server = weed() if shutil.which("weed") else moto_server(port)
        with server as url, services(url) as parts:
            baseline = schedules.Baseline(parts, scratch)

            def killed(number: int, folder: Path) -> None:
                world = World(parts, folder)
                schedules.kill_before_write(world, number)
                world.check_promises(baseline.tables)

            groups = {
                "killed_before_each_write": [partial(killed, n) for n in range(baseline.writes)]
            }
            for fault, seeds in SEEDS.items():
                survive = partial(schedules.survive, fault, baseline=baseline)
                groups[fault.__name__] = [partial(survive, seed, parts) for seed in range(seeds)]
            results = {name: list(map(holds, groups[name])) for name in names or groups}

    results["all"] = [held for group in results.values() for held in group]
    rows = [[name.replace("_", " "), len(held), sum(held)] for name, held in results.items()]
    print_table("Faults", ["Fault", "Schedules", "Promises held"], rows)
    sys.exit(not all(results["all"]))


if __name__ == "__main__":
    main(sys.argv[1:])
