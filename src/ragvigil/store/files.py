"""Folders and buckets, behind fsspec."""

import errno
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from ragvigil.errors import RagvigilError, RunError, UsageError

S3 = "s3://"
_CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceObject:
    """A file or S3 object, as it was when it was listed."""

    uri: str
    size: int
    modified: datetime
    version: str
    """Changes whenever the content does."""


def locate(uri: str) -> tuple[AbstractFileSystem, str]:
    """The file system of a URI, and the path in it. Listings are never cached."""
    if uri.startswith(S3):
        return _s3(), uri.removeprefix(S3)
    return LocalFileSystem(), str(Path(uri).absolute())


@cache
def _s3() -> AbstractFileSystem:
    import s3fs

    # s3fs alone retries, since it also covers a body that breaks off.
    s3fs.set_custom_error_handler(_is_server_error)
    return s3fs.S3FileSystem(
        use_listings_cache=False, config_kwargs={"retries": {"total_max_attempts": 1}}
    )


def _is_server_error(error: Exception) -> bool:
    response = getattr(error, "response", None) or {}
    return bool(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500)


def write_bytes(uri: str, data: bytes) -> None:
    """Write a whole file, with its folders. Readers see all of it or none."""
    fs, path = locate(uri)
    if uri.startswith(S3):
        fs.pipe_file(path, data)
        return
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        partial.write_bytes(data)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def storage_errors(uri: str) -> Iterator[None]:
    """Turn a storage fault into a RagvigilError that names its cause and remedy."""
    try:
        yield
    except RagvigilError:
        raise
    except Exception as error:
        explained = _explain(error, uri)
        if explained is None:
            raise
        raise explained from None


def _explain(error: Exception, uri: str) -> RagvigilError | None:
    # Told apart by name, so that a run on folders never has to import botocore.
    library, kind = type(error).__module__.split(".")[0], type(error).__name__
    response = getattr(error.__cause__, "response", None) or {}
    code = response.get("Error", {}).get("Code")
    detail = " ".join(str(error).split())[:200].rstrip(".")
    remote = uri.startswith(S3)

    if code == "NoSuchBucket":
        return UsageError(
            f"The bucket of {uri} does not exist. Check its name and AWS_ENDPOINT_URL."
        )
    if kind in {"NoCredentialsError", "PartialCredentialsError", "ProfileNotFound"}:
        return UsageError(f"No AWS credentials for {uri} ({detail}). Set {_CREDENTIALS}.")
    if kind == "ParamValidationError":
        return UsageError(f"{uri} is not a valid S3 address. Write it as s3://bucket/prefix.")
    if isinstance(error, PermissionError) and remote:
        return UsageError(
            f"S3 refused access to {uri} ({code or detail}). Check {_CREDENTIALS}, "
            "and the permissions in docs/deployment.md."
        )
    if isinstance(error, PermissionError | NotADirectoryError | FileExistsError) and not remote:
        return UsageError(f"Cannot use {uri}: {error.strerror}. Mend that, or name another folder.")
    if getattr(error, "errno", None) == errno.ENOSPC or "No space left" in str(error):
        return RunError(f"The disk that holds {uri} is full. Free some space and run again.")
    if isinstance(error, OSError) or library in {"botocore", "aiobotocore", "aiohttp", "_internal"}:
        check = "the network and AWS_ENDPOINT_URL" if remote else "the disk"
        return RunError(f"Storage failed at {uri} ({detail or kind}). Check {check}; run again.")
    return None
