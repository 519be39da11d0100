"""A batch, staged as one immutable file: each table's new rows, and the next state."""

import io
import uuid
import zipfile
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from ragvigil.store.files import locate, write_bytes
from ragvigil.store.state import State

FOLDER = "_staging"
_STATE = "state.json"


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
        state = State.model_validate_json(archive.read(_STATE))
        tables = (table for table in archive.namelist() if table != _STATE)
        return Staged({t: pa.ipc.open_stream(archive.read(t)).read_all() for t in tables}, state)


def sweep(output: str, committed: str) -> None:
    """Delete other files up to the committed batch's number. Later ones may still commit."""
    fs, folder = locate(f"{output}/{FOLDER}")
    for path in fs.ls(folder, detail=False):
        name = path.rsplit("/", 1)[-1]
        if name != committed and _number(name) <= _number(committed):
            with suppress(FileNotFoundError):
                fs.rm_file(path)


def _number(name: str) -> str:
    return name.lstrip(".").split("-")[0]
