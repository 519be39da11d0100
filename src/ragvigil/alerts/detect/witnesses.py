"""From traces to the independent witnesses that the detector weighs, an hour at a time.

The turns of a session share a user and a topic, so a session is one witness a day: the mean of its
turns in the first hour that it is seen. A trace with no session is a witness by itself.
"""

import heapq
from collections.abc import Iterator

import numpy as np

from ragvigil.alerts.detect.detector import DAY, HOUR, Floats, Step
from ragvigil.alerts.detect.scores import Ints, Scores
from ragvigil.alerts.detect.tally import Tally
from ragvigil.trace import digest

REMEMBERED_SESSIONS = 1000
NO_WITNESS = -1


def find_witnesses(scores: Scores, heard: dict[str, int]) -> tuple[Ints, dict[str, int]]:
    """For each row, the first row of its witness; and the sessions to remember as heard."""
    witness = np.arange(len(scores))
    sessions = scores.labels["session_id"]
    rows = np.flatnonzero(sessions.codes >= 0)
    session_days = scores.time[rows] // DAY * len(sessions.names) + sessions.codes[rows]
    _, firsts, group, turns = np.unique(
        session_days, return_index=True, return_inverse=True, return_counts=True
    )
    firsts = rows[firsts]
    keys = [
        f"{day}:{digest(sessions.names[code])[:8]}"
        for day, code in zip(
            (scores.time[firsts] // DAY).tolist(), sessions.codes[firsts].tolist(), strict=True
        )
    ]
    is_new = np.array([key not in heard for key in keys], bool)[group]
    in_first_hour = scores.time[rows] // HOUR == scores.time[firsts][group] // HOUR
    witness[rows] = np.where(is_new & in_first_hour, firsts[group], NO_WITNESS)

    heard = heard | {
        key: heard.get(key, 0) + n for key, n in zip(keys, turns.tolist(), strict=True)
    }
    kept = heapq.nlargest(REMEMBERED_SESSIONS, heard, key=lambda key: (key[:-8], heard[key]))
    return witness, {key: heard[key] for key in kept}


def hourly_steps(time: Ints, values: Floats, witness: Ints | None = None) -> Iterator[Step]:
    """The steps of one series, given in order of time. By default each trace is a witness."""
    if not len(time):
        return
    _, starts, hour = np.unique(time // HOUR, return_index=True, return_inverse=True)
    means, their_hour = (values, hour) if witness is None else _means(values, hour, witness)
    traces = np.bincount(hour)
    counts = np.bincount(their_hour, minlength=len(starts))
    columns = (
        traces,
        np.bincount(hour, values),
        counts,
        np.bincount(their_hour, means, len(starts)),
        np.bincount(their_hour, means**2, len(starts)),
        time[starts],
    )
    tallies = map(Tally._make, zip(*(column.tolist() for column in columns), strict=True))
    ends = np.cumsum(counts).tolist()
    for last, tally, end in zip(time[starts + traces - 1].tolist(), tallies, ends, strict=True):
        yield Step(last, tally, means[end - int(tally.witnesses) : end])


def _means(values: Floats, hour: Ints, witness: Ints) -> tuple[Floats, Ints]:
    counted = witness != NO_WITNESS
    _, firsts, group = np.unique(witness[counted], return_index=True, return_inverse=True)
    return np.bincount(group, values[counted]) / np.bincount(group), hour[counted][firsts]
