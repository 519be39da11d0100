"""Bytes to records. The format is told from the bytes, since names are often wrong or absent."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ragvigil.sources.containers import binary_tables, json_text, otlp_frames, text_tables
from ragvigil.sources.containers.code_pages import CodePage
from ragvigil.sources.containers.streams import (
    COMPRESSIONS,
    NumberedRecord,
    from_utf16,
    head_of,
    seekable,
    unpacked,
)
from ragvigil.sources.limits import BadContent

_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_JSON_START = re.compile(rb'\s*(\{|"\{\\"|\[\s*[\[{\]"]|\[\s*$)')
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.\w+)?$", re.IGNORECASE)
_MAX_LAYERS = 3  # Firehose gzips what CloudWatch has gzipped.


@dataclass(slots=True)
class Container:
    format: str
    entries: Iterator[NumberedRecord]


def open_container(stream: io.BufferedReader, name: str, code_page: CodePage) -> Container:
    layers: list[str] = []
    stored = stream
    while compression := _compression(head_of(stream)):
        if len(layers) == _MAX_LAYERS:
            raise BadContent("The object is compressed over and over. Compress it once.")
        layers.append(compression)
        stream = unpacked(stream, compression, stored)
    format_name, entries = _decode(stream, name, code_page)
    return Container(", ".join([format_name, *layers]), entries)


def _compression(head: bytes) -> str | None:
    return next((name for magic, name in COMPRESSIONS.items() if head.startswith(magic)), None)


def _decode(
    stream: io.BufferedReader, name: str, code_page: CodePage
) -> tuple[str, Iterator[NumberedRecord]]:
    head = head_of(stream)
    if head.startswith(b"PAR1"):
        return "Parquet", binary_tables.parquet_rows(seekable(stream))
    if head.startswith(b"PK\x03\x04"):
        return "workbook", binary_tables.workbook_rows(seekable(stream))
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _decode_text(from_utf16(stream), name, code_page)
    if otlp_frames.is_framed(head):
        return "length-prefixed OTLP", otlp_frames.framed_messages(stream)
    if head.startswith(b"\n") and _CONTROL_BYTES.search(head[:256]) and b"\x12" in head:
        return "protobuf", otlp_frames.one_message(stream)
    return _decode_text(stream, name, code_page)


def _decode_text(
    stream: io.BufferedReader, name: str, code_page: CodePage
) -> tuple[str, Iterator[NumberedRecord]]:
    head = head_of(stream)
    if head.startswith(codecs.BOM_UTF8):
        head = head.removeprefix(stream.read(len(codecs.BOM_UTF8)))
    if _JSON_START.match(head):
        return "JSON", json_text.values(stream)
    if len(_CONTROL_BYTES.findall(head)) > len(head) // 50:
        raise BadContent(
            "The format is not known. Use JSON, JSON Lines or CSV in UTF-8, Parquet, xlsx or "
            "OTLP, plain or compressed with gzip, zstd, bzip2 or xz."
        )
    if _JSON_NAME.search(name) or b'\n{"' in head[:1024]:
        return "JSON", json_text.values(stream)
    return "CSV", text_tables.csv_rows(stream, code_page)
