"""`ragvigil run` in a process that can be killed. It is forked with its imports done."""

import os
import resource

import botocore.session  # noqa: F401
import httpx  # noqa: F401
import s3fs  # noqa: F401

import ragvigil.cli.launching
import ragvigil.judges.local.passages
import ragvigil.metrics.running
import ragvigil.validation.suite  # noqa: F401
from ragvigil.cli import main
from ragvigil.store import upkeep


def run(arguments, environment, log, largest_file):
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    upkeep.BATCHES_BETWEEN_TIDYING = 4  # So that faults meet compaction too.
    main(arguments)
