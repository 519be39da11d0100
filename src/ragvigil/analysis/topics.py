"""Groups questions by what they are about, with the local embedding model."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ragvigil.judges.local import embed
from ragvigil.judges.local.words import FUNCTION_TERMS

MOST_CLUSTERED = 4000
"""Clustering is quadratic in time and memory. Further questions join the nearest topic."""
LEAST_SIMILARITY = 0.1
"""The mean cosine between the questions of two groups at which they are one topic."""

_LONGEST_QUESTION = 400
_LONGEST_LABEL = 80
_KEYWORDS = 3
_FEW = 50
_WORD = re.compile(r"[^\W\d_][\w-]{2,29}")
_ASKING = (
    "tell know need want get got many much make use used name type kind not all one way between "
    "please give provide explain describe cannot"
)
_UNTELLING = FUNCTION_TERMS | set(_ASKING.split())

Vectors = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Topic:
    label: str
    """Its most telling words or, where it has too few, its most typical question."""
    members: list[int]
    """The positions of its questions, the most typical first."""


def topics_of(questions: Sequence[str], models_dir: str | None = None) -> list[Topic]:
    """Every question is in one topic. The largest topic is first, and repeats cost nothing."""
    positions: dict[str, list[int]] = {}
    for position, question in enumerate(questions):
        positions.setdefault(" ".join(question[:_LONGEST_QUESTION].split()), []).append(position)
    if not positions:
        return []
    texts = list(positions)
    groups = _groups(_centred(embed(texts, models_dir)))
    labels = _labels([[texts[row] for row in group] for group in groups])
    topics = [
        Topic(label, [position for row in group for position in positions[texts[row]]])
        for label, group in zip(labels, groups, strict=True)
    ]
    return sorted(topics, key=lambda topic: -len(topic.members))


def _centred(vectors: Vectors) -> Vectors:
    """Subtract what all questions share, such as the product's name; less of it if they are few."""
    return _unit(vectors - vectors.sum(axis=0) / (len(vectors) + _FEW))


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
    return unit


def _groups(vectors: Vectors) -> list[list[int]]:
    """Average linkage, which needs no number of topics and gives the same result each time."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(vectors) == 1:
        return [[0]]
    chosen = np.sort(np.random.default_rng(0).permutation(len(vectors))[:MOST_CLUSTERED])
    sample = vectors[chosen]
    distances = squareform((1 - sample @ sample.T).clip(0), checks=False)
    # `_centred` does little to a small set, whose questions then look more alike: ask for more.
    least = LEAST_SIMILARITY * (1 + 2 * _FEW / (len(vectors) + _FEW))
    codes = fcluster(linkage(distances, "average"), 1 - least, "distance") - 1
    centres = np.stack([sample[codes == code].mean(axis=0) for code in range(codes.max() + 1)])

    group_of = np.full(len(vectors), -1)
    group_of[chosen] = codes
    for row in np.flatnonzero(group_of < 0):
        group_of[row] = (centres @ vectors[row]).argmax()
    typical = np.einsum("ij,ij->i", vectors, centres[group_of])
    groups: list[list[int]] = [[] for _ in centres]
    for row in np.argsort(-typical, kind="stable").tolist():
        groups[group_of[row]].append(row)
    return groups


def _labels(groups: list[list[str]]) -> list[str]:
    """The words that many of a group's questions have, and few others (class-based TF-IDF)."""
    counts = [Counter(word for text in group for word in _words(text)) for group in groups]
    overall = Counter(word for group in groups for text in group for word in _words(text))
    total = sum(map(len, groups))
    labels = []
    for group, count in zip(groups, counts, strict=True):
        weights = {
            word: times * math.log(1 + total / overall[word])
            for word, times in count.items()
            if times >= max(2, len(group) / 20)
        }
        best: dict[str, str] = {}
        for word in sorted(weights, key=lambda word: -weights[word]):
            best.setdefault(word.removesuffix("s"), word)
        keywords = list(best.values())[:_KEYWORDS]
        label = ", ".join(keywords) if len(keywords) > 1 else group[0]
        labels.append(label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}…")
    return labels


def _words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.lower())) if word not in _UNTELLING]
