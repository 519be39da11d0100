"""Contexts that are JSON or hold tables, put as lines that a sentence model can read."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import orjson

from ragvigil.judges.local.words import unescaped

_FIELDS_PER_LINE = 4
_SHORT_VALUE = 60
_LONGEST_NAME = 60
"""A key or a column name is repeated on every line, so a longer one is cut."""
_CSV_ROW = re.compile(r"[^,]{0,80}(?:,(?!\s)[^,]{0,80}){2,}")
_RULE = re.compile(r"[\s|:]*-[\s|:-]*")


def as_prose(context: str) -> str:
    if context.lstrip()[:1] in ("{", "["):
        try:
            return "\n".join(_lines(orjson.loads(context), ()))
        except (orjson.JSONDecodeError, RecursionError):
            return context
    lines = unescaped(context).split("\n")
    tables = groupby(lines, key=_separator_of)
    return "\n".join(line for separator, rows in tables for line in _table(list(rows), separator))


def _lines(value: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _object_lines(value, path)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield from _lines(item, path)
    else:
        yield _line(path, _spelled(value))


def _object_lines(record: dict[str, Any], path: tuple[str, ...]) -> Iterator[str]:
    """Short fields share lines, and each line repeats the first, which tends to name the record."""
    short = [key for key, value in record.items() if _is_short(value)]
    fields = [f"{_spaced(key)}: {_spelled(record[key])}" for key in short]
    name = fields[:1] if short and not isinstance(record[short[0]], bool | None) else []
    for start in range(len(name), max(len(fields), 2 * len(name)), _FIELDS_PER_LINE):
        yield _line(path, "; ".join(name + fields[start : start + _FIELDS_PER_LINE]))
    for key, value in record.items():
        if not _is_short(value):
            yield from _lines(value, (*path[-1:], _spaced(key)))


def _is_short(value: Any) -> bool:
    return not isinstance(value, dict | list) and len(str(value)) <= _SHORT_VALUE


def _line(path: tuple[str, ...], text: str) -> str:
    line = f"{path[-1]}: {text}" if path else text
    return line[:1].upper() + line[1:] + ("" if line.endswith((".", "!", "?")) else ".")


def _spaced(key: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|_", " ", key[:_LONGEST_NAME]).lower()


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelled, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(value)


def _separator_of(line: str) -> str:
    return "|" if "|" in line else "," if _CSV_ROW.fullmatch(line) else ""


def _table(lines: list[str], separator: str) -> Iterator[str]:
    """Puts each column's name before its cell. A header is above a rule, or first and in words."""
    if not separator:
        yield from lines
        return
    rows = [[cell.strip() for cell in line.strip().strip("|").split(separator)] for line in lines]
    is_rule = [bool(_RULE.fullmatch(line[:400])) for line in [*lines, ""]]
    is_named = len(rows) > 2 and len(rows[0]) == len(rows[1]) > 2 and not re.search(r"\d", lines[0])
    columns: list[str] = []
    for index, (line, cells) in enumerate(zip(lines, rows, strict=True)):
        if is_rule[index + 1] or (index == 0 and is_named):
            columns = [f"{cell[:_LONGEST_NAME]}: " if cell else "" for cell in cells]
        elif len(cells) != len(columns):
            yield line
        elif not is_rule[index]:
            yield _line((), "; ".join(map(str.__add__, columns, cells)))
