"""An environment in which nothing can reach the accounts of the person who runs the tests."""

import os
import uuid

from ragvigil.store.files import locate
from tests.support.servers import free_port

KEY_ID, SECRET = "test-key", "test-secret-MARKER-0f3a"
_OF_CLOUDS = ("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_")
_OF_TOOLS = ("LANGFUSE_", "MLFLOW_", "PHOENIX_")


def isolate():
    """Returns the port at which an S3 server is then expected."""
    for name in list(os.environ):
        if name.startswith(
            (*_OF_CLOUDS, *_OF_TOOLS, "OPENAI_", "RAGVIGIL_", "PREFECT_API_", "PREFECT_PROFILE")
        ):
            del os.environ[name]
    # Or else each of many processes compiles ragvigil again, as no installed copy does.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    port = free_port()
    os.environ.update(
        AWS_ACCESS_KEY_ID=KEY_ID,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_MAX_ATTEMPTS="2",  # Tests of an outage would otherwise spend their time waiting.
        PREFECT_RUNNER_POLL_FREQUENCY="2",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
    )
    return port


def new_bucket():
    bucket = f"test-{uuid.uuid4().hex[:12]}"
    locate(f"s3://{bucket}")[0].call_s3("create_bucket", Bucket=bucket)
    return f"s3://{bucket}"
