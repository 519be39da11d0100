"""Reads files as the monitor does, for the tests of this folder."""

import json
from datetime import UTC, datetime
from pathlib import Path

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import Span, SpanBuffer, read_object, read_records
from ragvigil.store.files import SourceObject
from ragvigil.trace import Trace

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)
WRITTEN = datetime(2026, 12, 1, 11, 30, tzinfo=UTC)
ROW = {
    "user_input": "When does the depot open?",
    "retrieved_contexts": ["The depot opens at seven on weekdays.", "Parking costs two euros."],
    "response": "At seven.",
}


def listed(path, modified=WRITTEN):
    size = Path(path).stat().st_size
    return SourceObject(uri=str(path), size=size, modified=modified, version="1")


def read(*paths, now=NOW, **settings):
    """Every item of the files, with spans put together."""
    settings = SourceSettings(**settings)
    items = [item for path in paths for item in read_object(listed(path), settings, now=now)]
    return _assembled(items, settings)


def read_rows(*records, **settings):
    settings = SourceSettings(**settings)
    return _assembled(list(read_records(records, settings, now=NOW)), settings)


def _assembled(items, settings):
    buffer = SpanBuffer(None, settings)
    for item in items:
        if isinstance(item, Span):
            buffer.add(item, NOW)
    return [item for item in items if not isinstance(item, Span)] + list(buffer.drain())


def content(item):
    assert isinstance(item, Trace), item
    return {name: getattr(item, name) for name in ROW}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()
