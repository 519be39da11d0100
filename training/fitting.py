"""Fits a head, and writes it where the judge finds it."""

import json
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from ragvigil.judges.local.heads import HEADS, Features, Head

Sample = tuple[str, Features, bool]
"""A source, the features, and the label."""


def balanced_weights(sources: Sequence[str], labels: Sequence[bool]) -> np.ndarray:
    """Each label of each source counts the same, however many examples it has."""
    _, cell, sizes = np.unique(
        [f"{source} {label}" for source, label in zip(sources, labels, strict=True)],
        return_inverse=True,
        return_counts=True,
    )
    return len(labels) / len(sizes) / sizes[cell]


def fit_head(name: str, samples: Sequence[Sample], columns: Sequence[str], odds: float = 1) -> None:
    """`odds` are those of a yes in real traffic; the samples are weighted to even odds."""
    sources, rows, labels = zip(*samples, strict=True)
    x = np.array([[row[column] for column in columns] for row in rows])
    model = LogisticRegression(max_iter=1000).fit(x, labels, balanced_weights(sources, labels))
    report(name, np.array(sources), np.array(labels), model.decision_function(x))
    save_head(name, columns, model.coef_[0], model.intercept_[0] + np.log(odds))


def report(name: str, sources: np.ndarray, labels: np.ndarray, logits: np.ndarray) -> None:
    for source in sorted(set(sources)):
        truth, found = labels[sources == source], logits[sources == source]
        print(
            f"{name} on {source} ({len(truth)}): AUROC {roc_auc_score(truth, found):.3f}, "
            f"balanced accuracy {balanced_accuracy_score(truth, found >= 0):.3f}"
        )


def save_head(name: str, columns: Sequence[str], weights: np.ndarray, intercept: float) -> None:
    rounded = {column: round(float(w), 3) for column, w in zip(columns, weights, strict=True)}
    heads = json.loads(HEADS.read_bytes()) if HEADS.exists() else {}
    heads[name] = asdict(Head(rounded, round(float(intercept), 3)))
    HEADS.write_text(json.dumps(heads, indent=2) + "\n", encoding="utf-8")
