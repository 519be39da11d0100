"""Checked replies, one small JSON file each, named by the hash of what was asked.

There is no index to load and none to lock: a look-up is one read, however long the history is.
Traces with the same text share a reply. So each trace that asks leaves a link, an empty file named
by both keys, through which its replies can be found and deleted.
"""

from collections.abc import Container, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from posixpath import basename
from typing import Any

import orjson

from ragvigil.judges.llm.budget import spend_folder, today
from ragvigil.store.files import (
    delete_files,
    list_folder,
    locate,
    modified_at,
    storage_errors,
    write_bytes,
)


class ReplyStore:
    def __init__(self, output: str) -> None:
        self._output = output

    def read(self, key: str) -> Any:
        """The stored value; None if there is none, or if it is damaged."""
        with storage_errors(self._output), suppress(FileNotFoundError, orjson.JSONDecodeError):
            fs, path = locate(_reply(self._output, key))
            return orjson.loads(fs.cat_file(path))
        return None

    def write(self, key: str, value: object) -> None:
        with storage_errors(self._output):
            write_bytes(_reply(self._output, key), orjson.dumps(value))

    def link(self, trace_key: str, key: str) -> None:
        """Call it before `write`, so that a crash leaves no reply that cannot be found."""
        with storage_errors(self._output):
            write_bytes(f"{self._output}/judge/links/{trace_key[:2]}/{trace_key}.{key}", b"")


class StoredReplies:
    """Every reply and link that an output holds now. The methods return paths."""

    def __init__(self, output: str) -> None:
        fs, folder = locate(f"{output}/judge")
        with storage_errors(output):
            # In this order, since a run writes the link before the reply.
            replies, links = fs.find(f"{folder}/replies"), fs.find(f"{folder}/links")
        self._replies = {path: _keys_in(path)[0] for path in replies}
        self._links = {path: _keys_in(path)[:2] for path in links}
        self.trace_keys = {keys[0] for keys in self._links.values()}

    def asked_by(self, trace_keys: Container[str]) -> set[str]:
        asked = {keys[-1] for keys in self._links.values() if keys[0] in trace_keys}
        return {path for path, key in self._replies.items() if key in asked}

    def not_asked_by(self, trace_keys: Container[str]) -> set[str]:
        return self._replies.keys() - self.asked_by(trace_keys)

    def links_of(self, trace_keys: Container[str]) -> list[str]:
        return [path for path, keys in self._links.items() if keys[0] in trace_keys]


def _keys_in(path: str) -> list[str]:
    """A file that is being written, or whose writer was killed, has a dot before its name."""
    return basename(path).lstrip(".").split(".")


def forget_replies_of(output: str, trace_keys: Iterable[str]) -> None:
    """Delete the replies that these traces asked for. After a crash, a second call finishes."""
    keys = set(trace_keys)
    for shard in {key[:2] for key in keys}:
        for link in list_folder(f"{output}/judge/links/{shard}"):
            trace_key, key = _keys_in(link)[:2]
            if trace_key in keys:
                delete_files(output, [locate(_reply(output, key))[1], link])


def forget_replies(output: str, before: datetime) -> None:
    """Delete the replies stored before a time, and the spend of past days before it."""
    # A link is a little older than its reply, and must outlive it.
    for name, cutoff in (("replies", before), ("links", before - timedelta(days=1))):
        for shard in map(basename, list_folder(f"{output}/judge/{name}")):
            files = list_folder(f"{output}/judge/{name}/{shard}")
            _delete_at_once(output, [path for path in files if modified_at(files[path]) < cutoff])
    first_day_kept = min(before.date(), today()).isoformat()
    days = list_folder(spend_folder(output))
    _delete_at_once(output, [day for day in days if basename(day) < first_day_kept], recursive=True)


def _reply(output: str, key: str) -> str:
    return f"{output}/judge/replies/{key[:2]}/{key}.json"


def _delete_at_once(output: str, paths: list[str], *, recursive: bool = False) -> None:
    if paths:
        with storage_errors(output), suppress(FileNotFoundError):
            locate(output)[0].rm(paths, recursive=recursive)
