"""A child process that reads, validates and scores, so that a crash there does not end the run.

Unlike multiprocessing, this does not import the user's main script again, and ends with its parent.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, TypeVar

from ragvigil.errors import RagvigilError, guarded, is_debugging
from ragvigil.metrics.isolation import Died

T = TypeVar("T")

_MOST_CPU_SECONDS = 3600
_CGROUP = Path("/sys/fs/cgroup")
_SHARE_OF_MEMORY = 0.9
_SECONDS_BETWEEN_CHECKS = 0.02


class Child:
    """Started by the first call, and again by the call after its death."""

    def __init__(self) -> None:
        self._process: Any = None

    def call(self, function: Callable[[], T], cpu_seconds: float = _MOST_CPU_SECONDS) -> T:
        """Past `cpu_seconds` the process is killed, so an endless loop raises `Died` too."""
        import cloudpickle  # Settings may hold a user's own metric objects.

        request = cloudpickle.dumps(function)
        self._process = self._process or _start()
        process: Any = self._process
        try:
            with _killed_before_the_container(process):
                pickle.dump((request, cpu_seconds), process.stdin)
                process.stdin.flush()
                outcome: T = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            code = process.wait()
            self.close()
            raise Died(_cause(code, cpu_seconds)) from None
        if isinstance(outcome, RagvigilError):
            raise outcome
        return outcome

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


def _cause(code: int, cpu_seconds: float) -> str:
    if sys.platform != "win32" and code == -signal.SIGPROF:
        return (
            f"It took over {cpu_seconds:g} s of CPU time. "
            "Check any regular expression or metric of your own."
        )
    how = f"signal {-code}" if code < 0 else f"exit code {code}"
    return f"The process died ({how}). Check its memory, and any metric of your own."


@contextmanager
def _killed_before_the_container(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Kill the child near the container's memory limit, at which Kubernetes kills the parent too.

    The parent watches, since native code that fills the memory may block the child's own threads.
    """
    done = threading.Event()

    def watch() -> None:
        with suppress(OSError, ValueError):  # No cgroup of version 2, or no limit.
            limit = int((_CGROUP / "memory.max").read_text())
            while not done.wait(_SECONDS_BETWEEN_CHECKS):
                # The first line is "anon <bytes>": all but the cache, which can be given back.
                if int((_CGROUP / "memory.stat").read_text().split()[1]) > _SHARE_OF_MEMORY * limit:
                    process.kill()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # What a crashing library prints may quote the trace.
        stderr=None if is_debugging() else subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
    )


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a metric prints must not pass for a reply.
    requests: SimpleQueue[tuple[bytes, float]] = SimpleQueue()
    threading.Thread(target=_receive, args=(sys.stdin.buffer, requests), daemon=True).start()
    with suppress(OSError):  # Linux then ends this process first, when memory runs out.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        while True:
            request, cpu_seconds = requests.get()
            if sys.platform != "win32":
                signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            pickle.dump(_outcome(request), replies)
            replies.flush()
    finally:
        os._exit(1)  # Libraries' threads would keep it alive.


def _outcome(request: bytes) -> object:
    try:
        return guarded(lambda: pickle.loads(request)())()
    except RagvigilError as error:
        return error


def _receive(stream: IO[bytes], requests: "SimpleQueue[tuple[bytes, float]]") -> None:
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)  # The parent has gone.
