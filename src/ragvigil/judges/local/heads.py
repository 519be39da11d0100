"""The small fitted models that turn features into probabilities."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from ragvigil.judges.local.models import FITTED

HEADS = FITTED / "heads.json"

Features = Mapping[str, float]


@dataclass(frozen=True)
class Head:
    """A linear model. Its intercept is set so that a logit of 0 is the line between yes and no."""

    weights: dict[str, float]
    intercept: float

    def logit(self, features: Features) -> float:
        return self.intercept + sum(
            weight * features[name] for name, weight in self.weights.items()
        )


@cache
def fitted_head(name: str) -> Head:
    return Head(**json.loads(HEADS.read_bytes())[name])


def probability(logit: float) -> float:
    return round(0.5 * (1 + math.tanh(logit / 2)), 4)
