"""Opening and reading the Delta tables under one output."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import orjson
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable
from deltalake.exceptions import CommitFailedError
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from ragvigil.errors import RunError, UsageError
from ragvigil.store.files import cloud_of, locate, storage_errors, storage_options
from ragvigil.store.schemas import CURRENT_MARKER, FORMAT_VERSION, MARKER, SCHEMAS, missing_columns

if TYPE_CHECKING:
    import pyarrow.dataset as ds

T = TypeVar("T")

_COMMIT_TRIES = 10
_CHUNK_BYTES = 16 * 2**20
_TABLES_OF_FORMAT_1 = ("scores", "judgements", "quarantine", "runs", "alerts", "ledger")


class FilesReplaced(RunError):
    """`forget`, or another run's retention, deleted a file that a read had yet to open."""


def again_if_replaced(reading: Callable[[], T]) -> T:
    # A retry happens only after a further commit that removed text, so this ends.
    while True:
        with suppress(FilesReplaced):
            return reading()


class Tables:
    """A table that has not been written yet reads as empty, and an absent column as nulls.

    Each read sees the latest commit. An instance belongs to one thread.
    """

    def __init__(self, output: str) -> None:
        self.output = output
        self._marker: dict[str, Any] = {}
        self._open: dict[str, tuple[DeltaTable, dict[str, str]]] = {}
        self._listed: dict[str, tuple[int, ds.Dataset]] = {}

    @classmethod
    def existing(cls, output: str) -> "Tables":
        tables = cls(output)
        if not tables.exist():
            raise UsageError(f"{output} holds no tables. Use `ragvigil run`, or check --output.")
        return tables

    def exist(self) -> bool:
        return bool(self._marker or self.marker())

    def marker(self) -> dict[str, Any]:
        """What `MARKER` holds, or nothing. An outdated one is read again: a run may migrate."""
        if self._marker != CURRENT_MARKER:
            with storage_errors(self.output):
                self._marker = self._read_marker()
        return self._marker

    def has(self, name: str) -> bool:
        if name in _TABLES_OF_FORMAT_1:
            return self.exist()
        return name in self.marker().get("tables", ())

    def open(self, name: str) -> DeltaTable:
        options = storage_options(self.output)
        table, opened_with = self._open.get(name, (None, None))
        if table is None or opened_with != options:
            table = DeltaTable(f"{self.output}/{name}", storage_options=options)
            self._open[name] = table, options
            self._listed.pop(name, None)
        else:
            table.update_incremental()
        return table

    def change(self, name: str, commit: Callable[[DeltaTable], T]) -> T:
        """Call `commit` on the latest version of a table, and again if another writer conflicts."""
        with storage_errors(self.output):
            for _ in range(_COMMIT_TRIES):
                with suppress(CommitFailedError):
                    return commit(self.open(name))
        raise RunError(f"Other runs kept changing {self.output}/{name}. Run again.")

    def schema(self, name: str) -> pa.Schema:
        with storage_errors(self.output):
            if not self.has(name):
                return SCHEMAS[name]
            stored = pa.schema(self.open(name).schema().to_arrow())
        return pa.schema([*stored, *missing_columns(name, stored)])

    def stored_columns(self, name: str) -> list[str]:
        """Fewer than `schema` has, until an older output is migrated."""
        with storage_errors(self.output):
            return [column.name for column in self.open(name).schema().fields]

    def read(
        self, name: str, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> pa.Table:
        """Files whose statistics rule out `where` are not opened. Rows come in no set order."""

        def attempt() -> pa.Table:
            with self._reading(name) as rows:
                return rows.to_table(columns=_pick(rows, columns), filter=where)

        return again_if_replaced(attempt)

    def scan(
        self, name: str, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> Iterator[pa.RecordBatch]:
        """As `read`, a bounded piece at a time. It may raise `FilesReplaced`."""
        with self._reading(name) as rows:
            # File by file: Arrow's own scanner reads ahead without bound when its caller is slow.
            for file in rows.get_fragments(filter=where):
                found = file.to_table(rows.schema, columns=_pick(rows, columns), filter=where)
                yield from (piece for piece in found.to_batches() if piece.num_rows)

    def greatest(self, name: str, column: str) -> Any:
        """The greatest value of a column that has statistics, or None. No data file is opened."""
        files, key = self._files(name), f"max.{column}"
        return pc.max(files[key]).as_py() if key in files.column_names else None

    def count(self, name: str) -> int:
        """The number of rows. No data file is opened."""
        return pc.sum(files["num_records"]).as_py() if (files := self._files(name)) else 0

    def version(self, name: str) -> int:
        with storage_errors(self.output):
            return self.open(name).version() if self.has(name) else 0

    def has_only_grown(self, name: str, since: int) -> bool:
        """Whether the log shows that no row was changed or deleted after that version."""
        if (commits := self.version(name) - since) <= 0:
            return commits == 0
        with storage_errors(self.output):
            history = self.open(name).history(commits)
        return [entry["version"] for entry in history if _keeps_rows(entry)] == list(
            range(since + commits, since, -1)
        )

    @contextmanager
    def _reading(self, name: str) -> Iterator["ds.Dataset"]:
        with storage_errors(self.output):
            rows = self._dataset(name)
            version, _ = self._listed.get(name, (0, None))
            try:
                yield rows
            except OSError:
                if self.has_only_grown(name, version):
                    raise
                raise FilesReplaced(
                    f"Text was removed from {self.output} while it was being read. Run again."
                ) from None

    def _files(self, name: str) -> pa.Table:
        if not self.has(name):
            return pa.table({})
        with storage_errors(self.output):
            return pa.table(self.open(name).get_add_actions(flatten=True))

    def _dataset(self, name: str) -> "ds.Dataset":
        import pyarrow.dataset as ds  # It loads pandas, which `inspect` does not need.

        if not self.has(name):
            return ds.dataset(SCHEMAS[name].empty_table())
        table = self.open(name)
        # deltalake replays the log to list a table's files, which costs a dozen requests.
        version, rows = self._listed.get(name, (None, None))
        if version != table.version():
            folder = None
            if not cloud_of(self.output):
                folder = SubTreeFileSystem(locate(f"{self.output}/{name}")[1], LocalFileSystem())
            rows = table.to_pyarrow_dataset(filesystem=folder)
            if missing := missing_columns(name, rows.schema):
                rows = rows.replace_schema(pa.schema([*rows.schema, *missing]))
            self._listed[name] = table.version(), rows
        return rows

    def _read_marker(self) -> dict[str, Any]:
        fs, path = locate(f"{self.output}/{MARKER}")
        try:
            marker: dict[str, Any] = orjson.loads(fs.cat_file(path))
        except FileNotFoundError:
            if cloud := cloud_of(self.output):
                cloud.check_bucket(path.removesuffix(f"/{MARKER}"))
            return {}
        if (version := marker["format_version"]) > FORMAT_VERSION:
            raise UsageError(
                f"{self.output} was written in format {version}, and this ragvigil reads up to "
                f"format {FORMAT_VERSION}. Upgrade ragvigil."
            )
        return marker


def chunks(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Small record batches, joined into tables of about `_CHUNK_BYTES`."""
    held: list[pa.RecordBatch] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += piece.nbytes
        if size >= _CHUNK_BYTES:
            yield pa.Table.from_batches(held).combine_chunks()
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def _keeps_rows(commit: dict[str, Any]) -> bool:
    operation, mode = commit.get("operation"), commit.get("operationParameters", {}).get("mode")
    is_upkeep = operation in ("OPTIMIZE", "VACUUM START", "VACUUM END")
    return is_upkeep or (operation, mode) == ("WRITE", "Append")


def _pick(rows: "ds.Dataset", columns: Sequence[str] | None) -> dict[str, Any]:
    present = rows.schema.names
    absent = pc.scalar(pa.scalar(None, pa.string()))
    return {name: pc.field(name) if name in present else absent for name in columns or present}
