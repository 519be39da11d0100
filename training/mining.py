"""Spends the training time on the examples that are still hard (importance sampling)."""

import random
from collections.abc import Sequence
from dataclasses import replace

from scipy.special import expit, softmax

from ragvigil.judges.local.models import SMALL
from ragvigil.judges.local.networks import Networks, Prediction
from training.examples import UNKNOWN, Example

_ALWAYS_KEPT_FROM = 0.25
_LEAST_CHANCE = 0.15


def hard_examples(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """The saved small network reads them all, at an eighth of the cost of training a larger one.

    The easy examples that are kept weigh more, in place of those that are dropped.
    """
    predictions = Networks().predict(SMALL, [example.pair for example in examples])
    kept = []
    for example, prediction in zip(examples, predictions, strict=True):
        chance = min(max(_error(example, prediction) / _ALWAYS_KEPT_FROM, _LEAST_CHANCE), 1)
        if rng.random() < chance:
            kept.append(replace(example, weight=chance**-0.5))
    return kept


def _error(example: Example, prediction: Prediction) -> float:
    """The probability that went to a wrong label, in the example's worst task."""
    errors = [
        (example.unsupported, abs(example.unsupported - expit(prediction.unsupported))),
        (example.answers, abs(example.answers - expit(prediction.answers))),
        (example.role, 1 - softmax(prediction.roles)[example.role]),
        (example.relevancy, 1 - softmax(prediction.relevancy)[example.relevancy]),
    ]
    return float(max(error for label, error in errors if label != UNKNOWN))
