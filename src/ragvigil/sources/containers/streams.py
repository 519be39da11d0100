"""Byte streams: watched for faults of storage, and unpacked within a limit."""

import bz2
import codecs
import gzip
import io
import lzma
import shutil
import tempfile
from dataclasses import dataclass
from typing import IO, Any

from ragvigil.sources.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION, MIB, BadContent
from ragvigil.trace import Rejected

COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ\x00": "xz",
    **{b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)},
}
"""Each compression format, by its magic bytes."""
_OPENERS: dict[str, Any] = {"gzip": gzip.open, "xz": lzma.open, "bzip2": bz2.open}
_BUFFER_BYTES = MIB // 4


@dataclass(slots=True)
class Broken:
    """A record that could not be decoded, in a stream that goes on."""

    reason: str
    raw: str | None = None

    def rejected(self, source: str, position: int) -> Rejected:
        return Rejected(source=source, position=position, reason=self.reason, raw=self.raw)


NumberedRecord = tuple[int, Any]
"""A line or record number, and the decoded value or a `Broken`."""


class Watched(io.RawIOBase):
    """Remembers an error of the storage, since a decoder may report it as damaged data."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = 0
        self.fault: Exception | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._stream.seekable()

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = self._stream.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except Exception as error:
            self.fault = error
            raise
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Unpacking(io.RawIOBase):
    def __init__(self, packed: IO[bytes], compression: str, stored: IO[bytes]) -> None:
        if compression in _OPENERS:
            self._read = _OPENERS[compression](packed).read1
        else:
            # Unlike the zstandard package's reader, Arrow's notices a stream that is cut short.
            import pyarrow as pa

            self._read = pa.CompressedInputStream(pa.PythonFile(packed, "r"), compression).read
        self._compression = compression
        self._stored = stored
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._read(len(buffer))
        except BadContent:
            raise
        except Exception:
            raise BadContent(
                f"The {self._compression} data is damaged or cut short. Write the object again."
            ) from None
        self._size += len(data)
        if self._size > FREE_EXPANSION_BYTES:
            check_expansion(self._stored.tell(), self._size)
        buffer[: len(data)] = data
        return len(data)


class _FromUtf16(io.RawIOBase):
    """UTF-16 as UTF-8. A damaged character stays invalid, so that its record is rejected."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-16")("surrogatepass")
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._ready.readinto(buffer)):
            if not (chunk := self._stream.read(_BUFFER_BYTES)):
                break
            self._ready = io.BytesIO(self._decoder.decode(chunk).encode(errors="surrogatepass"))
        return size


def from_utf16(stream: IO[bytes]) -> io.BufferedReader:
    return buffered(_FromUtf16(stream))


def check_expansion(stored: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, stored * MAX_EXPANSION):
        raise BadContent(
            f"The object unpacks to more than {MAX_EXPANSION} times its size. "
            "If it really holds traces, store it uncompressed."
        )


def buffered(raw: io.RawIOBase) -> io.BufferedReader:
    return io.BufferedReader(raw, _BUFFER_BYTES)


def unpacked(packed: IO[bytes], compression: str, stored: IO[bytes]) -> io.BufferedReader:
    """`stored` is the outermost stream, against whose size the expansion is measured."""
    return buffered(_Unpacking(packed, compression, stored))


def head_of(stream: io.BufferedReader) -> bytes:
    return stream.peek()[:4096]


def seekable(stream: IO[bytes]) -> IO[bytes]:
    if stream.seekable():
        return stream
    copy = tempfile.SpooledTemporaryFile(FREE_EXPANSION_BYTES)  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy
