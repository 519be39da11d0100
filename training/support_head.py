"""Fits the head that turns the support model's readings into verdicts.

It is fitted on whole answers that the network never saw, since an answer is flagged by its worst
statement. The line between supported and not is part of the fit: it stands at a support of 0.5.
"""

import random
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ragvigil.judges.local import support
from ragvigil.judges.local.checks import Check, checks_of
from ragvigil.judges.local.heads import Features
from training.cases import Case, ragtruth_cases, wice_cases
from training.edited import copied_sentences, spoiled_answers
from training.fitting import balanced_weights, report, save_head
from training.generated import generated_cases
from training.written import written_cases

COLUMNS = (
    "doubt",
    "worst_word",
    "novel_words",
    "novel_number",
    "novel_name",
    "words",
    "statements",
)
SOURCE_WEIGHTS = {"ragtruth": 3.0, "wice": 1.0, "written": 1.0, "edited": 0.5, "generated": 0.25}
FALSE_ALARM_COST = {"ragtruth": 3.0}
"""Most real answers are faithful, so for these, weighing both labels alike would flag too much."""


@dataclass(frozen=True)
class Judged:
    case: Case
    rows: list[Features]


def held_out_cases() -> list[Case]:
    rng = random.Random(1)
    answers = [case for case in ragtruth_cases() if case.held_out]
    return [
        *answers,
        *wice_cases(),
        *(case for case in written_cases(rng) if case.held_out),
        *spoiled_answers(answers, 300, rng),
        *copied_sentences(answers, 250, rng),
        *generated_cases(150, rng),
    ]


def judged(cases: list[Case]) -> list[Judged]:
    answers = [checks_of(case.answer, case.question, case.contexts) for case in cases]
    readings = support.read(answers, None)
    return [Judged(c, rows_of(a, r)) for c, a, r in zip(cases, answers, readings, strict=True)]


def rows_of(checks: list[Check], readings: list[support.Reading | None]) -> list[Features]:
    pairs = zip(checks, readings, strict=True)
    return [support.features(check, reading, len(checks)) for check, reading in pairs if reading]


def fit(answers: list[Judged]) -> tuple[np.ndarray, np.ndarray]:
    """The weights, the intercept last, and each answer's logit under them."""
    x = torch.tensor([[*(row[c] for c in COLUMNS), 1.0] for each in answers for row in each.rows])
    owners = torch.tensor([index for index, each in enumerate(answers) for _ in each.rows])
    truth = torch.tensor([float(each.case.faithful) for each in answers])
    importance = _importance([each.case for each in answers])
    weights = torch.tensor([-1.0] + [0.0] * len(COLUMNS), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def worst() -> torch.Tensor:
        return torch.full([len(answers)], 8.0).scatter_reduce(0, owners, x @ weights, "amin")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = cross_entropy(worst(), truth, importance) + 0.002 * weights[:-1].square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return weights.detach().numpy(), worst().detach().numpy()


def _importance(cases: list[Case]) -> torch.Tensor:
    even = balanced_weights([case.source for case in cases], [case.faithful for case in cases])
    costs = [
        SOURCE_WEIGHTS[case.source] * (FALSE_ALARM_COST.get(case.source, 1) if case.faithful else 1)
        for case in cases
    ]
    return torch.tensor(even * costs, dtype=torch.float32)


def fit_support_head() -> None:
    answers = judged(held_out_cases())
    weights, logits = fit(answers)
    sources = np.array([each.case.source for each in answers])
    report("support", sources, np.array([each.case.faithful for each in answers]), logits)
    save_head("support", COLUMNS, weights[:-1], weights[-1])
