"""How an object would be read, for `ragvigil inspect`."""

from dataclasses import dataclass, field
from itertools import islice

from ragvigil.settings.sources import SourceSettings
from ragvigil.sources.containers.streams import Broken
from ragvigil.sources.dialects import otlp
from ragvigil.sources.envelopes import records_in
from ragvigil.sources.layout import Layout
from ragvigil.sources.limits import BadContent
from ragvigil.sources.objects import container_in, open_object
from ragvigil.sources.proposal import fields_seen
from ragvigil.sources.shapes import Shapes
from ragvigil.store.files import SourceObject

_RECORDS_LOOKED_AT = 20


@dataclass(slots=True)
class Description:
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
                reading = shapes.reading_of(record) if isinstance(record, dict) else otlp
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
