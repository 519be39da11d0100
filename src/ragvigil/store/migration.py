"""Creating an output's tables, or bringing an older output's up to the present format.

Tables and columns are only ever added, and no row is rewritten. Each step can be repeated and the
marker is written last, so the next run finishes a migration that crashed or that another began.
"""

from collections.abc import Mapping
from functools import partial

import orjson
import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Schema
from deltalake.exceptions import DeltaError

from ragvigil.errors import UsageError
from ragvigil.store.files import storage_options, write_bytes
from ragvigil.store.schemas import CURRENT_MARKER, MARKER, SCHEMAS, missing_columns
from ragvigil.store.tables import Tables
from ragvigil.store.upkeep import STATISTICS, set_indexed_columns, table_properties


def migrate(tables: Tables, schemas: Mapping[str, pa.Schema]) -> None:
    """A table that is missing is created with its schema in `schemas`."""
    if tables.marker() == CURRENT_MARKER:
        return
    check_fits(SCHEMAS["scores"], tables.schema("scores"))
    for name, schema in schemas.items():
        if tables.has(name) or not _create(tables.output, name, schema):
            tables.change(name, partial(_extend, name))
    write_bytes(f"{tables.output}/{MARKER}", orjson.dumps(CURRENT_MARKER))


def _create(output: str, name: str, schema: pa.Schema) -> bool:
    """False if another run, perhaps one that crashed, has created it."""
    uri, options = f"{output}/{name}", storage_options(output)
    try:
        DeltaTable.create(
            uri,
            schema,
            configuration=table_properties(name),
            storage_options=options,
            commit_properties=CommitProperties(max_commit_retries=0),
        )
    except (DeltaError, FileExistsError):
        if not DeltaTable.is_deltatable(uri, options):
            raise
        return False
    return True


def _extend(name: str, table: DeltaTable) -> None:
    if missing := missing_columns(name, pa.schema(table.schema().to_arrow())):
        table.alter.add_columns(Schema.from_arrow(pa.schema(missing)).fields)
    # A property that the user has tuned stays, but for the columns that have statistics.
    if table.metadata().configuration.get(STATISTICS) != table_properties(name)[STATISTICS]:
        set_indexed_columns(name, table)


def check_fits(new: pa.Schema, stored: pa.Schema) -> None:
    """Refuse columns that Delta could not add. Once committed, their batch would block the rest."""
    columns = {field.name.lower(): field for field in stored}
    for field in new:
        old = columns.get(field.name.lower(), field)
        if old.name != field.name or _kind(old.type) != _kind(field.type):
            raise UsageError(
                f"The metric or segment {field.name} clashes with the column {old.name} that "
                "`scores` has from earlier runs. Use another name, or a new `output`."
            )


def _kind(of: pa.DataType) -> tuple[bool, ...]:
    """Delta renames the parts of nested types, so types cannot be compared as they are."""
    return pa.types.is_floating(of), pa.types.is_boolean(of), pa.types.is_nested(of)
