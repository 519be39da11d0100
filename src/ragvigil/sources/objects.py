"""Reading objects, streams and records in memory, and describing how an object would be read."""

import errno
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import IO, Any

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources.containers import Container, open_container
from ragvigil.sources.containers.streams import Broken, Watched, buffered
from ragvigil.sources.dialects import otlp
from ragvigil.sources.envelopes import as_record, records_in
from ragvigil.sources.layout import Layout, Shapes
from ragvigil.sources.limits import MIB, BadContent
from ragvigil.sources.paths import Record
from ragvigil.sources.proposal import fields_seen
from ragvigil.sources.reader import Item, Reader
from ragvigil.sources.values.plain import plain
from ragvigil.store.files import SourceObject, cloud_of, locate
from ragvigil.trace import Rejected

_ONE_REQUEST_BYTES = 16 * MIB
_RECORDS_LOOKED_AT = 20


def read_object(obj: SourceObject, settings: SourceSettings, *, now: datetime) -> Iterator[Item]:
    """Stream an object's items. Bad content is `Rejected`; a fault of storage is raised."""
    try:
        with open_object(obj) as stream, container_in(stream, obj.uri) as container:
            yield from Reader(obj.uri, settings, obj.modified, now).read_all(container.entries)
    except BadContent as error:
        yield Rejected(source=obj.uri, position=None, reason=str(error))


def read_records(
    records: Iterable[Mapping[str, Any]], settings: SourceSettings, *, now: datetime
) -> Iterator[Item]:
    """Read records that are in memory. An item's `position` is its record's number, from 1."""
    reader = Reader("", settings, now, now)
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
    shapes = Shapes((settings or SourceSettings()).fields)
    try:
        with container_in(stream, name) as container:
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
    fs, path = locate(obj.uri)
    if not cloud_of(obj.uri):
        return _LocalFile(path)
    if obj.size <= _ONE_REQUEST_BYTES:
        return io.BytesIO(fs.cat_file(path, max_concurrency=1))
    # s3fs asks for each block by the object's ETag, so a change in mid-read is an error.
    stream: IO[bytes] = fs.open(path, "rb", block_size=_ONE_REQUEST_BYTES)
    return stream


class _LocalFile(io.FileIO):
    """A file that is cut back while it is read must not pass for one with a broken last record."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if not data and self.seekable() and os.fstat(self.fileno()).st_size < self.tell():
            raise FileNotFoundError(errno.ENOENT, "the file was replaced while it was read")
        return data


@contextmanager
def container_in(stream: IO[bytes], name: str) -> Iterator[Container]:
    watched = Watched(stream)
    try:
        yield open_container(buffered(watched), name)
    except Exception:
        if watched.fault:
            raise watched.fault from None
        raise


@dataclass(slots=True)
class Description:
    """How an object would be read, for `ragvigil inspect`."""

    container: str = "unknown"
    """Such as `JSON, gzip`."""
    dialect: str = "unknown"
    """`flat`, or the name of a tracing tool."""
    mapping: dict[str, str] = field(default_factory=dict)
    """For each field of a trace, where it comes from."""
    fields: list[str] = field(default_factory=list)
    """The paths seen in the first records."""


def describe_object(obj: SourceObject, settings: SourceSettings) -> Description:
    description = Description()
    shapes = Shapes(settings.fields)
    seen: dict[str, None] = {}
    try:
        with open_object(obj) as stream, container_in(stream, obj.uri) as container:
            description.container = container.format
            for _, record in islice(records_in(container.entries, shapes), _RECORDS_LOOKED_AT):
                if isinstance(record, Broken):
                    continue
                reading = shapes.format_of(record) if isinstance(record, dict) else otlp
                if not isinstance(reading, Layout):
                    description.dialect, description.mapping = reading.NAME, dict(reading.READS)
                    break
                seen |= dict.fromkeys(fields_seen(record))
                if reading.finds_content(record):
                    description.dialect = "flat"
                    description.mapping |= reading.sources
    except BadContent:
        pass  # Reading the object gives the reason.
    description.fields = list(seen)
    return description
