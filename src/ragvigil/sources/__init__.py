"""Reading a source's objects as traces.

bytes -> containers/ -> envelopes -> flat -> Trace
                                  -> dialects/ -> Span -> spans/ -> Trace
"""

from ragvigil.sources.description import Description, Excerpt, describe_object
from ragvigil.sources.golden import GoldenSet
from ragvigil.sources.markers import why_not_data
from ragvigil.sources.objects import (
    UNREADABLE,
    decode_records,
    read_object,
    read_records,
)
from ragvigil.sources.reader import reading_version, settings_version
from ragvigil.sources.spans.assembly import LEFT_THE_SOURCE, ids_of
from ragvigil.sources.spans.buffer import SpanBuffer, rewrite_buffer
from ragvigil.sources.spans.span import Span

__all__ = [
    "LEFT_THE_SOURCE",
    "UNREADABLE",
    "Description",
    "Excerpt",
    "GoldenSet",
    "Span",
    "SpanBuffer",
    "decode_records",
    "describe_object",
    "ids_of",
    "read_object",
    "read_records",
    "reading_version",
    "rewrite_buffer",
    "settings_version",
    "why_not_data",
]
