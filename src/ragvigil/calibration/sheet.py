"""The sheet that people label, in a form that a spreadsheet neither runs nor changes."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import orjson

LABEL = "faithful"
DRAW = "ragvigil_draw"
_COLUMNS = ("trace_id", LABEL, "user_input", "response", "retrieved_contexts", "history")

# Excel holds 32,767 UTF-16 units in a cell, and one character may take two.
_CELL_CHARACTERS = 16_000

# What a spreadsheet would take for a formula, a number, a date or a truth value, and what a reader
# would take for blank. Such a cell gets an apostrophe; one that has them already gets one more.
_NOT_PLAIN = (
    r"(?:[\s\d=+\-@\uff1d\uff0b\uff0d\uff20#$(.\u20ac\u00a3]"
    r"|(?:true|false|nan|null|none|n/?a)\s*\Z|[a-z]{3,9}\.?[ /-]\d[\d\s,/:-]*\Z)"
)
_TO_ESCAPE = re.compile(f"'*{_NOT_PLAIN}", re.IGNORECASE)
_ESCAPED = re.compile(f"'+{_NOT_PLAIN}", re.IGNORECASE)


def labelling_sheet(rows: list[dict[str, Any]]) -> str:
    """CSV with an empty `faithful` column. It shows no score, which would sway the labels."""
    records = [dict(_cells(row)) for row in rows]
    columns = list(dict.fromkeys([*_COLUMNS, *(name for record in records for name in record)]))
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def restored(record: Mapping[str, Any]) -> dict[str, Any]:
    """A row of a sheet, with its text as it was before `labelling_sheet`."""
    row = {name.lower() if _is_ours(name) else name: cell for name, cell in record.items()}
    for column in _COLUMNS:
        if isinstance(row.get(column), str):
            pieces = [row[column]]
            for number in count(2):
                if (piece := row.pop(_continued(column, number), None)) in (None, ""):
                    break
                pieces.append(str(piece))
            row[column] = "".join(piece[1:] if _ESCAPED.match(piece) else piece for piece in pieces)
    return row


def _is_ours(name: str) -> bool:
    return name.lower().partition(" (part ")[0] in _COLUMNS


def _cells(row: Mapping[str, Any]) -> Iterable[tuple[str, str]]:
    if DRAW in row:
        yield DRAW, row[DRAW]
    for column in _COLUMNS:
        value = None if column == LABEL else row.get(column)
        if not isinstance(value, str | None):
            value = orjson.dumps(list(value), option=orjson.OPT_INDENT_2).decode()
        text = value or ""
        for number, start in enumerate(range(0, len(text), _CELL_CHARACTERS), 1):
            piece = text[start : start + _CELL_CHARACTERS]
            yield _continued(column, number), f"'{piece}" if _TO_ESCAPE.match(piece) else piece


def _continued(column: str, number: int) -> str:
    return column if number == 1 else f"{column} (part {number})"
