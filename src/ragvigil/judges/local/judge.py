"""The local judge's interface. The models and their libraries load on first use."""

from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from typing import TYPE_CHECKING

from ragvigil.judges.evidence import Evidence, Skip
from ragvigil.judges.local.models import EMBEDDER, FITTED, MODELS
from ragvigil.trace import Trace

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

EMBEDDING_MODEL = EMBEDDER.repository
CLAIM_THRESHOLD = 0.5
RULES_VERSION = 1
"""Raise it with any change to this package's code that can change a score."""


class LocalJudge:
    """Finds evidence with small models on the CPU. One judge may serve many threads."""

    def __init__(self, models_dir: str | None = None, claim_threshold: float | None = None) -> None:
        self.models_dir = models_dir
        self.claim_threshold = CLAIM_THRESHOLD if claim_threshold is None else claim_threshold

    @property
    def name(self) -> str:
        """It changes whenever scores can."""
        name = f"local@{RULES_VERSION}.{_fitted_digest()}"
        is_default = self.claim_threshold == CLAIM_THRESHOLD
        return name if is_default else f"{name}+t{self.claim_threshold}"

    def examine(self, jobs: Sequence[tuple[Trace, str]]) -> list[Evidence | Skip]:
        """The evidence for each trace and metric, in order."""
        from ragvigil.judges.local.examiner import Examiner

        examiner = Examiner(self.models_dir, self.claim_threshold)
        findings = {
            metric: iter(examiner.examine(metric, [trace for trace, m in jobs if m == metric]))
            for metric in dict.fromkeys(metric for _, metric in jobs)
        }
        return [next(findings[metric]) for _, metric in jobs]


def embed(texts: Sequence[str], models_dir: str | None = None) -> "NDArray[np.float32]":
    """A unit vector for each text, from the local MiniLM."""
    from ragvigil.judges.local.embedding import vectors
    from ragvigil.judges.local.encoder import load

    return vectors(texts, load(EMBEDDER, models_dir))


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Every sentence, list item and table row of a Markdown text, in any language."""
    from ragvigil.judges.local.statements import all_sentences

    return [sentence.span for sentence in all_sentences(text)]


@cache
def _fitted_digest() -> str:
    digest = blake2b((FITTED / "heads.json").read_bytes(), digest_size=3)
    for model in MODELS:
        digest.update(model.folder_name.encode())
    return digest.hexdigest()
