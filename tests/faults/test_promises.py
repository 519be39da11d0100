"""A seeded share of the fault schedules. `python -m benchmarks.faults` runs more."""

import pytest

from tests.faults import schedules
from tests.faults.world import World, services

QUICK = (*schedules.ON_DISK, *schedules.IN_A_BUCKET, *schedules.ANYWHERE)


@pytest.fixture(scope="module")
def parts(moto):
    with services(moto) as parts:
        yield parts


@pytest.fixture(scope="module")
def baseline(parts, tmp_path_factory):
    return schedules.Baseline(parts, tmp_path_factory.mktemp("baseline"))


@pytest.mark.parametrize("fault", QUICK, ids=lambda fault: fault.__name__)
def test_the_promises_hold(fault, parts, baseline, tmp_path):
    schedules.survive(fault, 0, parts, tmp_path, baseline)


@pytest.mark.parametrize("share", [0.05, 0.2, 0.45, 0.9])
def test_a_killed_run_loses_nothing(share, parts, baseline, tmp_path):
    world = World(parts, tmp_path)
    schedules.kill_before_write(world, int(share * baseline.writes))
    world.check_promises(baseline.tables)


def test_a_stored_reply_is_not_bought_again(parts, baseline, tmp_path):
    world = World(parts, tmp_path)
    world.proxy.decide = lambda method, path: "drop" if "_staging/" in path else None
    assert world.run() == 3
    assert world.judge.requests

    world.check_promises(baseline.tables)
    assert len(world.judge.requests) <= baseline.judge_requests
