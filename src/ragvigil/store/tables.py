"""Opening and reading the Delta tables under one output."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from deltalake import DeltaTable
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from ragvigil.errors import UsageError
from ragvigil.store.credentials import storage_options
from ragvigil.store.files import S3, locate, storage_errors
from ragvigil.store.schemas import FORMAT_VERSION, MARKER, SCHEMAS


class Tables:
    """A table that has not been written yet reads as empty, and an absent column as nulls.

    Each read sees the latest commit. An instance belongs to one thread.
    """

    def __init__(self, output: str) -> None:
        self.output = output
        self._exists = False
        self._open: dict[str, tuple[DeltaTable, dict[str, str]]] = {}
        self._listed: dict[str, tuple[int, ds.Dataset]] = {}

    @classmethod
    def existing(cls, output: str) -> "Tables":
        tables = cls(output)
        if not tables.exist():
            raise UsageError(f"{output} holds no tables. Use `ragvigil run`, or check --output.")
        return tables

    def exist(self) -> bool:
        if not self._exists:
            with storage_errors(self.output):
                self._exists = self._check_marker()
        return self._exists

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

    def schema(self, name: str) -> pa.Schema:
        with storage_errors(self.output):
            return pa.schema(self.open(name).schema().to_arrow()) if self.exist() else SCHEMAS[name]

    def read(
        self, name: str, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> pa.Table:
        """Files whose statistics rule out `where` are not opened. Rows come in no set order."""
        with storage_errors(self.output):
            rows = self._dataset(name)
            return rows.to_table(columns=_pick(rows, columns), filter=where)

    def scan(
        self, name: str, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> Iterator[pa.RecordBatch]:
        """As `read`, a bounded piece at a time."""
        with storage_errors(self.output):
            rows = self._dataset(name)
            # File by file: Arrow's own scanner reads ahead without bound when its caller is slow.
            for file in rows.get_fragments(filter=where):
                found = file.to_table(rows.schema, columns=_pick(rows, columns), filter=where)
                yield from (piece for piece in found.to_batches() if piece.num_rows)

    def _dataset(self, name: str) -> ds.Dataset:
        if not self.exist():
            return ds.dataset(SCHEMAS[name].empty_table())
        table = self.open(name)
        # deltalake replays the log to list a table's files, which costs a dozen requests.
        version, rows = self._listed.get(name, (None, None))
        if version != table.version():
            folder = None
            if not self.output.startswith(S3):
                folder = SubTreeFileSystem(locate(f"{self.output}/{name}")[1], LocalFileSystem())
            rows = table.to_pyarrow_dataset(filesystem=folder)
            self._listed[name] = table.version(), rows
        return rows

    def _check_marker(self) -> bool:
        storage_options(self.output)  # Tells a missing bucket from a missing marker.
        fs, path = locate(f"{self.output}/{MARKER}")
        try:
            version = orjson.loads(fs.cat_file(path))["format_version"]
        except FileNotFoundError:
            return False
        if version > FORMAT_VERSION:
            raise UsageError(
                f"{self.output} was written in format {version}, and this ragvigil reads up to "
                f"format {FORMAT_VERSION}. Upgrade ragvigil."
            )
        return True


def _pick(rows: ds.Dataset, columns: Sequence[str] | None) -> dict[str, Any]:
    present = rows.schema.names
    absent = pc.scalar(pa.scalar(None, pa.string()))
    return {name: pc.field(name) if name in present else absent for name in columns or present}
