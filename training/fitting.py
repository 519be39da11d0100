"""Fits the heads that turn the networks' predictions into verdicts, on held-out cases."""

import json
import random
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ragvigil.judges.local import retrieval, support
from ragvigil.judges.local.heads import HEADS, Features, Head, fitted_head
from ragvigil.judges.local.language import MEASURED
from ragvigil.judges.local.models import MULTILINGUAL, Model
from ragvigil.judges.local.networks import Networks
from ragvigil.judges.local.pairs import Exchange
from ragvigil.judges.local.support import Opinion
from training.cases import Case, claim_cases, passage_cases, ragtruth_cases
from training.dialogues import dialogue_cases
from training.examples import statement_example

SOURCE_WEIGHTS = {
    "ragtruth": 2.0,
    "dialogues": 2.0,
    "short-dialogues": 0.4,
    "contrast-dialogues": 0.4,
    "framed-dialogues": 0.3,
    "terse-dialogues": 0.2,
}
FALSE_ALARM_COSTS = {"ragtruth": 2.5, "dialogues": 2.5, "short-dialogues": 2.5}
"""Most real answers are faithful, so weighing both labels alike would flag too much."""
MULTILINGUAL_COSTS = FALSE_ALARM_COSTS | {"dialogues": 1.5}
"""That network is less sure, so at the full cost it would find too few unfaithful answers."""
_ROLE_FEATURES = ("role", "idle_words", "first_role")
_FAR = 8.0


def fit(
    name: str,
    sources: Sequence[str],
    labels: Sequence[bool],
    rows: Sequence[Sequence[Features]],
    *,
    worst: str = "amin",
    settled: Sequence[float] | None = None,
    costs: dict[str, float] | None = None,
) -> None:
    """Each label is for a group of rows, and is decided by the group's lowest or highest logit.

    `settled` is a logit that each group has apart from its rows. `costs` weigh the true labels.
    """
    columns = list(next(row for group in rows for row in group))
    x = torch.tensor([[*(row[c] for c in columns), 1.0] for group in rows for row in group])
    owners = torch.tensor([index for index, group in enumerate(rows) for _ in group])
    start = torch.tensor(settled or [_FAR if worst == "amin" else -_FAR] * len(rows))
    importance = torch.tensor(_importance(sources, labels, costs or {}), dtype=torch.float32)
    first = -0.5 if worst == "amin" else 0.5
    weights = torch.tensor([first] + [0.0] * len(columns), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def logits() -> torch.Tensor:
        return start.scatter_reduce(0, owners, x @ weights, worst)

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = cross_entropy(logits(), torch.tensor(labels).float(), importance)
        value = value + 0.002 * weights[:-1].square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    _report(name, np.array(sources), np.array(labels), logits().detach().numpy())
    *slopes, intercept = (round(weight, 3) for weight in weights.tolist())
    heads = json.loads(HEADS.read_bytes())
    heads[name] = asdict(Head(dict(zip(columns, slopes, strict=True)), intercept))
    HEADS.write_text(json.dumps(heads, indent=2) + "\n", encoding="utf-8")
    fitted_head.cache_clear()


def _importance(sources: Sequence[str], labels: Sequence[bool], costs: dict[str, float]) -> list:
    """Each label of each source counts the same, however many examples it has; then the weights."""
    cells = list(zip(sources, labels, strict=True))
    sizes = {cell: cells.count(cell) for cell in set(cells)}
    weights = [
        SOURCE_WEIGHTS.get(source, 1)
        * (costs.get(source, 1) if label else 1)
        / sizes[source, label]
        for source, label in cells
    ]
    return list(np.array(weights) / np.mean(weights))


def _report(name: str, sources: np.ndarray, labels: np.ndarray, logits: np.ndarray) -> None:
    for source in sorted(set(sources)):
        truth, found = labels[sources == source], logits[sources == source]
        print(
            f"{name} on {source} ({len(truth)}): AUROC {roc_auc_score(truth, found):.3f}, "
            f"balanced accuracy {balanced_accuracy_score(truth, found >= 0):.3f}, "
            f"true ones missed {np.mean(found[truth] < 0):.3f}"
        )


def _exchanges(cases: Sequence[Case]) -> list[Exchange]:
    return [Exchange(case.question, case.answer, case.contexts) for case in cases]


def _dialogues(networks: Networks) -> list[Case]:
    languages = {"en"} if networks.is_english else MEASURED
    return [case for case in dialogue_cases() if case.held_out and case.language in languages]


def support_cases(networks: Networks) -> list[Case]:
    """People's labels are in English, so the multilingual network is given only some."""
    real = [case for case in [*ragtruth_cases(), *claim_cases("wice", "dev")] if case.held_out]
    return _dialogues(networks) + real[:: 1 if networks.is_english else 5]


def fit_support(networks: Networks) -> None:
    cases = support_cases(networks)
    exchanges = _exchanges(cases)
    first = support.first_opinions(exchanges, networks)
    fit_statement_heads(networks.first, cases, first, [_FAR] * len(cases))
    if networks.second:
        doubtful = [support.doubtful(answer) for answer in first]
        second = support.second_opinions(exchanges, first, doubtful, networks)
        settled = [
            min((each.logit for i, each in enumerate(answer) if i not in again), default=_FAR)
            for answer, again in zip(first, second, strict=True)
        ]
        opinions = [list(again.values()) for again in second]
        fit_statement_heads(networks.second, cases, opinions, settled)


def fit_statement_heads(
    model: Model, cases: list[Case], opinions: list[list[Opinion]], settled: list[float]
) -> None:
    """Support is fitted on whole answers, and what is a claim on the dialogues' statements."""

    def columns(opinion: Opinion, *, of_role: bool) -> Features:
        return {k: v for k, v in opinion.features.items() if (k in _ROLE_FEATURES) == of_role}

    known = [case.source for case in cases], [case.faithful for case in cases]
    rows = [[columns(each, of_role=False) for each in answer] for answer in opinions]
    costs = MULTILINGUAL_COSTS if model == MULTILINGUAL else FALSE_ALARM_COSTS
    fit(f"support, {model.name}", *known, rows, settled=settled, costs=costs)
    statements = [
        (statement_example(case, each.check).role == 0, [columns(each, of_role=True)])
        for case, answer in zip(cases, opinions, strict=True)
        for each in answer
        if case.parts
    ]
    labels, rows = zip(*statements, strict=True)
    fit(f"claim, {model.name}", ["dialogues"] * len(rows), labels, rows)


def fit_usefulness(networks: Networks) -> None:
    """A context is useful to a faithful answer if the dialogue lists it for the question."""
    cases = [c for c in _dialogues(networks) if c.answering and c.faithful and c.relevancy == "+"]
    cases += [_without_answer(case) for case in cases[::2]]
    found = retrieval.usefulness_features(_exchanges(cases), networks, lambda row: True)
    sources, labels, rows = zip(
        *(
            (case.source, index in case.answering, [row])
            for case, contexts in zip(cases, found, strict=True)
            for index, row in enumerate(contexts)
        ),
        strict=True,
    )
    fit(f"usefulness, {networks.first.name}", sources, labels, rows, worst="amax")


def _without_answer(case: Case) -> Case:
    """A failed retrieval, in which even the best context is of no use."""
    others = [text for index, text in enumerate(case.contexts) if index not in case.answering]
    return replace(case, contexts=others, answering=frozenset())


def fit_relevance(networks: Networks) -> None:
    names = ["more/squad2_dev", "more/selqa"] if networks.is_english else ["more/xquad"]
    passages = [case for name in names for case in passage_cases(name) if case.held_out]
    asked = {(c.group, c.question): c for c in _dialogues(networks) if c.answering is not None}
    cases = [*asked.values(), *random.Random(0).sample(passages, 300)]
    rows = retrieval.relevance_features(_exchanges(cases), networks)
    known = [case.source for case in cases], [bool(case.answering) for case in cases]
    fit(f"relevance, {networks.first.name}", *known, rows, worst="amax")


def fit_heads() -> None:
    for networks in (Networks(is_english=True), Networks(is_english=False)):
        fit_support(networks)
        fit_usefulness(networks)
        fit_relevance(networks)
