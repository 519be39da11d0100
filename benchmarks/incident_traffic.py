"""Traffic made of real answers: 20 tenants, a weekly rhythm, and a mix of topics that drifts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.incident_answers import QUESTIONS, Answer

TENANTS = 20
TOPICS = 10
PER_HOUR = 50
WEEK = 7 * 24
DRIFT = 0.5
"""The standard deviation of the logarithm of a topic's weight. It forgets in about a week."""
TENANT_SHARES = 1 / np.arange(1, TENANTS + 1) / (1 / np.arange(1, TENANTS + 1)).sum()


class Event(NamedTuple):
    hour: float
    tenant: int
    answer: Answer
    model: str


Source = Callable[[np.random.Generator, int, int, int], tuple[Answer, str]]
"""From the hour, the tenant and the question: an answer, and the model that the trace names."""


class Traffic:
    """A topic is 15 questions, and is not recorded. Tenants and weekends have their own mix."""

    def __init__(self, seed: int, has_rhythm: bool) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.hour = 0
        self._has_rhythm = has_rhythm
        self._questions = rng.permutation(QUESTIONS).reshape(TOPICS, -1)
        self._tastes = rng.normal(0, DRIFT, (TENANTS, TOPICS))
        self._weekend = rng.normal(0, DRIFT / 2, TOPICS)
        self._drift = rng.normal(0, DRIFT, TOPICS)

    def next_hours(self, hours: int, source: Source) -> list[Event]:
        return [event for _ in range(hours) for event in self._next_hour(source)]

    def _next_hour(self, source: Source) -> list[Event]:
        rng, hour = self.rng, self.hour
        self.hour += 1
        self._drift += -self._drift / WEEK + rng.normal(0, DRIFT * (2 / WEEK) ** 0.5, TOPICS)
        is_weekend, count = hour % WEEK >= 5 * 24, PER_HOUR
        if self._has_rhythm:
            daily = 1 - 0.8 * np.cos(2 * np.pi * (hour % 24) / 24)
            count = rng.poisson(PER_HOUR * daily * (0.4 if is_weekend else 1.24))
        tenants = rng.choice(TENANTS, count, p=TENANT_SHARES)
        weights = self._tastes[tenants] + self._drift + is_weekend * self._weekend
        topics = (weights + rng.gumbel(size=weights.shape)).argmax(axis=1)
        questions = self._questions[topics, rng.integers(QUESTIONS // TOPICS, size=count)]
        return [
            Event(hour + number / count, tenant, *source(rng, hour, tenant, question))
            for number, (tenant, question) in enumerate(
                zip(tenants.tolist(), questions.tolist(), strict=True)
            )
        ]


class Sources:
    def __init__(self, answers: dict[str, list[Answer]]) -> None:
        self._by_kind = {kind: {a.question: a for a in of} for kind, of in answers.items()}
        self._unfaithful = [answer for answer in answers["all"] if not answer.faithful]
        self._faithful = {
            question: [a for a in answers["all"] if a.question == question and a.faithful] or [good]
            for question, good in self._by_kind["good"].items()
        }

    def kind(self, kind: str, model: str = "gpt-4", tenant: int | None = None) -> Source:
        """Answers of one kind, or good ones for all but one tenant."""

        def source(rng, hour, asker, question):
            return self._by_kind[kind if tenant in (None, asker) else "good"][question], model

        return source

    def mixed(self, kind: str, share: Callable[[int], float]) -> Source:
        """Good answers, with a share of another kind."""

        def source(rng, hour, asker, question):
            return self._by_kind[kind if rng.random() < share(hour) else "good"][question], "gpt-4"

        return source

    def unfaithful(self, share: Callable[[int], float]) -> Source:
        """Any model's answers, with a share of unfaithful ones by people's labels."""

        def source(rng, hour, asker, question):
            pool = self._unfaithful if rng.random() < share(hour) else self._faithful[question]
            return pool[int(rng.random() * len(pool))], "mixed"

        return source
