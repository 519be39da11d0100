"""A real Dask scheduler, and workers of one core each."""

import os
import sys
from contextlib import ExitStack, contextmanager

from tests.support.servers import free_port, running, wait_until

DASK = [sys.executable, "-m", "dask"]


@contextmanager
def dask_cluster(workers, env=None):
    """Yields the scheduler's address and the workers' processes."""
    from distributed import Client

    port, cores = free_port(), sorted(os.sched_getaffinity(0))
    address = f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running([*DASK, "scheduler", "--port", port, *quiet], port, env=env))
        processes = []
        for number in range(workers):
            one_core = ["taskset", "--cpu-list", cores[number % len(cores)]]
            command = [*one_core, *DASK, "worker", address, "--nthreads", 1, "--no-nanny", *quiet]
            processes.append(stack.enter_context(running(command, env=env)))
        with Client(address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == workers, "the Dask workers")
        yield address, processes
