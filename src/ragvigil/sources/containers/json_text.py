"""JSON in any layout: one value a line, an array, pretty-printed, or joined with no delimiter."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import orjson

from ragvigil.sources.containers.streams import Broken, NumberedRecord
from ragvigil.sources.limits import (
    MAX_RECORD_BYTES,
    MAX_SKIPPED_BYTES,
    MIB,
    NOT_UTF8,
    TOO_DEEP,
    TOO_LARGE,
    BadContent,
)
from ragvigil.sources.values.plain import checked, raw_text

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\x1e]*")
_FIRST_KEY = re.compile(r'\{\s*("[^"\\\n]{1,80}")')
_LIST_OF_RECORDS = re.compile(
    r'"(results|data|records|rows|items|samples|traces|runs|spans|testCases|resourceSpans)"\s*:\s*\['
)
_AFTER_LIST = re.compile(rf"{_LIST_OF_RECORDS.pattern}|(?<=[\n}}])\{{")
_LONGEST_QUICK_LINE = 8 * MIB
_MAX_BLANK_LINES = 1000


def values(stream: io.BufferedReader) -> Iterator[NumberedRecord]:
    """JSON Lines are decoded directly. Anything else is scanned, which is about half as fast."""
    line_number = position = blanks = 0
    while line := stream.readline(_LONGEST_QUICK_LINE):
        line_number += 1
        if line.isspace() and (blanks := blanks + 1) < _MAX_BLANK_LINES:
            continue
        found = _values_of_line(line, is_first=position == 0)
        if found is None:
            scanner = _Scanner(chain(_chunks(io.BytesIO(line)), _chunks(stream)))
            yield from enumerate(scanner, max(line_number, position + 1))
            return
        blanks = 0
        for value in found:
            position = line_number if line_number > position else position + 1
            yield position, value


def _values_of_line(line: bytes, *, is_first: bool) -> Iterable[Any] | None:
    """The line's values, or None if a value continues on the next line."""
    try:
        return (checked(orjson.loads(line)),)
    except BadContent as error:
        return (Broken(str(error), raw_text(line)),)
    except ValueError:
        text = line.strip()
    if len(line) == _LONGEST_QUICK_LINE or text in (b"", b"{", b"["):
        return None
    if text.startswith(b"["):
        return None if is_first else (_not_json(line),)
    if is_first and text.startswith(b"{") and not text.endswith(b"}"):
        return None
    return _Scanner(_chunks(io.BytesIO(line)))


def _chunks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Small chunks, because the cost of a JSON error grows with the text before it."""
    return iter(partial(stream.read, MIB // 4), b"")


def _not_json(raw: str | bytes) -> Broken:
    return Broken("The record is not valid JSON, or is cut short. Fix its writer.", raw_text(raw))


class _Scanner:
    """Yields a JSON stream's values, or an outer array's items, and resumes after a bad one."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = codecs.iterdecode(chunks, "utf-8", "surrogateescape")
        self._text = ""
        self._at = 0
        self._since_value = 0

    def __iter__(self) -> Iterator[Any]:
        in_array = in_wrapper = False
        while character := self._next_character():
            if character == ("]" if in_array else "["):
                in_array = not in_array
                self._at += 1
                if in_wrapper:
                    self._skip_to(_AFTER_LIST)
                    in_array = in_wrapper = self._enter_wrapper(within=100)
                continue
            value = self._value()
            is_too_large = isinstance(value, Broken) and value.reason == TOO_LARGE
            if is_too_large and not in_array and self._enter_wrapper(within=MIB):
                in_array = in_wrapper = True
                continue
            if is_too_large:
                self._skip_record()
            yield value

    def _enter_wrapper(self, *, within: int) -> bool:
        """An outer object that is too large to decode whole is read one record at a time."""
        found = _LIST_OF_RECORDS.search(self._text, self._at, self._at + within)
        if found:
            self._at = found.end()
        return bool(found)

    def _next_character(self) -> str:
        while True:
            self._at = _BETWEEN_VALUES.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _read_more(self) -> bool:
        """Double the buffered text, so that decoding a long value is retried only a few times."""
        held = self._text[self._at :]
        parts, size = [held], 0
        for chunk in self._chunks:
            parts.append(chunk)
            size += len(chunk)
            if size >= min(len(held), MAX_RECORD_BYTES - len(held)):
                break
        self._text, self._at = "".join(parts), 0
        self._since_value += size
        if self._since_value > MAX_SKIPPED_BYTES:
            raise BadContent(
                f"No record was found in {MAX_SKIPPED_BYTES // MIB} MiB, so the rest was not read. "
                "Write the object again."
            )
        return size > 0

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                return self._accepted(value, end)
            except RecursionError:
                return Broken(TOO_DEEP, raw_text(self._skip_record()))
            except json.JSONDecodeError as error:
                ran_out = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
            except ValueError:
                ran_out = False  # A number of thousands of digits.
            if ran_out and len(self._text) - self._at >= MAX_RECORD_BYTES:
                return Broken(TOO_LARGE, raw_text(self._text[self._at : self._at + MIB]))
            if not (ran_out and self._read_more()):
                return _not_json(self._skip_record())

    def _accepted(self, value: Any, end: int) -> Any:
        if not isinstance(value, dict | list):
            return _not_json(self._skip_record())
        text, self._at, self._since_value = self._text[self._at : end], end, 0
        try:
            text.encode()
            return checked(value)
        except UnicodeEncodeError:
            return Broken(NOT_UTF8, raw_text(text))
        except BadContent as error:
            return Broken(str(error), raw_text(text))

    def _skip_record(self) -> str:
        """Move to the next record: a brace that starts a line, or opens as this record does."""
        starts = [r"(?<=\n\{)", r'(?<=\}\{)"']
        if key := _FIRST_KEY.match(self._text, self._at):
            starts.append(r"(?<![:\[]\{)(?<!: \{)\s{0,200}" + re.escape(key[1]))
        text, start = self._text, self._at
        self._at += 1
        self._skip_to(re.compile(rf"\{{(?:{'|'.join(starts)})"))
        return text[start : self._at if self._text is text else start + MIB].rstrip()

    def _skip_to(self, pattern: re.Pattern[str]) -> None:
        while not (found := pattern.search(self._text, self._at)):
            self._at = max(self._at, len(self._text) - 512)  # A match may straddle two chunks.
            if not self._read_more():
                self._at = len(self._text)
                return
        self._at = found.start()
