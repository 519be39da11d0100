"""The faults. Each takes a world and a seeded generator, and makes one or more troubled runs."""

import itertools
import random
import time

from ragvigil.store.files import locate
from tests.faults.world import FILES, WHERE_FROM, World
from tests.support.commands import write_records
from tests.support.stand_in import error

LONGER_THAN_S3_CLIENTS_WAIT = 31


class Baseline:
    """A run without faults: its tables, and how many requests of each kind it made."""

    def __init__(self, services, folder):
        world, methods = World(services, folder), []
        world.proxy.decide = lambda method, path: methods.append(method)
        assert world.run() == 0, world.logs
        self.tables = world.tables(but=WHERE_FROM)
        self.requests = len(methods)
        self.writes = sum(map(is_write, methods))
        self.judge_requests = len(world.judge.requests)


def is_write(method):
    return method in ("PUT", "POST", "DELETE")


def kill_before_write(world, number):
    writes = itertools.count()

    def decide(method, path):
        if is_write(method) and next(writes) >= number:
            process.kill()
            return "drop"
        return None

    world.proxy.decide = decide
    process = world.start()
    world.finish(process)


def killed_twice(world, rng, baseline):
    kill_before_write(world, rng.randrange(baseline.writes))
    kill_before_write(world, rng.randrange(20))


def killed_on_disk(world, rng, baseline):
    """No proxy sees writes to a folder, so the kill comes a moment after a judge's request."""
    process, wanted = world.start(), rng.randint(1, baseline.judge_requests // 2)
    while process.is_alive() and len(world.judge.requests) < wanted:
        time.sleep(0.002)
    time.sleep(rng.uniform(0, 0.4))
    process.kill()
    world.finish(process)


def s3_flakes(world, rng, baseline):
    faults = ["503", "drop", "lose reply"]
    world.proxy.decide = lambda *_: rng.choice(faults) if rng.random() < 0.03 else None
    assert world.run() in (0, 3)


def s3_loses_a_commits_reply(world, rng, baseline):
    def decide(method, path):
        is_commit = method == "PUT" and "_delta_log" in path and path.endswith(".json")
        return "lose reply" if is_commit and rng.random() < 0.25 else None

    world.proxy.decide = decide
    assert world.run() in (0, 3)


def s3_goes_down(world, rng, baseline):
    requests, last_good = itertools.count(), rng.randrange(baseline.requests // 2)
    fault = rng.choice(["503", "drop"])
    world.proxy.decide = lambda *_: fault if next(requests) > last_good else None
    assert world.run() == 3


def s3_times_out(world, rng, baseline):
    requests, stalled = itertools.count(), rng.randrange(baseline.requests // 2)

    def decide(method, path):
        if next(requests) != stalled:
            return None
        time.sleep(LONGER_THAN_S3_CLIENTS_WAIT)
        return "drop"

    world.proxy.decide = decide
    assert world.run() in (0, 3)


def judge_goes_away(world, rng, baseline):
    requests, last_good = itertools.count(), rng.randrange(baseline.judge_requests // 2)
    world.judge.intercept = lambda request: error(503) if next(requests) > last_good else None
    assert world.run() in (0, 3)
    world.judge.go_away()
    for _ in range(rng.randint(1, 4)):
        assert world.run() == 3


def channel_goes_away(world, rng, baseline):
    world.hook.is_down = True
    for _ in range(rng.randint(1, 3)):
        assert world.run() == 0
    assert world.hook.messages == []


def runs_overlap(world, rng, baseline):
    processes = []
    for _ in range(rng.randint(2, 3)):
        processes.append(world.start())
        time.sleep(rng.uniform(0, 0.7))
    assert {world.finish(process) for process in processes} == {0}, world.logs


def object_changes(world, rng, baseline):
    """Between being listed and being read, an object grows, is rewritten or is deleted."""
    change = rng.choice(["append", "overwrite", "delete"])
    name = "rotated.jsonl" if change == "delete" else "b.jsonl"
    uri, whole = f"{world.source}/{name}", FILES[name]
    if change != "delete":
        part = rng.randrange(1, len(whole) - 1)
        write_records(uri, whole[:part] if change == "append" else rng.sample(whole[:-1], part))
    reads = itertools.count()

    def decide(method, path):
        if name in path and next(reads) == 0:
            fs, key = locate(uri)
            fs.rm_file(key) if change == "delete" else write_records(uri, whole)

    world.proxy.decide = decide
    assert world.run() == 0, world.logs


def disk_fills(world, rng, baseline):
    """Stood in for by a limit on the size of a file, which fails a write part-way just the same."""
    assert world.run(largest_file=rng.randrange(500, 12_000)) == 3, world.logs


# By where they keep their output.
ON_DISK = (killed_on_disk, disk_fills)
IN_A_BUCKET = (killed_twice, s3_flakes, s3_loses_a_commits_reply)
ANYWHERE = (judge_goes_away, channel_goes_away, runs_overlap, object_changes)
SLOW = (s3_goes_down, s3_times_out)


def survive(fault, seed, services, folder, baseline):
    rng = random.Random(f"{fault.__name__} {seed}")
    on_disk = fault in ON_DISK or (fault in ANYWHERE and seed % 4 != 0)
    world = World(services, folder, on_disk)
    fault(world, rng, baseline)
    world.check_promises(baseline.tables)
    return world
