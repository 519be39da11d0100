"""Creating an output's tables, or bringing an older output's up to the present format.

Tables and columns are only ever added, and no row is rewritten. Each step can be repeated and the
marker is written last, so the next run finishes a migration that crashed or that a rival began.
"""

from collections.abc import Mapping

import orjson
import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Schema
from deltalake.exceptions import CommitFailedError, DeltaError

from ragvigil.errors import RunError
from ragvigil.store.files import storage_options, write_bytes
from ragvigil.store.schemas import CURRENT_MARKER, MARKER, SCHEMAS, check_fits, missing_columns
from ragvigil.store.tables import Tables
from ragvigil.store.upkeep import STATISTICS, table_properties

_TRIES = 10


def migrate(tables: Tables, schemas: Mapping[str, pa.Schema]) -> None:
    """A table that is missing is created with its schema in `schemas`."""
    if tables.marker() == CURRENT_MARKER:
        return
    check_fits(SCHEMAS["scores"], tables.schema("scores"))
    for name, schema in schemas.items():
        if tables.has(name) or not _create(tables.output, name, schema):
            _extend(tables, name)
    write_bytes(f"{tables.output}/{MARKER}", orjson.dumps(CURRENT_MARKER))


def _create(output: str, name: str, schema: pa.Schema) -> bool:
    """False if a rival, or a run that crashed, has created it."""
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


def _extend(tables: Tables, name: str) -> None:
    properties = table_properties(name)
    for _ in range(_TRIES):
        table = tables.open(name)
        try:
            if missing := missing_columns(name, pa.schema(table.schema().to_arrow())):
                table.alter.add_columns(Schema.from_arrow(pa.schema(missing)).fields)
            # A property that the user has tuned stays, but for the columns that have statistics.
            if table.metadata().configuration.get(STATISTICS) != properties[STATISTICS]:
                table.alter.set_table_properties({STATISTICS: properties[STATISTICS]})
        except CommitFailedError:
            continue
        return
    raise RunError(f"Could not migrate {tables.output}/{name}. Run again.")
