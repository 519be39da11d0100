"""Run every benchmark, or those named, each in a process of its own.

Groups that would take long have a smaller size by default. `python -m benchmarks.NAME --help` says
how to run the full one.
"""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.report import print_table

HERE = Path(__file__).parent


def run(name: str) -> tuple[str, str]:
    """Its wall time, and how it ended."""
    print(f"\n## {name}", flush=True)
    start = time.perf_counter()
    code = subprocess.call([sys.executable, "-u", "-m", f"benchmarks.{name}"])
    seconds, ending = f"{time.perf_counter() - start:.0f} s", "failed" if code else "finished"
    print(f"\n`{name}` {ending} after {seconds}.", flush=True)
    return seconds, ending


def main() -> int:
    runnable = (path for path in sorted(HERE.glob("[a-z]*.py")) if "__main__" in path.read_text())
    names = sys.argv[1:] or [path.stem for path in runnable]
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    rows = [(name, *run(name)) for name in names]
    print_table("The groups", ["Group", "Wall time", ""], rows)
    return any(ending == "failed" for *_, ending in rows)


if __name__ == "__main__":
    sys.exit(main())
