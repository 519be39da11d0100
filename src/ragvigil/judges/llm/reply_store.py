"""Checked replies, one small JSON file each, named by the hash of what was asked.

There is no index to load and none to lock: a look-up is one read, however long the history is.
"""

from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson

from ragvigil.judges.llm.budget import spend_folder, today
from ragvigil.store.files import locate, modified_at, storage_errors, write_bytes


class ReplyStore:
    def __init__(self, output: str) -> None:
        self._folder = _replies_folder(output)
        self._fs, self._path = locate(self._folder)

    def read(self, key: str) -> Any:
        """The stored value; None if there is none, or if it is damaged."""
        with storage_errors(self._folder), suppress(FileNotFoundError, orjson.JSONDecodeError):
            return orjson.loads(self._fs.cat_file(f"{self._path}/{_file_name(key)}"))
        return None

    def write(self, key: str, value: object) -> None:
        with storage_errors(self._folder):
            write_bytes(f"{self._folder}/{_file_name(key)}", orjson.dumps(value))


def forget_replies(output: str, before: datetime) -> None:
    """Delete the replies stored before a time, and the spend of past days before it."""
    with storage_errors(output):
        fs, replies = locate(_replies_folder(output))
        for shard in _entries(fs, replies):
            files = _entries(fs, shard["name"])
            if old := [file["name"] for file in files if modified_at(file) < before]:
                with suppress(FileNotFoundError):
                    fs.rm(old)

        first_day_kept = min(before.date(), today()).isoformat()
        for day in _entries(fs, locate(spend_folder(output))[1]):
            if day["name"].rstrip("/").rsplit("/", 1)[-1] < first_day_kept:
                with suppress(FileNotFoundError):
                    fs.rm(day["name"], recursive=True)


def _replies_folder(output: str) -> str:
    return f"{output}/judge/replies"


def _file_name(key: str) -> str:
    return f"{key[:2]}/{key}.json"


def _entries(fs: Any, folder: str) -> list[dict[str, Any]]:
    try:
        return list(fs.ls(folder, detail=True))
    except FileNotFoundError:
        return []
