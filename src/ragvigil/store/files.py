"""Folders and buckets, behind fsspec."""

import errno
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from ragvigil.errors import RagvigilError, RunError, UsageError
from ragvigil.store.clouds import CLOUDS, Cloud, FileInfo

_PROBE = "_conditional-write"
_PARTIAL = re.compile(r"/\.[^/]+\.[0-9a-f]{32}$")
_CLIENTS = {"botocore", "aiobotocore", "aiohttp", "gcsfs", "google", "azure", "_internal"}
_NO_CREDENTIALS = {"NoCredentialsError", "PartialCredentialsError", "ProfileNotFound"}


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceObject:
    """A file or an object in a bucket, as it was when it was listed."""

    uri: str
    size: int
    modified: datetime
    version: str
    """Changes whenever the content does."""
    path: str | None = None
    """Where the file is, if its name is not UTF-8. `uri` then spells such bytes like \\xe9."""

    @classmethod
    def listed(cls, uri: str, entry: FileInfo) -> "SourceObject":
        tag = entry.get("ETag") or entry.get("generation") or entry.get("etag")
        # The inode's time also moves when a tool rewrites a file and restores its date.
        stamp = str(tag).strip('"') if tag else f"{entry['mtime']}-{entry['created']}"
        size = entry["size"]
        name = printable(uri)
        return cls(
            uri=name,
            size=size,
            modified=modified_at(entry),
            version=f"{stamp}-{size}",
            path=None if name == uri else uri,
        )


def printable(name: str) -> str:
    """A file's name as valid Unicode, which tables and JSON need."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def modified_at(entry: FileInfo) -> datetime:
    time = entry.get("LastModified") or entry.get("last_modified") or entry["mtime"]
    return time.astimezone(UTC) if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)


def cloud_of(uri: str) -> Cloud | None:
    """None for a path on this machine."""
    scheme, separator, _ = uri.partition("://")
    return CLOUDS.get(scheme) if separator else None


def locate(uri: str) -> tuple[AbstractFileSystem, str]:
    """The file system of a URI, and the path in it. Listings are never cached."""
    if cloud := cloud_of(uri):
        with storage_errors(uri):
            return cloud.fs, uri.partition("://")[2]
    return LocalFileSystem(), str(Path(uri).absolute())


def storage_options(output: str) -> dict[str, str]:
    """For deltalake. Ask again before each use: temporary credentials are renewed in a long run."""
    cloud = cloud_of(output)
    return cloud.delta_options(locate(output)[1]) | {"retry_timeout": "30s"} if cloud else {}


def write_bytes(uri: str, data: bytes) -> None:
    """Write a whole file, with its folders. Readers see all of it or none."""
    fs, path = locate(uri)
    if cloud_of(uri):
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


def list_folder(uri: str) -> dict[str, FileInfo]:
    """What lies directly in a folder, by its path. A missing folder is empty."""
    fs, folder = locate(uri)
    with storage_errors(uri), suppress(FileNotFoundError):
        return {entry["name"].rstrip("/"): entry for entry in fs.ls(folder, detail=True)}
    return {}


def partial_files(output: str) -> list[str]:
    """What `write_bytes` is writing directly under `output`, or was when it was killed."""
    return list(filter(_PARTIAL.search, list_folder(output)))


def delete_files(uri: str, paths: Iterable[str]) -> None:
    """`paths` are as the file system of `uri` lists them. Some may have gone already."""
    fs, _ = locate(uri)
    with storage_errors(uri):
        for path in paths:
            with suppress(FileNotFoundError):
                fs.rm_file(path)


def check_conditional_writes(output: str) -> None:
    """A commit creates a file unless it exists. A server that overwrites it would lose batches.

    The probe stays in place, so that from then on the check takes one request.
    """
    if not cloud_of(output):
        return
    fs, path = locate(f"{output}/{_PROBE}")
    for _ in range(2):
        try:
            fs.pipe_file(path, b"Shows that this file cannot be created twice.\n", mode="create")
        except OSError as error:
            # s3fs knows only some servers' wording of a failed condition.
            if isinstance(error, FileExistsError) or _status(error) in (409, 412):
                return
            if _status(error) != 501:
                raise
            break
    raise UsageError(
        f"The server of {output} does not honour conditional writes, so overlapping runs could "
        "lose each other's results. Upgrade it, or name another `output`."
    )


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
    # A URL's query may hold a signature.
    detail = re.sub(r"\?\S+", "", " ".join(str(error).split()))[:200].rstrip(".")
    cloud = cloud_of(uri)
    if cloud and (wrong_usage := _wrong_usage(error, cloud, uri, detail)):
        return wrong_usage
    if not cloud and isinstance(error, PermissionError | NotADirectoryError | FileExistsError):
        return UsageError(f"Cannot use {uri}: {error.strerror}. Fix that, or name another folder.")
    if getattr(error, "errno", None) == errno.ENOSPC or "No space left" in str(error):
        return RunError(f"The disk that holds {uri} is full. Free some space and run again.")
    if isinstance(error, OSError) or type(error).__module__.split(".")[0] in _CLIENTS:
        check = f"the network and {cloud.endpoint_hint}" if cloud else "the disk"
        cause = detail or type(error).__name__
        return RunError(f"Storage failed at {uri} ({cause}). Check {check}; run again.")
    return None


def _wrong_usage(error: Exception, cloud: Cloud, uri: str, detail: str) -> UsageError | None:
    # Errors are told apart by name, so that no cloud's library has to be imported.
    kind, hint = type(error).__name__, cloud.credentials_hint
    code = _s3_reply(error).get("Error", {}).get("Code") or getattr(error, "error_code", None)
    if code in ("NoSuchBucket", "ContainerNotFound"):
        return cloud.no_bucket(uri)
    if kind in _NO_CREDENTIALS:
        return UsageError(f"No AWS credentials for {uri} ({detail}). Set {hint}.")
    if kind == "ParamValidationError":
        return UsageError(f"{uri} is not a valid S3 address. Write it as s3://bucket/prefix.")
    is_refused = isinstance(error, PermissionError) or detail.startswith("Forbidden")
    is_unknown = kind in ("DefaultCredentialsError", "RefreshError", "ClientAuthenticationError")
    if is_refused or is_unknown or _status(error) in (401, 403):
        return UsageError(
            f"{cloud.name} refused access to {uri} ({getattr(code, 'value', code) or detail}). "
            f"Check {hint}, and the permissions in docs/deployment.md."
        )
    return None


def _status(error: Exception) -> object:
    """The HTTP status behind an error of s3fs, adlfs or gcsfs."""
    of_s3 = _s3_reply(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return of_s3 or getattr(error, "status_code", None) or getattr(error, "code", None)


def _s3_reply(error: Exception) -> FileInfo:
    reply = getattr(error.__cause__, "response", None)
    return reply if isinstance(reply, dict) else {}
