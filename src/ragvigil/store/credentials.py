"""deltalake has its own S3 client. It is given what s3fs uses, so that the two always agree."""

from functools import cache
from typing import Any

from ragvigil.store.files import S3, locate


def storage_options(output: str) -> dict[str, str]:
    """Ask again before each use: temporary credentials are renewed during a long run."""
    if not output.startswith(S3):
        return {}
    options = _place(output) | {"max_retries": "4", "retry_timeout": "60s"}
    keys = _credentials().get_frozen_credentials()
    options |= {"aws_access_key_id": keys.access_key, "aws_secret_access_key": keys.secret_key}
    if keys.token:
        options["aws_session_token"] = keys.token
    return options


@cache
def _place(output: str) -> dict[str, str]:
    fs, path = locate(output)
    bucket, _, prefix = path.partition("/")
    # deltalake follows no redirect to the bucket's region, so the bucket is asked for it.
    reply = fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{prefix}/".lstrip("/"), MaxKeys=1)
    region = reply["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
    place = {"aws_region": region or fs.s3.meta.region_name or "us-east-1"}
    endpoint = fs.s3.meta.endpoint_url
    if not endpoint.endswith(".amazonaws.com"):
        place |= {"aws_endpoint_url": endpoint, "aws_allow_http": "true"}
    return place


@cache
def _credentials() -> Any:
    import botocore.session

    return botocore.session.get_session().get_credentials()
