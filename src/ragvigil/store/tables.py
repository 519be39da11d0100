"""Reading the Delta tables under one output."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from ragvigil.store.schemas import SCHEMAS


class Tables:
    """A table that has not been written yet reads as empty, and an absent column as nulls."""

    def __init__(self, output: str) -> None:
        self.output = output

    def schema(self, name: str) -> pa.Schema:
        uri = f"{self.output}/{name}"
        if not DeltaTable.is_deltatable(uri):
            return SCHEMAS[name]
        return pa.schema(DeltaTable(uri).schema().to_arrow())

    def read(
        self, name: str, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> pa.Table:
        """Files whose statistics rule out `where` are not opened. Rows come in no set order."""
        uri = f"{self.output}/{name}"
        if DeltaTable.is_deltatable(uri):
            rows = DeltaTable(uri).to_pyarrow_dataset()
        else:
            import pyarrow.dataset as ds

            rows = ds.dataset(SCHEMAS[name].empty_table())
        names = rows.schema.names
        absent = pc.scalar(pa.scalar(None, pa.string()))
        picked = {c: pc.field(c) if c in names else absent for c in columns or names}
        return rows.to_table(columns=picked, filter=where)

    def scan(
        self, name: str, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> Iterator[pa.RecordBatch]:
        """As `read`, a bounded piece at a time."""
        yield from self.read(name, columns, where).to_batches()
