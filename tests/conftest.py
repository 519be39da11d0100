import os
import sys
import uuid

import pytest
from hypothesis import settings

from ragvigil.storage import locate
from tests.support.servers import free_port, running

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests must never reach the accounts of the person who runs them.
for name in list(os.environ):
    if name.startswith(("AWS_", "OPENAI_", "RAGVIGIL_")):
        del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test-key",
    AWS_SECRET_ACCESS_KEY="test-secret",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}",
)


@pytest.fixture(scope="session")
def moto():
    port = int(os.environ["AWS_ENDPOINT_URL"].rsplit(":", 1)[1])
    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port):
        yield


@pytest.fixture
def s3(moto):
    """The URI of a new, empty bucket."""
    bucket = f"test-{uuid.uuid4().hex[:12]}"
    locate(f"s3://{bucket}")[0].call_s3("create_bucket", Bucket=bucket)
    return f"s3://{bucket}"
