"""Taking text out of the tables, and out of the files that Delta leaves behind.

Delta's log keeps each change's predicate for a day, so a predicate here never holds a person's id.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from posixpath import basename

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from ragvigil.store.files import delete_files, list_folder, storage_errors
from ragvigil.store.rows import Row
from ragvigil.store.schemas import TEXT_COLUMNS
from ragvigil.store.tables import Tables
from ragvigil.store.upkeep import COMPRESSED, set_indexed_columns

HAS_TEXT = pc.field("has_text") == True  # noqa: E712
_ROWS_AT_ONCE = 100_000


def count_without_text(tables: Tables, where: pc.Expression) -> int:
    return len(tables.read("scores", ["batch"], where & ~HAS_TEXT))


def older_than(before: datetime, name: str, with_expired: bool = False) -> pc.Expression:
    """The rows that `remove_text` changes. Version 0.1 left `user_id` in the rows that expired."""
    has_more = HAS_TEXT
    if with_expired and name == "scores":
        has_more |= pc.field("user_id").is_valid()
    return (pc.field("timestamp") < before) & has_more


def remove_text(tables: Tables, before: datetime, with_expired: bool = False) -> bool:
    """Blank the text and user ids of traces older than `before`. True if there were any."""
    wanted = {name: older_than(before, name, with_expired) for name in TEXT_COLUMNS}
    names = [name for name, where in wanted.items() if tables.read(name, ["batch"], where)]
    for name in names:
        has_more = "has_text"
        if name == "scores":
            _remove_user_segment(tables, wanted[name])
            has_more += " OR user_id IS NOT NULL" if with_expired else ""
        stored = set(tables.stored_columns(name))
        nulls = {column: "NULL" for column in TEXT_COLUMNS[name] if column in stored}
        predicate = f"({has_more}) AND timestamp < '{before.isoformat()}'"
        _update(tables, name, nulls | {"has_text": "false"}, predicate)
    return bool(names)


def _remove_user_segment(tables: Tables, where: pc.Expression) -> None:
    columns = ["trace_key", "segments"]
    user = pc.map_lookup(pc.field("segments"), pa.scalar("user_id"), "first")
    rows = tables.read("scores", columns, where & user.is_valid()).to_pylist(
        maps_as_pydicts="strict"
    )
    for row in rows:
        del row["segments"]["user_id"]
    overwrite(tables, "scores", rows, columns)


def overwrite(tables: Tables, name: str, rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Give stored rows these values, and null where one is absent. The first column is the key."""
    schema = pa.schema(map(tables.schema(name).field, columns))
    key, *others = (f"`{column}`" for column in columns)

    def merge(some: pa.Table, table: DeltaTable) -> None:
        table.merge(
            some,
            f"old.{key} = new.{key}",
            source_alias="new",
            target_alias="old",
            writer_properties=COMPRESSED,
        ).when_matched_update({column: f"new.{column}" for column in others}).execute()

    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = pa.Table.from_pylist(rows[start : start + _ROWS_AT_ONCE], schema)
        tables.change(name, partial(merge, some))


def reword(tables: Tables, name: str, column: str, change: Callable[[str], str]) -> None:
    """Pass each cell of a small table's column through `change`."""
    cases, batches = {}, set()
    for row in tables.read(name, ["batch", column], pc.field(column).is_valid()).to_pylist():
        if (new := change(row[column])) != row[column]:
            cases[row[column]] = new
            batches.add(str(row["batch"]))
    if cases:
        whens = " ".join(f"WHEN {_quoted(old)} THEN {_quoted(new)}" for old, new in cases.items())
        updates = {column: f"CASE `{column}` {whens} ELSE `{column}` END"}
        _update(tables, name, updates, f"batch IN ({', '.join(batches)})")


def delete_old_files(tables: Tables, names: Iterable[str] = TEXT_COLUMNS) -> None:
    """Delete each data file that is not in use: replaced ones, and those of crashed writes.

    A file that no commit names may also belong to a write in progress. Delta refuses to commit any
    write that began before a change to the table's properties, so one is made first. That writer
    then starts again, with new files.
    """
    with storage_errors(tables.output):
        for name in filter(tables.has, names):
            listed = list_folder(f"{tables.output}/{name}")
            files = [path for path in listed if ".parquet" in basename(path)]
            if not _unused(tables, name, files):
                continue
            tables.change(name, partial(set_indexed_columns, name))
            delete_files(tables.output, _unused(tables, name, files))


def _unused(tables: Tables, name: str, files: list[str]) -> list[str]:
    used = set(map(basename, tables.open(name).file_uris()))
    return [path for path in files if basename(path) not in used]


def _update(tables: Tables, name: str, updates: Mapping[str, str], predicate: str) -> None:
    def update(table: DeltaTable) -> None:
        table.update(updates=dict(updates), predicate=predicate, writer_properties=COMPRESSED)

    tables.change(name, update)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
