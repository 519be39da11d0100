"""CSV, with a comma, semicolon, tab or bar between cells."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ragvigil.sources.containers.code_pages import UNKNOWN_ENCODING, CodePage
from ragvigil.sources.containers.rows import (
    ROWS_ABOVE_HEADER,
    UnescapedRow,
    header_score,
    is_blank,
    records_of,
)
from ragvigil.sources.containers.streams import Broken, NumberedRecord
from ragvigil.sources.limits import MAX_RECORD_BYTES, MIB, TOO_LARGE, BadContent
from ragvigil.sources.values.plain import raw_text

_SEPARATORS = ",;\t|"
_MAX_BLANK_ROWS = 2_000_000  # More than a spreadsheet has.
_BLOCK_CHARACTERS = MIB // 4
_BACKSLASH_ESCAPE = re.compile(r'\\(["\\])')
_BAD_QUOTE = "A quoted cell is not closed properly. Double each quote inside a cell."


def csv_rows(stream: io.BufferedReader, code_page: CodePage) -> Iterator[NumberedRecord]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    blocks = (_decoded(block, code_page) for block in _blocks(stream))
    first = next(blocks, [])
    lines = chain(first, chain.from_iterable(blocks))
    top = list(islice(lines, ROWS_ABOVE_HEADER))
    separator = max(_SEPARATORS, key=lambda separator: _fit(top, separator))
    header = max(top, key=lambda line: _score(line, separator), default="")

    rows = _Rows(chain(top, lines), separator, header)
    if any('\\"' in line for line in first):
        # Look ahead: a row with a backslash but no quote does not show how the file is escaped.
        sample = _Rows(first, separator, header)
        rows.uses_backslashes = any(sample.uses_backslashes for _ in sample)
    yield from records_of(iter(rows))


def _blocks(stream: io.BufferedReader) -> Iterator[list[str]]:
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape", newline="")
    block: list[str] = []
    size = 0
    try:
        while line := text.readline(MAX_RECORD_BYTES):
            if len(line) == MAX_RECORD_BYTES:
                raise BadContent(TOO_LARGE)
            block.append(line)
            size += len(line)
            if size >= _BLOCK_CHARACTERS:
                yield block
                block, size = [], 0
    except BadContent:
        yield block  # The lines before the damage are good.
        raise
    yield block


def _decoded(lines: list[str], code_page: CodePage) -> list[str]:
    """Apply the code page only to lines that are not UTF-8, so a bad byte spoils no other line."""
    if _is_decoded("".join(lines)):
        return lines
    others = {
        index: line.encode(errors="surrogateescape")
        for index, line in enumerate(lines)
        if not _is_decoded(line)
    }
    if encoding := code_page.of(b"".join(others.values())):
        for index, line in others.items():
            lines[index] = line.decode(encoding, "surrogateescape")
    return lines


def _is_decoded(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def _score(line: str, separator: str) -> tuple[int, int]:
    return header_score(line[:10_000].replace('"', "").split(separator))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """Ranks a separator: by usual field names, then by the names in the first line with several."""
    scores = [_score(line, separator) for line in lines]
    known = max((score[0] for score in scores), default=0)
    first = next((index for index, score in enumerate(scores) if score[1] > 1), None)
    return known, 0 if first is None else scores[first][1] - 2 * first


class _Lines(Iterator[str]):
    """Remembers the lines of the present row, so that they can be parsed again."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.taken: list[str] = []
        self._lines = iter(lines)
        self._returned: deque[str] = deque()

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._lines)
        self.taken.append(line)
        return line

    def rewind(self) -> None:
        self._returned.extendleft(reversed(self.taken))
        self.taken.clear()


class _Rows:
    """Standard CSV doubles a quote inside a cell. Spark puts a backslash before it instead."""

    def __init__(self, lines: Iterable[str], separator: str, header: str) -> None:
        self.uses_backslashes = False
        self._lines = _Lines(lines)
        self._width = header.count(separator) + 1
        self._standard, self._escaped = (
            csv.reader(
                source, delimiter=separator, strict=True, skipinitialspace=f"{separator} " in header
            )
            for source in (self._lines, map(_with_doubled_quotes, self._lines))
        )

    def __iter__(self) -> Iterator[NumberedRecord]:
        position, blanks, taken = 1, 0, self._lines.taken
        while blanks < _MAX_BLANK_ROWS:
            row = self._next(self._standard)
            if row is None:
                return
            if self.uses_backslashes or not self._fits(row):
                row = self._unescaped(row)
            blanks = blanks + 1 if isinstance(row, list) and is_blank(row) else 0
            if not blanks:
                yield position, row
            position += len(taken)
            taken.clear()
        raise BadContent(f"The table has {_MAX_BLANK_ROWS:,} empty rows in a row. Remove them.")

    def _fits(self, row: object) -> bool:
        return isinstance(row, list) and len(row) == self._width

    def _unescaped(self, standard: list[str] | Broken) -> list[str] | Broken:
        """The same row read with backslash escapes, if it then has the width of the header."""
        sign = "\\" if self.uses_backslashes else '\\"'
        if not any(sign in line for line in self._lines.taken):
            return standard
        self._lines.rewind()
        row = self._next(self._escaped)
        if isinstance(row, list) and self._fits(row):
            self.uses_backslashes = True
            return UnescapedRow(row, standard) if isinstance(standard, list) else row
        self._lines.rewind()
        self._next(self._standard)
        return standard

    def _next(self, reader: Iterator[list[str]]) -> list[str] | Broken | None:
        try:
            row = next(reader, None)
            if all(map(_is_decoded, self._lines.taken)):
                return row
            reason = UNKNOWN_ENCODING
        except csv.Error as error:
            reason = TOO_LARGE if "limit" in str(error) else _BAD_QUOTE
        return Broken(reason, raw_text("".join(self._lines.taken)))


def _with_doubled_quotes(line: str) -> str:
    # The csv module's own `escapechar` would also drop the backslash of \n or of C:\temp.
    return _BACKSLASH_ESCAPE.sub(lambda escape: '""' if escape[1] == '"' else "\\", line)
