"""Finding the objects that a source holds."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ragvigil.errors import UsageError
from ragvigil.pipeline.partitions import Window, period_of
from ragvigil.settings.places import DEFAULT_OUTPUTS
from ragvigil.sources import is_data
from ragvigil.store.clouds import Entry
from ragvigil.store.files import SourceObject, cloud_of, locate, storage_errors
from ragvigil.store.schemas import MARKER

# Past this many folders with no date, such as one for each trace, one deep listing is cheaper.
_MOST_FOLDERS_TO_VISIT = 64


@dataclass(slots=True)
class Listing:
    objects: list[SourceObject]
    """Newest first."""
    folders_passed_over: int


def list_source(source: str, output: str | None = None, window: Window | None = None) -> Listing:
    """List a file, folder, glob or prefix, but for date folders that lie outside `window`."""
    scheme = "".join(source.partition("://")[:2]) if cloud_of(source) else ""
    walk, objects = _Walk(source, window), {}
    with storage_errors(source):
        for entry in walk.files():
            uri = scheme + entry["name"]
            # An output may lie inside its source, and its tables must never be read as traces.
            if entry["size"] and not (output and uri.startswith(f"{output}/")):
                objects[uri] = SourceObject.listed(uri, entry)
    # Nor those of other outputs.
    outputs = tuple(uri.removesuffix(MARKER) for uri in objects if uri.endswith(f"/{MARKER}"))
    data = (obj for obj in objects.values() if not obj.uri.startswith(outputs))
    newest_first = sorted(data, key=lambda obj: (obj.modified, obj.uri), reverse=True)
    return Listing(newest_first, walk.folders_passed_over)


def nothing_at(source: str) -> UsageError:
    return UsageError(f"{source} holds no files of traces. Check the path, prefix or pattern.")


class _Walk:
    def __init__(self, source: str, window: Window | None) -> None:
        self.folders_passed_over = 0
        self._fs, self._path = locate(source)
        self._cloud = cloud_of(source)
        self._window = window
        self._root = self._path

    def files(self) -> Iterator[Entry]:
        named = self._named_entry()
        if named and named["type"] == "file":
            yield named  # A file that is named is read, whatever its name.
            return
        for match in [named] if named else self._matches():
            for entry in self._below(match):
                name = self._relative(entry)
                is_an_output = DEFAULT_OUTPUTS.name in name.split("/")
                if entry["type"] == "file" and is_data(name) and not is_an_output:
                    yield entry

    def _named_entry(self) -> Entry | None:
        if self._cloud:
            return self._cloud.find(self._path)
        try:
            return dict(self._fs.info(self._path))
        except FileNotFoundError:
            if glob.has_magic(self._path):
                return None
            raise UsageError(f"{self._path} does not exist. Check the path.") from None

    def _matches(self) -> list[Entry]:
        if not glob.has_magic(self._path):
            return []
        while glob.has_magic(self._root):
            self._root = self._root.rpartition("/")[0]
        return list(self._fs.glob(self._path, detail=True).values())

    def _below(self, entry: Entry) -> Iterator[Entry]:
        if entry["type"] != "directory":
            yield entry
            return
        folder, window = entry["name"].rstrip("/"), self._window
        period = period_of(self._relative(entry))
        if window and period and window.misses(period):
            self.folders_passed_over += 1
            return
        # A bucket lists a whole tree at once, which beats a visit to each folder.
        all_is_wanted = not window or (period and window.covers(period))
        children = None if self._cloud and all_is_wanted else self._children(folder)
        if children is None or (self._cloud and self._too_many_to_visit(children)):
            yield from self._fs.find(folder, detail=True).values()
        else:
            for child in children:
                yield from self._below(child)

    def _children(self, folder: str) -> list[Entry]:
        try:
            entries = self._fs.ls(folder, detail=True)
        except FileNotFoundError:
            return []  # Deleted since its parent was listed.
        return [
            entry
            for entry in entries
            if entry["name"].rstrip("/") != folder and not _is_link_to_a_parent(entry, folder)
        ]

    def _too_many_to_visit(self, entries: list[Entry]) -> bool:
        folders = (self._relative(entry) for entry in entries if entry["type"] == "directory")
        return sum(period_of(folder) is None for folder in folders) > _MOST_FOLDERS_TO_VISIT

    def _relative(self, entry: Entry) -> str:
        return str(entry["name"]).removeprefix(self._root).strip("/")


def _is_link_to_a_parent(entry: Entry, folder: str) -> bool:
    if not entry.get("islink"):
        return False
    return Path(folder).resolve().is_relative_to(Path(entry["name"]).resolve())
