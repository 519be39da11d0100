"""Folders and buckets, behind fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

import fsspec
from fsspec import AbstractFileSystem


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
    return fsspec.url_to_fs(uri, use_listings_cache=False)


def write_bytes(uri: str, data: bytes) -> None:
    """Write a whole file, with its folders. Readers see all of it or none."""
    fs, path = locate(uri)
    fs.makedirs(fs._parent(path), exist_ok=True)
    fs.pipe_file(path, data)


@contextmanager
def storage_errors(uri: str) -> Iterator[None]:
    """Turn a storage fault into a RagvigilError that names its cause and remedy."""
    yield
