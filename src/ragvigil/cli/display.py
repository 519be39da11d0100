"""Results on standard output. Text from traces is never read as markup or as terminal codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ragvigil.judgement import Usage

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_WIDTH_OFF_A_TERMINAL = 200


def console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _WIDTH_OFF_A_TERMINAL, highlight=False)


def plain(value: object, style: str = "", most: int | None = None) -> Text:
    text = _CONTROLS.sub(" ", str(value))
    return Text(f"{text[: most - 1]}…" if most and len(text) > most else text, style)


def say(*parts: str | Text) -> None:
    texts = (part if isinstance(part, Text) else plain(part) for part in parts)
    console().print(*texts, soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    if table.rows:
        console().print(table)


def print_json(value: Any) -> None:
    line = json.dumps(
        to_jsonable_python(value, inf_nan_mode="null", fallback=str), ensure_ascii=False
    )
    # A lone surrogate has no UTF-8, and its backslash form is JSON's own escape for it.
    sys.stdout.buffer.write(f"{line}\n".encode(errors="backslashreplace"))


def describe_usage(usage: Usage) -> str:
    tokens = usage.prompt_tokens + usage.completion_tokens
    cost = "" if usage.cost is None else f", at a cost of {usage.cost:,.4f}"
    return f"{usage.requests:,} requests and {tokens:,} tokens{cost}"


def short_path(uri: str) -> str:
    path = Path(uri)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else uri
