"""Contexts that are JSON or hold tables, put as lines that a sentence model can read."""

import html
import re
from collections.abc import Iterator
from typing import Any

import orjson

_FIELDS_PER_LINE = 4
_SHORT_VALUE = 60
_LONGEST_NAME = 60
"""A key or a column name is repeated on every line, so a longer one is cut."""
_RULE = re.compile(r"[\s|:]*-[\s|:-]*")


def as_prose(context: str) -> str:
    if context.lstrip()[:1] in ("{", "["):
        try:
            return "\n".join(_lines(orjson.loads(context), ()))
        except (orjson.JSONDecodeError, RecursionError):
            return context
    context = html.unescape(context)
    return "\n".join(_with_named_cells(context.split("\n"))) if "|" in context else context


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


def _with_named_cells(lines: list[str]) -> Iterator[str]:
    columns: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if "|" not in line:
            columns = []
            yield line
        elif "|" in following and _RULE.fullmatch(following[:400]):
            columns = [cell[:_LONGEST_NAME] for cell in cells]
        elif len(cells) != len(columns):
            yield line
        elif not _RULE.fullmatch(line[:400]):
            named = (f"{column}: {cell}" for column, cell in zip(columns, cells, strict=True))
            yield _line((), "; ".join(named))
