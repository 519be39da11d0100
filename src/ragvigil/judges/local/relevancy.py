"""Answer relevancy: whether the answer gives what was asked for, misses it, or declines."""

from collections.abc import Sequence

import numpy as np

from ragvigil.judges.evidence import Relevancy
from ragvigil.judges.local.heads import probability
from ragvigil.judges.local.networks import Logits, Networks
from ragvigil.judges.local.pairs import Exchange, answer_pair
from ragvigil.judges.local.statements import statements_of

_CLEAR_MARGIN = 3.0
"""When the likeliest class leads by fewer logits than this, the second network is asked too."""
_SECOND_WEIGHT = 0.65
_SHARPNESS = 2.0
"""Spreads clear cases towards 0 and 1, as a score should. It moves none across 0.5."""


def relevancies(exchanges: Sequence[Exchange], networks: Networks) -> list[Relevancy]:
    pairs = [answer_pair(each.question, statements_of(each.answer)) for each in exchanges]
    logits = [prediction.relevancy for prediction in networks.predict(networks.first, pairs)]
    if networks.second:
        close = [i for i, each in enumerate(logits) if np.diff(np.sort(each))[-1] < _CLEAR_MARGIN]
        again = networks.predict(networks.second, [pairs[index] for index in close])
        for index, prediction in zip(close, again, strict=True):
            logits[index] = logits[index] + _SECOND_WEIGHT * (prediction.relevancy - logits[index])
    return [_relevancy(each) for each in logits]


def _relevancy(logits: Logits) -> Relevancy:
    addresses, misses, declines = logits.tolist()
    if declines > max(addresses, misses):
        return Relevancy(similarity=0.0, refusal=True)
    return Relevancy(similarity=probability(_SHARPNESS * (addresses - misses)), refusal=False)
