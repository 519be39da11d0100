"""CSV, with a comma, semicolon, tab or bar between cells."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ragvigil.sources.containers.rows import ROWS_ABOVE_HEADER, header_score, is_blank, records_of
from ragvigil.sources.containers.streams import Broken, Entry
from ragvigil.sources.limits import MAX_RECORD_BYTES, NOT_UTF8, TOO_LARGE, BadContent
from ragvigil.sources.values.plain import raw_text

_SEPARATORS = ",;\t|"
_MAX_BLANK_ROWS = 2_000_000  # More than a spreadsheet has.


def csv_rows(stream: io.BufferedReader) -> Iterator[Entry]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    lines = _lines(stream)
    top = list(islice(lines, ROWS_ABOVE_HEADER))
    separator = max(_SEPARATORS, key=lambda separator: _fit(top, separator))
    header = max(top, key=lambda line: _score(line, separator), default="")
    yield from records_of(_rows(chain(top, lines), separator, is_spaced=f"{separator} " in header))


def _lines(stream: io.BufferedReader) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape", newline="")
    while line := text.readline(MAX_RECORD_BYTES):
        if len(line) == MAX_RECORD_BYTES:
            raise BadContent(TOO_LARGE)
        yield line


def _score(line: str, separator: str) -> tuple[int, int]:
    return header_score(line[:10_000].replace('"', "").split(separator))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """The most usual names in a line, then the most names in the first line with several."""
    scores = [_score(line, separator) for line in lines]
    known = max((score[0] for score in scores), default=0)
    first = next((index for index, score in enumerate(scores) if score[1] > 1), None)
    return known, 0 if first is None else scores[first][1] - 2 * first


def _rows(lines: Iterable[str], separator: str, *, is_spaced: bool) -> Iterator[Entry]:
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, strict=True, skipinitialspace=is_spaced)
    blanks = 0
    while blanks < _MAX_BLANK_ROWS:
        taken.clear()
        position = reader.line_num + 1
        try:
            row = next(reader)
            "".join(taken).encode()
        except StopIteration:
            return
        except UnicodeEncodeError:
            yield position, Broken(NOT_UTF8, raw_text("".join(taken)))
        except csv.Error as error:
            reason = "A quoted cell is not closed properly. Double each quote inside a cell."
            yield (
                position,
                Broken(TOO_LARGE if "limit" in str(error) else reason, raw_text("".join(taken))),
            )
        else:
            blanks = blanks + 1 if is_blank(row) else 0
            if not blanks:
                yield position, row
    raise BadContent(f"The table has {_MAX_BLANK_ROWS:,} empty rows on end. Remove them.")
