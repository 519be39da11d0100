"""A batch, staged as one immutable file: each table's new rows, and the next state."""

import io
import uuid
import zipfile
from dataclasses import dataclass
from datetime import datetime
from posixpath import basename
from typing import Any

import orjson
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from ragvigil.store.files import delete_files, list_folder, locate, write_bytes
from ragvigil.trace import Trace

FOLDER = "_staging"
_STATE = "state.json"


class PendingTrace(BaseModel):
    trace: Trace
    tries: int = 0
    has_text: bool = True
    """False for a stub, which says only where the trace is in the source."""


class State(BaseModel):
    """What one run hands to the next. A new field needs a default, for older outputs."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    pending: list[PendingTrace] = []
    """The pending traces that wait for the judge."""
    spans: bytes | None = None
    """Those that wait for more of their spans, as `SpanBuffer` dumps them."""
    waiting_for_spans: int = 0
    alerts: dict[str, Any] = {}
    """Detectors and unsent messages."""
    written_back: dict[str, tuple[int, str]] = {}
    """For each tracing tool, the batch and key of the last trace that it was sent."""
    judges: dict[str, str] = {}
    """The judge of each metric at the last run, to notice a change."""
    fields: dict[str, Any] | None = None
    """`[fields]` and `golden` at the last run, likewise."""
    segments: list[str] = []
    """The segments in force at the last run, likewise."""
    format_version: int = 1
    """The format at the last run, to notice an upgrade."""
    newest_arrival: datetime | None = None
    """When the newest object that brought new records was written."""
    bad_input: str | None = None
    """Set when most of what a run read was bad, until one reads mostly good records."""
    text_removed_before: datetime | None = None
    salt: str = ""
    """Of the marks in the `forgotten` table."""
    forgotten_in: int = 0
    """The last batch that added such marks."""

    @property
    def pending_count(self) -> int:
        return len(self.pending) + self.waiting_for_spans

    def but(self, **changes: Any) -> "State":
        """A copy with these changes."""
        return self.model_copy(update=changes)


@dataclass(frozen=True, slots=True)
class Staged:
    rows: dict[str, pa.Table]
    state: State


def write(output: str, number: int, staged: Staged) -> str:
    """Stage a candidate for batch `number`, and return its name."""
    name = f"{number:012}-{uuid.uuid4().hex}.zip"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_STATE, staged.state.model_dump_json())
        for table, rows in staged.rows.items():
            with archive.open(table, "w") as file, pa.ipc.new_stream(file, rows.schema) as stream:
                stream.write_table(rows)
    write_bytes(f"{output}/{FOLDER}/{name}", content.getvalue())
    return name


def read(output: str, name: str) -> Staged:
    fs, path = locate(f"{output}/{FOLDER}/{name}")
    with zipfile.ZipFile(io.BytesIO(fs.cat_file(path))) as archive:
        # Pydantic's own parser stops at 200 levels, and a trace's metadata may have more.
        state = State.model_validate(orjson.loads(archive.read(_STATE)))
        tables = (table for table in archive.namelist() if table != _STATE)
        return Staged({t: pa.ipc.open_stream(archive.read(t)).read_all() for t in tables}, state)


def sweep(output: str, committed: str) -> None:
    """Delete other files up to the committed batch's number. Later ones may still commit."""
    others = (path for path in list_folder(f"{output}/{FOLDER}") if basename(path) != committed)
    delete_files(output, (path for path in others if _number(path) <= _number(committed)))


def _number(path: str) -> str:
    return basename(path).lstrip(".").split("-")[0]
