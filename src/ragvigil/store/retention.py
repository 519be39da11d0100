"""Removing old trace text, and keeping the scores."""

from datetime import datetime

import pyarrow.compute as pc
from deltalake.exceptions import CommitFailedError

from ragvigil.errors import RunError
from ragvigil.store.files import storage_errors
from ragvigil.store.tables import Tables
from ragvigil.store.upkeep import COMPRESSED
from ragvigil.trace import SAMPLE_FIELDS

TEXT_COLUMNS = {
    "scores": (*SAMPLE_FIELDS, "history", "metadata"),
    "judgements": ("evidence",),
    "quarantine": ("raw",),
}


def remove_text(tables: Tables, before: datetime) -> bool:
    """Blank the text of traces older than `before`. True if there was any."""
    expired = (pc.field("timestamp") < before) & (pc.field("has_text") == True)  # noqa: E712
    names = [name for name in TEXT_COLUMNS if any(tables.scan(name, ["batch"], expired))]
    with storage_errors(tables.output):
        for name in names:
            try:
                tables.open(name).update(
                    updates=dict.fromkeys(TEXT_COLUMNS[name], "NULL") | {"has_text": "false"},
                    predicate=f"has_text AND timestamp < '{before.isoformat()}'",
                    writer_properties=COMPRESSED,
                )
            except CommitFailedError:
                raise RunError("Another run got in the way of retention. Run again.") from None
    return bool(names)


def delete_old_files(tables: Tables) -> None:
    """Delete the files that Delta keeps for time travel, since they still hold the text."""
    with storage_errors(tables.output):
        for name in TEXT_COLUMNS:
            table = tables.open(name)
            table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
            # Files that no commit names may belong to a write in progress, so they get a day.
            table.vacuum(dry_run=False, full=True)
