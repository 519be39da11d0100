"""Parquet files and workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import time, timedelta
from typing import IO, Any

from ragvigil.sources.containers.rows import ROWS_ABOVE_HEADER, header_score, is_blank, records_of
from ragvigil.sources.containers.streams import Broken, NumberedRecord, check_expansion
from ragvigil.sources.limits import (
    MAX_RECORD_BYTES,
    MAX_SHEET_CELLS,
    MAX_WORKBOOK_BYTES,
    MIB,
    TOO_LARGE,
    BadContent,
)
from ragvigil.sources.values.plain import checked

_BATCH_BYTES = 512 * MIB
_CELL_NAME = re.compile(rb'\sr="([A-Z]{1,3})(\d{1,7})"')


def parquet_rows(stream: IO[bytes]) -> Iterator[NumberedRecord]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream, buffer_size=8 * MIB, pre_buffer=False)
        # Vectors are most of the bytes of some exports, and no trace needs them.
        wanted = [field for field in file.schema_arrow if not _is_vector(field)]
        schema = pa.schema([field.with_type(_readable(field.type)) for field in wanted])
        size = _batch_size(file.metadata, stored=stream.seek(0, io.SEEK_END))
        position = 0
        for batch in file.iter_batches(size, columns=schema.names, use_threads=False):
            if batch.nbytes > MAX_RECORD_BYTES * batch.num_rows:
                raise BadContent(TOO_LARGE)
            rows = batch.select(schema.names).cast(schema, safe=False)
            for row in rows.to_pylist(maps_as_pydicts="lossy"):
                position += 1
                yield position, checked(row)
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise BadContent("The Parquet file is damaged or cut short. Write it again.") from None


def _batch_size(metadata: Any, stored: int) -> int:
    """How many rows to read at once, so that memory is bounded even if every value is long."""
    sizes = [metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)]
    check_expansion(stored, sum(sizes))
    longest = min(max(sizes, default=0), MAX_RECORD_BYTES)
    return min(256, _BATCH_BYTES // max(longest, 1))


def _is_vector(field: Any) -> bool:
    return "embedding" in field.name and str(field.type).startswith(("list", "large_list", "fixed"))


def _readable(kind: Any) -> Any:
    """Times in microseconds and UTC, which Arrow converts without pandas."""
    import pyarrow as pa

    return pa.timestamp("us") if pa.types.is_timestamp(kind) else kind


def workbook_rows(stream: IO[bytes]) -> Iterator[NumberedRecord]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    try:
        _check_size(stream)
        stream.seek(0)
        workbook = CalamineWorkbook.from_filelike(stream)
        sheets = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        ]
    except BadContent:
        raise
    except Exception:  # zipfile and calamine have many kinds.
        raise BadContent(
            "The object is a zip archive or a damaged workbook. Unpack it, or save it again."
        ) from None
    # Sheets of notes and summaries are passed over, unless there is nothing else.
    tables = [
        rows for rows in sheets if any(header_score(row)[0] for row in rows[:ROWS_ABOVE_HEADER])
    ]
    for rows in tables or sorted(sheets, key=len)[-1:]:
        numbered = ((number, row) for number, row in enumerate(rows, 1) if not is_blank(row))
        for position, record in records_of(numbered):
            yield position, record if isinstance(record, Broken) else _with_plain_cells(record)


def _with_plain_cells(record: dict[str, Any]) -> dict[str, Any]:
    return {
        name: str(cell) if isinstance(cell, time | timedelta) else cell
        for name, cell in record.items()
    }


def _check_size(stream: IO[bytes]) -> None:
    """A sheet is loaded as a full grid, so one cell in its far corner would take all memory."""
    too_large = BadContent("The workbook is too large to load. Save it as CSV.")
    archive = zipfile.ZipFile(stream)
    size = sum(member.file_size for member in archive.infolist())
    check_expansion(sum(member.compress_size for member in archive.infolist()), size)
    if size > MAX_WORKBOOK_BYTES:
        raise too_large
    cells = 0
    for name in archive.namelist():
        if "worksheets/" in name:
            columns = rows = 0
            for cell in _CELL_NAME.finditer(archive.read(name)):
                columns, rows = max(columns, _column_number(cell[1])), max(rows, int(cell[2]))
            cells += columns * rows
    if cells > MAX_SHEET_CELLS:
        raise too_large


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number
