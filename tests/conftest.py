import logging
import os

import pytest
from hypothesis import settings

from tests.support import ROOT
from tests.support.environment import isolate, new_bucket
from tests.support.servers import moto_server, prefect_server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

S3_PORT = isolate()
SLOWEST = (
    "monitor/test_deployments.py",
    "faults/test_promises.py",
    "monitor/test_privacy.py",
    "test_docs.py",
    "monitor/test_bad_input.py",
    "monitor/test_isolation.py",
    "monitor/test_flows.py",
    "write_back/test_real_tools.py",
)


def pytest_collection_modifyitems(items):
    """`make test` gives each worker a file at a time. A slow one must not be left to the end."""
    ranks = {ROOT / "tests" / name: rank for rank, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(autouse=True)
def _own_logging(monkeypatch):
    """A command that runs in this process would take the log away from later tests."""
    log = logging.getLogger("ragvigil")
    monkeypatch.setattr(log, "handlers", [*log.handlers])
    monkeypatch.setattr(log, "propagate", True)


@pytest.fixture(scope="session", autouse=True)
def _prefect_home(tmp_path_factory):
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))


@pytest.fixture(scope="session")
def moto():
    with moto_server(S3_PORT) as url:
        yield url


@pytest.fixture
def s3(moto):
    """The URI of a new, empty bucket."""
    return new_bucket()


@pytest.fixture(scope="session")
def prefect(tmp_path_factory):
    with prefect_server(tmp_path_factory.mktemp("prefect-server")) as variables:
        yield variables
