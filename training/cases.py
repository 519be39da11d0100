"""Labelled answers, and which of them each stage may learn from."""

import gzip
import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ragvigil.judges.local.sentences import Span

LABELLED = Path(__file__).parents[2] / "shared" / "labelled"


@dataclass(frozen=True)
class Case:
    source: str
    group: str
    question: str
    contexts: list[str]
    answer: str
    unsupported: list[Span] = field(default_factory=list)

    @property
    def faithful(self) -> bool:
        return not self.unsupported

    @property
    def held_out(self) -> bool:
        """The network never learns from these. The head and the threshold are fitted on them."""
        return self.source == "wice" or zlib.crc32(self.group.encode()) % 5 == 0


def read_rows(name: str, split: str) -> list[dict[str, Any]]:
    with gzip.open(LABELLED / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [row for row in map(json.loads, lines) if row["split"] == split]


def ragtruth_cases() -> list[Case]:
    return [
        _case("ragtruth", row, [(start, end) for start, end in row["unsupported_spans"]])
        for row in read_rows("ragtruth_qa", "train")
    ]


def wice_cases() -> list[Case]:
    return [
        _case("wice", row, [] if row["faithful"] else [(0, len(row["response"]))])
        for row in read_rows("wice", "dev")
    ]


def _case(source: str, row: dict[str, Any], spans: list[Span]) -> Case:
    return Case(
        source, row["group"], row["user_input"], row["retrieved_contexts"], row["response"], spans
    )
