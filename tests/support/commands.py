"""Calling ragvigil as its users do, and reading what it wrote as they would."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
from click.testing import CliRunner
from deltalake import DeltaTable

from ragvigil.cli import main
from ragvigil.store.files import storage_options, write_bytes

RAGVIGIL = str(Path(sys.executable).with_name("ragvigil"))
PREFECT = str(Path(sys.executable).with_name("prefect"))

OUTCOMES = ("duplicates", "quarantined", "ignored", "sampled_out", "scored", "pending")
GOOD = "The depot opens at seven on weekdays."
BAD = "The depot opens at noon on Sundays, and visitors get free soup."


def cli(*args, input=None):
    """In this process, which has the models loaded already."""
    return CliRunner().invoke(main, list(map(str, args)), input=input, catch_exceptions=False)


def shell(*args, **options):
    """In a process of its own."""
    command = list(map(str, args))
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def run(*args, exit_code=0, command="run"):
    """Run the monitor, check that its counts add up, and return its summary."""
    result = cli(command, *args, "--json", "--no-prefect")
    assert result.exit_code == exit_code, result.stderr
    summary = json.loads(result.stdout)
    assert summary["read"] + summary["carried_in"] == sum(summary[name] for name in OUTCOMES)
    return summary


def record(number, answer=GOOD, **fields):
    return {
        "trace_id": f"t{number}",
        "user_input": "When does the depot open?",
        "retrieved_contexts": [GOOD, "Parking costs two euros."],
        "response": answer,
    } | fields


def write_records(uri, records):
    lines = (line if isinstance(line, str) else json.dumps(line) for line in records)
    write_bytes(str(uri), "".join(f"{line}\n" for line in lines).encode())


def age(path, days):
    then = time.time() - days * 86400
    os.utime(path, (then, then))


def delta_table(output, name):
    return DeltaTable(f"{output}/{name}", storage_options=storage_options(str(output)))


def rows(output, name):
    return pa.table(delta_table(output, name).scan()).to_pylist()


def trace_ids(output):
    return sorted(row["trace_id"] for row in rows(output, "scores"))
