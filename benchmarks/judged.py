"""The local judge's findings on public rows. Each trace and metric is judged once, by all groups.

Findings are kept in `~/.cache/ragvigil-benchmarks`, in a file for each name of the judge. Delete it
after a change to the judge's code that left its name as it was. Nothing that is timed uses this.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from unittest.mock import patch

from pydantic import TypeAdapter

import ragvigil
from ragvigil.judgement import Judgement
from ragvigil.judges import evidence
from ragvigil.judges.evidence import Evidence, Skip
from ragvigil.judges.local import LocalJudge
from ragvigil.trace import Trace, digest

CACHE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "ragvigil-benchmarks"
FIELDS = ("user_input", "retrieved_contexts", "response")
JOBS_BETWEEN_SAVES = 256


class CachingJudge(LocalJudge):
    """The local judge, which examines only what is not yet on disk."""

    def examine(self, jobs: Sequence[tuple[Trace, str]]) -> list[Evidence | Skip]:
        path = CACHE / f"{self.name}.findings.jsonl"
        known, keys = _findings_in(path), [_key(*job) for job in jobs]
        missing = {key: job for key, job in zip(keys, jobs, strict=True) if key not in known}
        for start in range(0, len(missing), JOBS_BETWEEN_SAVES):
            some = list(missing)[start : start + JOBS_BETWEEN_SAVES]
            for key, found in zip(some, super().examine([missing[k] for k in some]), strict=True):
                known[key] = type(found).__name__, asdict(found)
                # A skip for want of a model would outlast its cause, and skips cost nothing.
                if not (isinstance(found, Skip) and found.applies):
                    with path.open("a") as file:
                        file.write(json.dumps([key, known[key]], default=lambda x: x.item()) + "\n")
        return [_adapter(kind).validate_python(fields) for kind, fields in map(known.get, keys)]


def judged(rows: Sequence[dict], **settings: object) -> list[list[Judgement]]:
    """What `ragvigil.evaluate` gives for each row's question, contexts, answer and history."""
    with patch("ragvigil.judges.local.LocalJudge", CachingJudge):
        found = ragvigil.evaluate(list(map(fields_of, rows)), **settings).judgements
    if failed := [one.reason for of_row in found for one in of_row if one.status == "failed"]:
        print(f"\n**{len(failed)} judgements failed, and are left out.** The first: {failed[0]}")
    return found


def fields_of(row: dict) -> dict:
    history = {"history": row["history"]} if row.get("history") else {}
    return {name: row[name] for name in FIELDS} | history


def _key(trace: Trace, metric: str) -> str:
    return digest(metric, *(getattr(trace, name) for name in (*FIELDS, "reference", "history")))


@cache
def _findings_in(path: Path) -> dict[str, tuple[str, dict]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}


@cache
def _adapter(kind: str) -> TypeAdapter:
    return TypeAdapter(getattr(evidence, kind))
