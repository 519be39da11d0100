"""The local judge's interface. The models and their libraries load on first use."""

from collections.abc import Sequence
from functools import cache, cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING

from ragvigil.judges.evidence import Evidence, Skip
from ragvigil.judges.local.models import EMBEDDER, FITTED, MODELS
from ragvigil.trace import Trace

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ragvigil.judges.local.dispatch import Dispatcher

EMBEDDING_MODEL = EMBEDDER.repository
CLAIM_THRESHOLD = 0.5
RULES_VERSION = 3
"""Raise it with any change to this package's code that can change a score."""


class LocalJudge:
    """Finds evidence with small models on the CPU. One judge may serve many threads."""

    def __init__(
        self,
        models_dir: str | None = None,
        claim_threshold: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.models_dir = models_dir
        self.claim_threshold = CLAIM_THRESHOLD if claim_threshold is None else claim_threshold
        self.threads = threads

    @property
    def name(self) -> str:
        """It changes whenever scores can."""
        name = f"local@{RULES_VERSION}.{_fitted_digest()}"
        is_default = self.claim_threshold == CLAIM_THRESHOLD
        return name if is_default else f"{name}+t{self.claim_threshold}"

    def examine(self, jobs: Sequence[tuple[Trace, str]]) -> list[Evidence | Skip]:
        """The evidence for each trace and metric, in order."""
        return self._dispatcher.examine(jobs)

    def language_skip(self, trace: Trace, metric: str) -> Skip | None:
        """What `examine` would give for a language that it does not know. Loads no model."""
        from ragvigil.judges.local.routing import exchange_of, is_english

        english = is_english(exchange_of(trace, metric), metric)
        return english if isinstance(english, Skip) else None

    @cached_property
    def _dispatcher(self) -> "Dispatcher":
        from ragvigil.judges.local.dispatch import Dispatcher

        return Dispatcher(self.models_dir, self.claim_threshold, self.threads)


def embed(texts: Sequence[str], models_dir: str | None = None) -> "NDArray[np.float32]":
    """A unit vector for each text, from the local MiniLM."""
    from ragvigil.judges.local.embedding import vectors
    from ragvigil.judges.local.encoder import load

    return vectors(texts, load(EMBEDDER, models_dir))


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Every sentence, list item and table row of a Markdown text, in any language."""
    from ragvigil.judges.local.statements import offsets_of, statements_of

    return [offsets_of(statement.words) for statement in statements_of(text)]


@cache
def _fitted_digest() -> str:
    digest = blake2b((FITTED / "heads.json").read_bytes(), digest_size=3)
    for model in MODELS:
        digest.update(model.folder_name.encode())
    return digest.hexdigest()
