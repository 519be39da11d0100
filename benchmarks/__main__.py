"""Run every benchmark, or those named, each in a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def main() -> int:
    runnable = (path for path in sorted(HERE.glob("[a-z]*.py")) if "__main__" in path.read_text())
    names = sys.argv[1:] or [path.stem for path in runnable]
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    sys.stdout.flush()
    failed = [n for n in names if subprocess.call([sys.executable, "-m", f"benchmarks.{n}"])]
    if failed:
        print(f"Did not finish: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
