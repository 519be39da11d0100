"""Each tool stops at its first fault, and the next run carries on from there."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING

from ragvigil.settings import Settings
from ragvigil.store.tables import Tables
from ragvigil.write_back.scores import Position, Score, start_at, traces_after

if TYPE_CHECKING:
    from ragvigil.write_back.tools import Tool, WriteOutcome

TIME_FOR_A_TOOL = 300
"""Seconds after which a tool is sent nothing more in this run."""
_AT_ONCE = 4
_REQUESTS_IN_A_ROUND = 20


@dataclass(slots=True)
class WriteBackProgress:
    positions: dict[str, Position] = field(default_factory=dict)
    """How far each tool has got, to be committed."""
    notes: list[str] = field(default_factory=list)


def send_scores(
    positions: Mapping[str, Position], tables: Tables, settings: Settings, now: datetime
) -> WriteBackProgress:
    """A tool that is new gets the scores that were published within `lookback_days`."""
    import httpx

    from ragvigil.write_back.tools import tools_of

    progress = WriteBackProgress()
    for name, make_tool in tools_of(settings.write_back, settings.alerts.timeout).items():
        try:
            tool = make_tool()
        except (httpx.InvalidURL, UnicodeError):
            progress.notes.append(_waiting(name, "its address or key is not valid"))
            continue
        since = now - timedelta(days=settings.lookback_days)
        start = progress.positions[tool.key] = positions.get(tool.key) or start_at(tables, since)
        with tool.client:
            _send(tool, traces_after(start, tables, settings), progress)
    return progress


def _send(
    tool: "Tool", traces: Iterator[tuple[Position, list[Score]]], progress: WriteBackProgress
) -> None:
    import httpx

    from ragvigil.write_back.tools import NotWritten

    deadline = time.monotonic() + TIME_FOR_A_TOOL
    counts: Counter[WriteOutcome] = Counter()
    problem = None
    try:
        while some := list(islice(traces, _REQUESTS_IN_A_ROUND * tool.traces_in_a_request)):
            if time.monotonic() > deadline:
                raise NotWritten("it is too slow for all that was waiting")
            outcomes = _write(tool, [scores for _, scores in some])
            # A bad score must not hold up the rest, but a server that rejects all must lose none.
            if set(outcomes) == {"rejected"} and not counts["written"] + counts["in_part"]:
                raise NotWritten("it rejected every request")
            counts.update(outcomes)
            progress.positions[tool.key] = some[-1][0]
    except NotWritten as error:
        problem = str(error)
    except httpx.TimeoutException:
        problem = "it did not answer in time"
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        # The text of a library's error may hold the address or a key.
        problem = f"it could not be reached or understood ({type(error).__name__})"

    name = f"write_back.{tool.name}"
    if problem:
        progress.notes.append(_waiting(tool.name, problem))
    if counts["unknown"]:
        progress.notes.append(f"{name} does not have {counts['unknown']:,} of the traces.")
    if rejected := counts["rejected"] + counts["in_part"]:
        progress.notes.append(f"{name} rejected {rejected:,} requests, now left out.")


def _waiting(tool: str, problem: str) -> str:
    return f"write_back.{tool} did not take all scores: {problem}. They wait for a rerun."


def _write(tool: "Tool", traces: Sequence[list[Score]]) -> list["WriteOutcome"]:
    size = tool.traces_in_a_request
    requests = [
        [score for scores in traces[start : start + size] for score in scores]
        for start in range(0, len(traces), size)
    ]
    # The first goes alone, so that a server that is down costs one timeout.
    first = tool.write(requests[0])
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return [first, *pool.map(tool.write, requests[1:])]
