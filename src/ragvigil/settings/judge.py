"""Settings for the metrics and their judges."""

from typing import Literal

from ragvigil.settings.section import Section


class JudgeSettings(Section):
    model: str = "local"
    base_url: str | None = None
    embedding_model: str = "local"
    prompts: Literal["ragas", "compact"] = "ragas"
    max_workers: int = 16
    timeout: float = 60
    max_retries: int = 5
    models_dir: str | None = None
    """A folder that holds the local models, for machines with no network."""
    claim_threshold: float | None = None
    """The local judge's line between supported and not; `ragvigil calibrate` proposes one."""


class ScoringSettings(Section):
    """The top-level keys that decide how a trace is scored."""

    metrics: list[str] | None = None
    score_threshold: float = 0.5
    judge: JudgeSettings = JudgeSettings()
