"""The human-labelled test sets as traces, and the measures of agreement with their labels."""

import gzip
import json

import numpy as np
from scipy.stats import rankdata

from benchmarks.judged import CachingJudge
from ragvigil.judges.evidence import Claims
from ragvigil.trace import Message
from tests.support import SHARED, make_trace

LABELLED = SHARED / "labelled"
judge = CachingJudge()


def examine(metric, traces):
    return judge.examine([(trace, metric) for trace in traces])


def rows_of(name, split="test"):
    with gzip.open(LABELLED / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [row for row in map(json.loads, lines) if split in (None, row.get("split"))]


def trace_of(row, **changes):
    fields = {key: row[key] for key in ("user_input", "response", "retrieved_contexts")}
    history = [Message(**message) for message in row.get("history") or []]
    return make_trace(**fields | {"history": history} | changes)


def least_support(evidence):
    """An answer is flagged by its worst claim. One that is skipped is not flagged."""
    return min(claim.support for claim in evidence.claims) if isinstance(evidence, Claims) else 1.0


def f1(truth, found):
    return 200 * (truth & found).sum() / (truth.sum() + found.sum())


def balanced_accuracy(truth, found):
    return 50 * (found[truth].mean() + (~found[~truth]).mean())


def auroc(truth, scores):
    positives, negatives = truth.sum(), (~truth).sum()
    return (rankdata(scores)[truth].sum() - positives * (positives + 1) / 2) / positives / negatives


def with_interval(measure, truth, found, groups):
    """The measure, and its 95% interval from resampling whole questions or documents."""
    _, labels = np.unique(groups, return_inverse=True)
    members = [np.flatnonzero(labels == group) for group in range(labels.max() + 1)]
    draws = np.random.default_rng(0).integers(len(members), size=(500, len(members)))
    samples = (np.concatenate([members[group] for group in draw]) for draw in draws)
    low, high = np.percentile([measure(truth[rows], found[rows]) for rows in samples], [2.5, 97.5])
    return f"{measure(truth, found):.1f} ({low:.0f} to {high:.0f})"
