"""Finding the objects that a source holds, and saying which of its files are passed over."""

import glob
import os
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ragvigil.errors import UsageError
from ragvigil.pipeline.partitions import Window, period_of
from ragvigil.settings.places import DEFAULT_OUTPUTS
from ragvigil.sources import why_not_data
from ragvigil.store.clouds import FileInfo
from ragvigil.store.files import SourceObject, cloud_of, locate, printable, storage_errors
from ragvigil.store.schemas import MARKER

# Past this many folders with no date, such as one for each trace, one deep listing is cheaper.
_MOST_FOLDERS_TO_VISIT = 64
_AN_OUTPUT = "a ragvigil output"


@dataclass(slots=True)
class Listing:
    objects: list[SourceObject]
    """Newest first."""
    folders_outside_window: int
    passed_over: Mapping[str, Sequence[str]]
    """For each reason, the files and folders that are not read, relative to the source."""

    def note(self) -> str | None:
        parts = [
            f"{names[0]}{f' and {len(names) - 1:,} more' if names[1:] else ''} ({why})"
            for why, names in self.passed_over.items()
        ]
        return f"Passed over: {'; '.join(parts)}." if parts else None

    def require_objects(self, source: str) -> None:
        if not self.objects:
            problem = f"{source} holds no files of traces. Check the path, prefix or pattern."
            raise UsageError(f"{problem} {self.note() or ''}".strip())


def list_source(source: str, output: str | None = None, window: Window | None = None) -> Listing:
    """List a file, folder, glob or prefix, but for date folders that lie outside `window`."""
    with storage_errors(source):
        walk = (_BucketWalk if cloud_of(source) else _DiskWalk)(source, output, window)
        entries = {entry["name"]: entry for entry in walk.files()}
    # The tables of another output must not be read as traces either.
    outputs = tuple(name.removesuffix(MARKER) for name in entries if name.endswith(f"/{MARKER}"))
    for folder in outputs:
        walk.pass_over(folder, _AN_OUTPUT)
    objects = []
    for name, entry in entries.items():
        if name.startswith(outputs):
            continue
        if entry["size"]:
            objects.append(SourceObject.listed(walk.scheme + name, entry))
        else:
            walk.pass_over(name, "empty")
    objects.sort(key=lambda obj: (obj.modified, obj.uri), reverse=True)
    passed_over = {why: sorted(names) for why, names in sorted(walk.passed_over.items())}
    return Listing(objects, len(walk.outside_window), passed_over)


class _Walk:
    scheme = ""

    def __init__(self, source: str, output: str | None, window: Window | None) -> None:
        self.passed_over: dict[str, set[str]] = defaultdict(set)
        self.outside_window: set[str] = set()
        self._source, self._output, self._window = source, output, window
        self._fs, self._path = locate(source)
        self._root = self._path

    def files(self) -> Iterator[FileInfo]:
        named = self._named_entry()
        if named and named["type"] == "file":
            yield named  # A file that is named is read, whatever its name.
        elif named or glob.has_magic(self._path):
            while not named and glob.has_magic(self._root):
                self._root = self._root.rpartition("/")[0]
            yield from self._files_below(named)

    def pass_over(self, name: str, why: str) -> None:
        self.passed_over[why].add(printable(self._relative(name)) or "./")

    def _named_entry(self) -> FileInfo | None:
        raise NotImplementedError

    def _files_below(self, folder: FileInfo | None) -> Iterator[FileInfo]:
        """With no folder, those that the source's pattern matches."""
        raise NotImplementedError

    def _is_wanted(self, name: str) -> bool:
        """A folder's name ends in a slash."""
        if self._output and f"{self.scheme}{name}".startswith(f"{self._output}/"):
            return False  # An output may lie inside its source.
        relative = self._relative(name)
        if DEFAULT_OUTPUTS.name in relative.split("/"):
            return False
        if why := why_not_data(relative):
            self.pass_over(name, why)
        return not why

    def _is_in_window(self, folder: str) -> bool:
        period = self._window and period_of(self._relative(folder))
        if self._window and period and self._window.misses(period):
            self.outside_window.add(folder)
            return False
        return True

    def _relative(self, name: str) -> str:
        return name.removeprefix(self._root).lstrip("/")


class _DiskWalk(_Walk):
    """Links are followed last, so that a file that also has a real path goes by that one."""

    def _named_entry(self) -> FileInfo | None:
        try:
            return dict(self._fs.info(self._path))
        except FileNotFoundError:
            if glob.has_magic(self._path):
                return None
            raise UsageError(f"{self._path} does not exist. Check the path.") from None

    def _files_below(self, folder: FileInfo | None) -> Iterator[FileInfo]:
        pattern = () if folder else tuple(self._relative(self._path).split("/"))
        if not os.path.isdir(self._root or "/"):  # noqa: PTH112
            return
        top = folder or self._fs.info(self._root or "/")
        # Each entry comes with its real path, and with the steps of the pattern that remain.
        waiting = deque([(top, str(Path(top["name"]).resolve()), pattern)])
        seen: set[tuple[str, tuple[str, ...]]] = set()
        while waiting:
            entry, real, steps = waiting.popleft()
            if entry["type"] == "file" and entry["nlink"] > 1:
                real = f"{entry['ino']}-{entry['mtime']}"  # Hard links share no path.
            if (real, steps) in seen:
                continue
            seen.add((real, steps))
            if entry["type"] == "file":
                yield entry
                continue
            for child, rest in self._matching(self._children(entry, top), steps):
                if found := self._followed(child, real, is_last=not rest):
                    (waiting.append if child["islink"] else waiting.appendleft)((*found, rest))

    def _children(self, folder: FileInfo, top: FileInfo) -> list[FileInfo]:
        try:
            return sorted(self._fs.ls(folder["name"], detail=True), key=lambda e: str(e["name"]))
        except FileNotFoundError:
            pass  # Deleted since its parent was listed.
        except PermissionError:
            if folder is top:
                raise
            self.pass_over(f"{folder['name']}/", "access is denied")
        return []

    def _matching(
        self, children: list[FileInfo], steps: tuple[str, ...]
    ) -> Iterator[tuple[FileInfo, tuple[str, ...]]]:
        if steps[:1] == ("**",):
            yield from self._matching(children, steps[1:])
            yield from ((child, steps) for child in children if steps[1:])
            return
        for child in children:
            if not steps or fnmatchcase(child["name"].rpartition("/")[2], steps[0]):
                yield child, steps[1:]

    def _followed(
        self, entry: FileInfo, parent: str, *, is_last: bool
    ) -> tuple[FileInfo, str] | None:
        """The entry, as its target if it is a link, and its real path. None if it is not read."""
        name = entry["name"]
        real = f"{parent.rstrip('/')}/{name.rpartition('/')[2]}"
        why = None
        if entry["islink"]:
            real = os.path.realpath(name)
            if not os.path.exists(real):  # noqa: PTH110
                why = "a broken link"
            elif self._output and Path(real).is_relative_to(Path(self._output).resolve()):
                why = _AN_OUTPUT
            elif Path(parent).is_relative_to(real):
                why = "a link to a folder above it"
            else:
                entry = self._fs.info(real) | {"name": name}
        if entry["type"] == "directory":
            is_wanted = self._is_wanted(f"{name}/") and self._is_in_window(name)
            return (entry, real) if is_wanted else None
        if not is_last or not self._is_wanted(name):
            return None
        if entry["type"] != "file":
            self.pass_over(name, why or "not a regular file")
            return None
        return entry, real


class _BucketWalk(_Walk):
    def __init__(self, source: str, output: str | None, window: Window | None) -> None:
        super().__init__(source, output, window)
        self.scheme = "".join(source.partition("://")[:2])

    def _named_entry(self) -> FileInfo | None:
        cloud = cloud_of(self._source)
        return cloud.find(self._path) if cloud else None

    def _files_below(self, folder: FileInfo | None) -> Iterator[FileInfo]:
        for match in [folder] if folder else self._fs.glob(self._path, detail=True).values():
            for entry in self._below(match):
                is_file = entry["type"] == "file" and not entry["name"].endswith("/")
                if is_file and self._is_wanted(entry["name"]):
                    yield entry

    def _below(self, entry: FileInfo) -> Iterator[FileInfo]:
        if entry["type"] != "directory":
            yield entry
            return
        folder = entry["name"].rstrip("/")
        if not self._is_in_window(folder):
            return
        period = period_of(self._relative(folder))
        all_is_wanted = not self._window or (period and self._window.covers(period))
        children = None if all_is_wanted else self._children_to_visit(folder)
        if children is not None:
            for child in children:
                yield from self._below(child)
            return
        # A bucket lists a whole tree at once, which beats a visit to each folder.
        for found in self._fs.find(folder, detail=True).values():
            if all_is_wanted or self._is_in_window(found["name"].rpartition("/")[0]):
                yield found

    def _children_to_visit(self, folder: str) -> list[FileInfo] | None:
        """None where only a deep listing will do."""
        try:
            entries = self._fs.ls(folder, detail=True)
        except FileNotFoundError:
            return []  # Deleted since its parent was listed.
        folders = [entry["name"] for entry in entries if entry["type"] == "directory"]
        # Keys with `//` or a leading `/` lie in a folder with no name, which fsspec cannot visit.
        if f"{folder}/" in folders or f"{folder}//" in folders:
            return None
        undated = sum(period_of(self._relative(name)) is None for name in folders)
        if undated > _MOST_FOLDERS_TO_VISIT:
            return None
        return [entry for entry in entries if entry["name"].rstrip("/") != folder]
