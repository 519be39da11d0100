"""The dashboard's files under the output."""

from ragvigil.store.files import locate, storage_errors, write_bytes

PAGE = "dashboard.html"
CACHE = "_dashboard/rollup.zip"
GAUGES = "_dashboard/gauges.json"


def read(output: str, name: str) -> bytes:
    """Empty if the file is absent."""
    fs, path = locate(f"{output}/{name}")
    with storage_errors(output):
        try:
            return bytes(fs.cat_file(path))
        except FileNotFoundError:
            return b""


def write(output: str, name: str, data: bytes) -> str:
    uri = f"{output}/{name}"
    with storage_errors(output):
        write_bytes(uri, data)
    return uri
