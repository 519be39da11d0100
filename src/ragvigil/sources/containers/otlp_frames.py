"""OTLP as the Collector frames it: one protobuf message, or many behind 4-byte lengths."""

import io
from collections.abc import Iterator
from typing import Any

from ragvigil.sources.containers import json_text
from ragvigil.sources.containers.streams import (
    COMPRESSIONS,
    Broken,
    NumberedRecord,
    buffered,
    unpacked,
)
from ragvigil.sources.limits import MAX_MESSAGE_BYTES, MIB, BadContent

_TOO_LARGE = f"An OTLP message is larger than {MAX_MESSAGE_BYTES // MIB} MiB. Send smaller batches."


def is_framed(head: bytes) -> bool:
    length = int.from_bytes(head[:4])
    return 0 < length <= MAX_MESSAGE_BYTES and head[4:].startswith((b"\n", b"{", *COMPRESSIONS))


def one_message(stream: io.BufferedReader) -> Iterator[NumberedRecord]:
    yield 1, _parsed(_whole(stream))


def framed_messages(stream: io.BufferedReader) -> Iterator[NumberedRecord]:
    position = 0
    while prefix := stream.read(4):
        position += 1
        length = int.from_bytes(prefix)
        if not 0 < length <= MAX_MESSAGE_BYTES or len(frame := stream.read(length)) < length:
            raise BadContent("An OTLP message is cut short or damaged. Write the file again.")
        try:
            messages = _messages_in(frame)
        except BadContent as error:
            messages = [Broken(str(error))]
        for message in messages:
            yield position, message


def _messages_in(frame: bytes) -> list[Any]:
    for magic, compression in COMPRESSIONS.items():
        if frame.startswith(magic):
            packed = io.BytesIO(frame)
            frame = _whole(unpacked(packed, compression, packed))
    if frame.startswith(b"{"):
        return [value for _, value in json_text.values(buffered(io.BytesIO(frame)))]  # type: ignore[arg-type]
    return [_parsed(frame)]


def _whole(stream: io.BufferedReader) -> bytes:
    data = bytearray()
    while chunk := stream.read(MIB):
        data += chunk
        if len(data) > MAX_MESSAGE_BYTES:
            raise BadContent(_TOO_LARGE)
    return bytes(data)


def _parsed(data: bytes) -> Any:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        return TracesData.FromString(data)
    except DecodeError:
        return Broken("The message is not OTLP traces, or is damaged. Export only traces here.")
