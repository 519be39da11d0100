"""Timing whole commands, and the traces to time them on."""

import gzip
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from examples.make_traces import make_record
from tests.support import SHARED


@dataclass(frozen=True, order=True)
class Measured:
    seconds: float
    megabytes: float
    stdout: str


def measure(*command: object, **options: Any) -> Measured:
    """The wall time of a command, and the peak memory of its largest process."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed: {err.read()[-2000:]}")
        return Measured(seconds, usage.ru_maxrss / 1024, out.read())


def made_up_traces(count: int, start: datetime, span: timedelta, first: int = 0) -> Iterator[dict]:
    """Short support-bot traces, spread evenly over a time."""
    rng = random.Random(first)
    for number in range(count):
        record = make_record(rng, first + number, start + span * number / count, bad_share=0.05)
        yield record | {"metadata": {"tenant": f"tenant-{rng.randrange(5)}"}}


def ragtruth_test_traces() -> list[dict]:
    """900 real answers, with three passages and 2,100 characters a trace."""
    with gzip.open(SHARED / "labelled/ragtruth_qa.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [row for row in map(json.loads, file) if row["split"] == "test"]
    return [
        {k: row[k] for k in ("id", "user_input", "retrieved_contexts", "response")} for row in rows
    ]


def write_jsonl(path: Path, records: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in records)
    return path
