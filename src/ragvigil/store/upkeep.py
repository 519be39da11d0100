"""Keeping the tables quick to open after years of small commits."""

from deltalake import DeltaTable, WriterProperties
from deltalake.exceptions import CommitFailedError, DeltaError

from ragvigil.store.schemas import SCHEMAS
from ragvigil.store.tables import Tables

BATCHES_BETWEEN_TIDYING = 40
COMPRESSED = WriterProperties(compression="ZSTD", max_row_group_size=4096)

# Small enough that rewriting the newest file stays cheap, and that a reader can hold a whole one.
_FILE_BYTES = 4 * 2**20
# Longer than any query or write that may still be using a replaced file.
GRACE = "interval 24 hours"

STATISTICS = "delta.dataSkippingStatsColumns"
_INDEXED = (
    *("batch", "written_at", "timestamp", "modified", "time", "started_at"),
    *("has_text", "feedback_rating"),
)


def table_properties(name: str) -> dict[str, str]:
    return {
        # By default Delta copies each file's least and greatest text into its log.
        STATISTICS: ",".join(column for column in _INDEXED if column in SCHEMAS[name].names),
        "delta.checkpointInterval": "10",
        "delta.logRetentionDuration": GRACE,
        "delta.deletedFileRetentionDuration": GRACE,
    }


def set_indexed_columns(name: str, table: DeltaTable) -> None:
    table.alter.set_table_properties({STATISTICS: table_properties(name)[STATISTICS]})


def tidy(tables: Tables) -> None:
    """Merge small files, and delete replaced ones, those of crashed writes and old log entries."""
    for name in SCHEMAS:
        table = tables.open(name)
        version = table.version()
        try:
            table.optimize.compact(
                target_size=_FILE_BYTES, max_concurrent_tasks=1, writer_properties=COMPRESSED
            )
            table.vacuum(dry_run=False, full=True)
            table.create_checkpoint()
            table.cleanup_metadata()
        except CommitFailedError:
            pass  # An overlapping run is doing the same.
        except (DeltaError, OSError):
            if tables.has_only_grown(name, version):  # Or else `forget` has deleted a file.
                raise
