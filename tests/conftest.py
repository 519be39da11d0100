import os

import pytest
from hypothesis import settings

from tests.support.environment import isolate, new_bucket
from tests.support.servers import moto_server, prefect_server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

S3_PORT = isolate()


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
