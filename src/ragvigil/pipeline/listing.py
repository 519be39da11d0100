"""Finding the objects that a source holds."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem

from ragvigil.errors import UsageError
from ragvigil.pipeline.partitions import Window, period_of
from ragvigil.settings.places import DEFAULT_OUTPUTS
from ragvigil.sources import is_data
from ragvigil.storage import S3, SourceObject, locate, storage_errors

Entry = dict[str, Any]

# Past this many folders with no date, such as one for each trace, one deep listing is cheaper.
_MOST_FOLDERS_TO_VISIT = 64


@dataclass(slots=True)
class Listing:
    objects: list[SourceObject] = field(default_factory=list)
    """Newest first."""
    folders_passed_over: int = 0


def list_source(source: str, output: str | None = None, window: Window | None = None) -> Listing:
    """List a file, folder, glob or prefix, but for date folders that lie outside `window`."""
    fs, path = locate(source)
    scheme = S3 if source.startswith(S3) else ""
    own_files = f"{output}/" if output else None
    listing = Listing()
    with storage_errors(source):
        for name, entry in _entries(fs, path, window, listing):
            uri = scheme + entry["name"]
            if entry["type"] == "file" and entry["size"] and not _is_ours(uri, name, own_files):
                listing.objects.append(_as_object(uri, entry))
    listing.objects.sort(key=lambda obj: (obj.modified, obj.uri), reverse=True)
    return listing


def nothing_at(source: str) -> UsageError:
    return UsageError(f"{source} holds no files of traces. Check the path, prefix or pattern.")


def _entries(
    fs: AbstractFileSystem, path: str, window: Window | None, listing: Listing
) -> Iterator[tuple[str, Entry]]:
    """Each entry that may be data, with its path below the source."""
    if "/" in path and fs.isfile(path):
        yield "", fs.info(path)  # A file that is named is read, whatever its name.
        return
    if glob.has_magic(path) and not fs.isdir(path):
        root = _fixed_part(path)
        matches = fs.glob(path, detail=True).values()
        entries = (e for match in matches for e in _below(fs, match, root, window, listing))
    else:
        root = path
        entries = _walk(fs, path, root, window, listing)
    for entry in entries:
        name = entry["name"].removeprefix(root).lstrip("/")
        if is_data(name):
            yield name, entry


def _fixed_part(pattern: str) -> str:
    while glob.has_magic(pattern):
        pattern = pattern.rpartition("/")[0]
    return pattern


def _walk(
    fs: AbstractFileSystem, folder: str, root: str, window: Window | None, listing: Listing
) -> Iterator[Entry]:
    if folder == root and not fs.isdir(folder):
        _check_empty_prefix(fs, folder)
        return
    period = period_of(folder.removeprefix(root))
    if window and period and window.misses(period):
        listing.folders_passed_over += 1
        return
    if window and not (period and window.covers(period)):
        children = [e for e in fs.ls(folder, detail=True) if e["name"].rstrip("/") != folder]
        folders = (e["name"].removeprefix(root) for e in children if e["type"] == "directory")
        if sum(period_of(name) is None for name in folders) <= _MOST_FOLDERS_TO_VISIT:
            for child in children:
                yield from _below(fs, child, root, window, listing)
            return
    yield from fs.find(folder, detail=True, on_error="raise").values()


def _below(
    fs: AbstractFileSystem, entry: Entry, root: str, window: Window | None, listing: Listing
) -> Iterator[Entry]:
    if entry["type"] == "directory":
        yield from _walk(fs, entry["name"], root, window, listing)
    else:
        yield entry


def _check_empty_prefix(fs: AbstractFileSystem, path: str) -> None:
    """A prefix with no objects is fine. A missing bucket or folder, or a refusal, is not."""
    if "s3" not in fs.protocol:
        raise UsageError(f"{path} does not exist. Check the path.")
    bucket, _, prefix = path.partition("/")
    fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{prefix}/".lstrip("/"), MaxKeys=1)


def _is_ours(uri: str, name: str, own_files: str | None) -> bool:
    """An output may lie inside its source, and its tables must never be read as traces."""
    return bool(own_files and uri.startswith(own_files)) or DEFAULT_OUTPUTS.name in name.split("/")


def _as_object(uri: str, entry: Entry) -> SourceObject:
    if "LastModified" in entry:
        modified, stamp = entry["LastModified"].astimezone(UTC), entry["ETag"].strip('"')
    else:
        # The inode's time also moves when a tool rewrites a file and restores its date.
        modified = datetime.fromtimestamp(entry["mtime"], UTC)
        stamp = f"{entry['mtime']}-{entry['created']}"
    size = entry["size"]
    return SourceObject(uri=uri, size=size, modified=modified, version=f"{stamp}-{size}")
