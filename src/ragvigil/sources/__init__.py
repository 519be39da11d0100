"""From the files that teams have to traces.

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
from ragvigil.sources.spans.buffer import SpanBuffer
from ragvigil.sources.spans.span import Span

__all__ = [
    "UNREADABLE",
    "Description",
    "Excerpt",
    "GoldenSet",
    "Span",
    "SpanBuffer",
    "decode_records",
    "describe_object",
    "read_object",
    "read_records",
    "reading_version",
    "settings_version",
    "why_not_data",
]
