"""Reading objects, streams and records in memory."""

import errno
import io
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Any

from ragvigil.errors import unforeseen
from ragvigil.settings.sources import SourceSettings
from ragvigil.sources.containers import Container, open_container
from ragvigil.sources.containers.code_pages import CodePage
from ragvigil.sources.containers.streams import Broken, Watched, buffered
from ragvigil.sources.envelopes import as_record, records_in
from ragvigil.sources.layout import Shapes
from ragvigil.sources.limits import MIB, BadContent
from ragvigil.sources.paths import Record
from ragvigil.sources.reader import Item, RecordParser
from ragvigil.sources.values.plain import plain
from ragvigil.store.files import SourceObject, cloud_of, locate
from ragvigil.trace import Rejected, Trace

UNREADABLE = "The object could not be read."
"""How the reason begins when reading an object fails unexpectedly."""
_ONE_REQUEST_BYTES = 16 * MIB


def read_object(obj: SourceObject, settings: SourceSettings, *, now: datetime) -> Generator[Item]:
    """Stream an object's items. Bad content is `Rejected`; a fault of storage is raised."""
    parser = RecordParser(obj.uri, settings, obj.modified, now)
    code_page = CodePage(settings.fields.encoding)
    try:
        with open_object(obj) as stream, container_in(stream, obj.uri, code_page) as container:
            for item in parser.read_all(container.entries):
                if code_page.is_assumed and isinstance(item, Trace):
                    item.encoding_is_assumed = True
                yield item
    except BadContent as error:
        yield Rejected(source=obj.uri, position=None, reason=str(error))


def read_records(
    records: Iterable[Mapping[str, Any]], settings: SourceSettings, *, now: datetime
) -> Iterator[Item]:
    """Read records that are in memory. An item's `position` is its record's number, from 1."""
    reader = RecordParser("", settings, now, now)
    for position, record in enumerate(records, 1):
        try:
            value = plain(record)
        except BadContent as error:
            value = Broken(str(error))
        yield from reader.read(as_record(value), position)


def decode_records(
    stream: IO[bytes], name: str, settings: SourceSettings | None = None
) -> Iterator[Record | Rejected]:
    """The records of a file, as they are. `settings` helps to find those in an outer object."""
    fields = (settings or SourceSettings()).fields
    shapes = Shapes(fields)
    try:
        with container_in(stream, name, CodePage(fields.encoding)) as container:
            for position, record in records_in(container.entries, shapes):
                if isinstance(record, Broken):
                    yield record.rejected(name, position)
                elif isinstance(record, dict):
                    yield record
                else:
                    raise BadContent("The file holds spans, not records. Use `ragvigil run` on it.")
    except BadContent as error:
        yield Rejected(source=name, position=None, reason=str(error))


def open_object(obj: SourceObject) -> IO[bytes]:
    fs, path = locate(obj.path or obj.uri)
    if not cloud_of(obj.uri):
        return _LocalFile(path)
    if obj.size <= _ONE_REQUEST_BYTES:
        return io.BytesIO(fs.cat_file(path, max_concurrency=1))
    # s3fs asks for each block by the object's ETag, so a change in mid-read is an error.
    stream: IO[bytes] = fs.open(path, "rb", block_size=_ONE_REQUEST_BYTES)
    return stream


class _LocalFile(io.FileIO):
    """Raises if the file is truncated in mid-read, which would look like a broken last record."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if not data and self.seekable() and os.fstat(self.fileno()).st_size < self.tell():
            raise FileNotFoundError(errno.ENOENT, "the file was replaced while it was read")
        return data


@contextmanager
def container_in(stream: IO[bytes], name: str, code_page: CodePage) -> Iterator[Container]:
    watched = Watched(stream)
    try:
        yield open_container(buffered(watched), name, code_page)
    except Exception as error:
        if watched.fault:
            raise watched.fault from None
        if isinstance(error, BadContent | MemoryError | OSError):
            raise
        raise BadContent(f"{UNREADABLE} {unforeseen(error)}") from None
