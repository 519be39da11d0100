"""Whether the default rules catch real incidents, how soon, and what they say of them.

    python -m benchmarks.incidents [train]

The answers are RAGTruth QA's, of the test split unless `train` is given. The local judge scores
each once. Those judgements are then replayed, on a simulated clock, through the code with which a
run makes its rows, chooses its segments, tests its rules and words its messages. The only setting
is a webhook. Tables are held in memory, and messages are taken from the outbox.

The plain threshold fires when the flagged share of the last w hours is over a line. It is given
every advantage: for each w the line is the lowest that raises no more false alarms on the same
healthy traffic, and w is the best for each incident.
"""

import copy
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from joblib import Parallel, delayed

from benchmarks.incident_answers import Answer, answers_of
from benchmarks.incident_traffic import Event, Source, Sources, Traffic
from benchmarks.report import print_table, verdict
from ragvigil import alerts
from ragvigil.judges.local import LocalJudge
from ragvigil.store.rows import score_row
from ragvigil.trace import Trace
from tests.alerts.simulation import HOUR, START, HeldTables, Monitor, settings_with
from tests.support import SHARED

TRIALS = 20
SLIDES = 10
WARM_UP = 96
HEALTHY_DAYS = 120
SLIDE = 6 * 7 * 24
WINDOWS = (1, 2, 3, 4, 6, 8, 12, 24, 48, 96)
KEPT_RUNS = 40


class RecentTables(HeldTables):
    def joined(self, pieces):
        return pieces[-KEPT_RUNS:]


@dataclass
class Replay:
    traffic: Traffic
    monitor: Monitor = field(
        default_factory=lambda: Monitor(settings_with(segments=None), RecentTables())
    )
    hours: list[tuple[int, int]] = field(default_factory=list)
    """The flagged and the scored answers of each hour."""

    def run(self, hours: int, source: Source, prompt: str = "v12") -> list[dict]:
        """One run over the next hours of traffic, and the messages that it sends."""
        monitor, events = self.monitor, self.advance(hours, source)
        traces = [_trace(event, prompt) for event in events]
        monitor.state, traces = alerts.with_segments(monitor.state, traces, monitor.settings)
        rows = [
            score_row(
                trace, event.answer.judgements, monitor.settings.passed(event.answer.judgements)
            )
            for trace, event in zip(traces, events, strict=True)
        ]
        return monitor.run(rows, after=START + self.traffic.hour * HOUR - monitor.now)

    def advance(self, hours: int, source: Source) -> list[Event]:
        events = []
        for _ in range(hours):
            of_hour = self.traffic.next_hours(1, source)
            scores = [e.answer.faithfulness for e in of_hour if e.answer.faithfulness is not None]
            self.hours.append((sum(score < 1 for score in scores), len(scores)))
            events += of_hour
        return events


@dataclass
class Trial:
    delay: int | None
    message: dict | None
    hours: list[tuple[int, int]]


def _trace(event: Event, prompt: str) -> Trace:
    return Trace(
        trace_id=f"t{event.hour:.4f}",
        timestamp=START + event.hour * HOUR,
        dated=True,
        model=event.model,
        metadata={"tenant": f"tenant-{event.tenant}", "prompt": prompt},
        **event.answer.fields,
    )


def warmed_up(source: Source, trials: int) -> list[Replay]:
    replays = [Replay(Traffic(seed, has_rhythm=False)) for seed in range(trials)]
    for replay in replays:
        replay.run(WARM_UP, source)
    return replays


def incident(
    starts: Sequence[Replay], source: Source, hours: int, every: int = 1, prompt: str = "v12"
) -> list[Trial]:
    trials = []
    for start in starts:
        monitor = copy.copy(start.monitor)
        monitor.tables = copy.copy(monitor.tables)
        replay, firing = Replay(copy.deepcopy(start.traffic), monitor, list(start.hours)), []
        while not firing and replay.traffic.hour < WARM_UP + hours:
            firing = [m for m in replay.run(every, source, prompt) if m["status"] == "firing"]
        delay = replay.traffic.hour - WARM_UP
        replay.advance(hours - delay, source)
        trials.append(Trial(delay if firing else None, next(iter(firing), None), replay.hours))
    return trials


@dataclass
class Healthy:
    name: str
    messages: list[dict]
    hours: list[tuple[int, int]]

    @classmethod
    def replayed(cls, name: str, source: Source, seed: int) -> "Healthy":
        replay = Replay(Traffic(seed, has_rhythm=True))
        messages = [m for _ in range(2 * HEALTHY_DAYS) for m in replay.run(12, source)]
        return cls(name, messages, replay.hours)

    @property
    def false_alarms(self) -> int:
        return sum(message["status"] in ("firing", "past") for message in self.messages)


def rolling_shares(hours: Sequence[tuple[int, int]], window: int) -> np.ndarray:
    """A window with under half its usual traffic is not tested, or nights would set the line."""
    flagged, scored = (
        np.convolve(column, np.ones(window))[: len(hours)] for column in np.array(hours).T
    )
    return np.where(scored >= 25 * window, flagged / np.maximum(scored, 1), 0)


def plain_threshold(healthy: Healthy, trials: Sequence[Trial], every: int = 1) -> str:
    results = []
    for window in WINDOWS:
        shares = rolling_shares(healthy.hours, window)
        line = shares.max()
        for lower in np.unique(shares)[::-1]:
            # Crossings within a day of each other are one alarm.
            alarms = (np.diff(np.flatnonzero(shares > lower), prepend=-99) > 24).sum()
            if alarms > healthy.false_alarms:
                break
            line = lower
        over = [
            rolling_shares(t.hours, window)[WARM_UP + every - 1 :: every] > line for t in trials
        ]
        delays = [every * (int(hours.argmax()) + 1) for hours in over if hours.any()]
        results.append((-len(delays), np.mean(delays or [np.inf]), line, window, delays))
    *_, line, window, delays = min(results)
    return f"{_delays(delays, len(trials))}; over {line:.0%} in {window} h"


def _delays(delays: Sequence[int], trials: int) -> str:
    if not delays:
        return f"0 of {trials}"
    unit, size = ("days", 24) if np.mean(delays) > 72 else ("h", 1)
    usual, longest = np.mean(delays) / size, max(delays) / size
    return f"{len(delays)} of {trials} in **{usual:.1f} {unit}**, at most {longest:g}"


def caught(trials: Sequence[Trial]) -> list[int]:
    return [trial.delay for trial in trials if trial.delay]


def speed_row(name, trials, healthy, target, summary, limit, every=1) -> list[object]:
    delays = caught(trials)
    is_met = len(delays) == len(trials) and summary(delays) <= limit
    plain = plain_threshold(healthy, trials, every)
    return [name, _delays(delays, len(trials)), target, verdict(is_met), plain]


def cause_row(name: str, trials: Sequence[Trial], cause: str, named: str = "") -> list[object]:
    messages = [trial.message for trial in trials if trial.message]
    causes = [(message["alerts"][0]["diagnosis"] or {}).get("cause") for message in messages]
    right, none = causes.count(cause), causes.count(None)
    naming = sum(
        f"{named}," in f"{m['title']}," or f"{named} " in f"{m['title']} " for m in messages
    )
    is_met = right >= 0.9 * len(trials) and right + none == len(causes)
    outcomes = f"{right} right, {none} none, {len(causes) - right - none} wrong"
    where = f"{naming} name `{named}`" if named else ""
    return [name, _delays(caught(trials), len(trials)), outcomes, where, verdict(is_met)]


def healthy_rows(replays: Sequence[Healthy]) -> Iterator[list[object]]:
    for healthy in replays:
        flagged, scored = np.sum(healthy.hours, axis=0)
        weeks = rolling_shares(healthy.hours, 7 * 24)[7 * 24 :]
        share = f"{flagged / scored:.0%}; {weeks.min():.0%} to {weeks.max():.0%} by week"
        monthly = len(healthy.messages) / HEALTHY_DAYS * 30
        yield [healthy.name, share, healthy.false_alarms, f"{monthly:.2f}", verdict(monthly <= 1)]


def slow_declines(answers: dict[str, list[Answer]], sources: Sources) -> list[Source]:
    """From 0.95 to 0.55: the judge's mean faithfulness, and the faithful share by labels."""

    def slid(hour: int) -> float:
        return 0.4 * max(hour - WARM_UP, 0) / SLIDE

    good, wrong = (
        np.mean([a.faithfulness for a in answers[kind] if a.faithfulness is not None])
        for kind in ("good", "wrong")
    )
    return [
        sources.mixed("wrong", lambda hour: (good - 0.95 + slid(hour)) / (good - wrong)),
        sources.unfaithful(lambda hour: 0.05 + slid(hour)),
    ]


def decline(source: Source) -> list[Trial]:
    return incident(warmed_up(source, SLIDES), source, SLIDE // 2, every=12)


def cause_rows(
    sources: Sources, starts: Sequence[Replay], switch: list[Trial], rise: list[Trial]
) -> Iterator[list[object]]:
    weak = sources.kind("weak")
    yield cause_row("GPT-4 to Llama 2 7B", switch, "generation", "model = llama-2-7b")
    trials = incident(starts, weak, 12, prompt="v13")
    name = "The same answers, with a new prompt version"
    yield cause_row(name, trials, "generation", "prompt = v13")
    trials = incident(starts, weak, 12)
    yield cause_row("The same answers, with nothing recorded", trials, "generation")
    yield cause_row("Unfaithful, 10% to 30%", rise, "generation")
    trials = incident(starts, sources.kind("cut"), 12)
    yield cause_row("Passages cut to 120 characters", trials, "retrieval")
    trials = incident(starts, sources.kind("wrong", tenant=3), 24)
    name = "Wrong passages for a tenant with 7% of traffic"
    yield cause_row(name, trials, "retrieval", "tenant = tenant-3")
    trials = incident(starts, sources.mixed("wrong", lambda hour: 0.1), 24)
    yield cause_row("Wrong passages for 10% of questions", trials, "retrieval")
    trials = incident(starts, sources.mixed("refused", lambda hour: 0.4), 12)
    yield cause_row("Refusals for 40% of questions", trials, "generation")


def main(split: str = "test") -> None:
    if not (SHARED / "labelled").exists():
        print("The labelled answers are absent, so there is nothing to replay.")
        return
    sources = Sources(answers := answers_of(split))
    good, tenth = sources.kind("good"), sources.unfaithful(lambda hour: 0.1)
    kinds = {"GPT-4": good, "10% unfaithful": tenth, "Llama 2 7B": sources.kind("weak", "llama")}
    # The long replays run in other processes, while this one replays the sudden incidents.
    long_replays = Parallel(n_jobs=-1, return_as="generator")(
        [delayed(Healthy.replayed)(*kind, seed) for seed, kind in enumerate(kinds.items(), 100)]
        + [delayed(decline)(source) for source in slow_declines(answers, sources)]
    )
    starts = warmed_up(good, TRIALS)
    switch = incident(starts, sources.kind("weak", "llama-2-7b"), 12)
    rise = incident(warmed_up(tenth, TRIALS), sources.unfaithful(lambda hour: 0.3), 48)
    causes = list(cause_rows(sources, starts, switch, rise))
    *healthy, by_score, by_label = long_replays

    print_table(
        f"Incidents: {HEALTHY_DAYS} healthy days ({split} split, {LocalJudge().name})",
        ["Answers", "Flagged", "False alarms", "Messages a month", "One at most"],
        healthy_rows(healthy),
    )
    third = "before 14 days", max, SLIDE // 3, 12
    print_table(
        "Incidents: caught, and how soon",
        ["Incident", "Default rules", "Target", "", "Best plain threshold"],
        [
            speed_row("GPT-4 to Llama 2 7B", switch, healthy[0], "all, within 2 h", max, 2),
            speed_row(
                "Unfaithful, 10% to 30%", rise, healthy[1], "all, 10 h on average", np.mean, 10
            ),
            speed_row("Mean faithfulness, 0.95 to 0.55 in 6 weeks", by_score, healthy[1], *third),
            speed_row("Faithful by label, 95% to 55% in 6 weeks", by_label, healthy[1], *third),
        ],
    )
    print_table(
        "Incidents: the first message's cause (target: 9 in 10 right, and none wrong)",
        ["Incident", "Caught", "Cause", "Title", ""],
        causes,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
