"""Settings for the metrics and their judges."""

import re
from collections.abc import Sequence
from dataclasses import fields
from difflib import get_close_matches
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, JsonValue, StringConstraints, field_validator, model_validator

from ragvigil.judgement import DEFAULT_METRICS
from ragvigil.settings.section import Section
from ragvigil.trace import Trace

LOCAL = "local"
MOST_REQUESTS_WITHOUT_CAP = 10_000
RAG_METRICS = (*DEFAULT_METRICS, "context_relevance")
BUILT_IN_METRICS = (*RAG_METRICS, "goal_accuracy")

# A criterion gets a column in `scores`, so its name must not be that of another column.
_TAKEN_NAMES = {
    *BUILT_IN_METRICS,
    *(field.name for field in fields(Trace)),
    *("trace_key", "refusal", "empty_retrieval", "judge", "passed", "has_text"),
    *("run_id", "batch", "written_at"),
}
_OWN_PARAMETERS = {"model", "messages", "n", "stream", "max_tokens", "max_completion_tokens"}

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class JudgeSettings(Section):
    model: Text = LOCAL
    """The local judge ("local"), or a model of an OpenAI-compatible server."""
    models: dict[str, Text] = Field(default_factory=dict)
    """Another model, or "local", for single metrics, by the metric's name."""
    base_url: str | None = None
    """The server's address, up to /v1. The key comes from OPENAI_API_KEY, and may be absent."""
    embedding_model: Text = LOCAL
    """The model that compares questions for an LLM judge's answer relevancy."""
    embedding_base_url: str | None = None
    """The server of `embedding_model`, if it is not the one at `base_url`."""
    prompts: Literal["ragas", "compact"] = "ragas"
    """Ragas's own prompts, or one compact request for each trace."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Further fields for each chat request, such as `reasoning_effort`."""
    max_workers: int = Field(default=16, ge=1, le=1024)
    """The most requests in flight."""
    timeout: float = Field(default=60, gt=0)
    """Seconds to wait for one request."""
    max_retries: int = Field(default=5, ge=0, le=100)
    """How often a request that met a passing fault is sent again."""
    max_reply_tokens: int = Field(default=16_384, ge=256)
    """The longest reply to allow, reasoning included."""
    daily_tokens: int | None = Field(default=None, ge=1)
    """A cap on the tokens of a UTC day, over all runs with the same `output`."""
    prompt_price: float | None = Field(default=None, ge=0)
    """The price of a million prompt tokens, in any currency."""
    completion_price: float | None = Field(default=None, ge=0)
    """The price of a million reply tokens."""
    models_dir: str | None = None
    """A folder that holds the local models, for machines with no network."""
    claim_threshold: float | None = Field(default=None, gt=0, lt=1)
    """The local judge's line between supported and not; `ragvigil calibrate` proposes one."""

    def model_for(self, metric: str) -> str:
        return self.models.get(metric, self.model)

    @field_validator("base_url", "embedding_base_url")
    @classmethod
    def _is_address_without_secret(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("write it as http(s)://host/path, such as http://localhost:11434/v1")
        if "@" in parts.netloc or parse_qs(parts.query).keys() - {"api-version"}:
            raise ValueError("it is recorded in `runs`, so give the key in OPENAI_API_KEY instead")
        return url

    @field_validator("parameters")
    @classmethod
    def _leave_own_fields_alone(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(parameters.keys() & _OWN_PARAMETERS):
            raise ValueError(f"ragvigil sets {taken[0]} itself. Remove it")
        return parameters

    @model_validator(mode="after")
    def _has_both_prices_or_none(self) -> Self:
        if (self.prompt_price is None) != (self.completion_price is None):
            raise ValueError("give both prompt_price and completion_price, or neither")
        return self


class ScoringSettings(Section):
    """The top-level keys that decide how a trace is scored."""

    metrics: list[str] | None = Field(default=None, min_length=1)
    """The metrics to score. By default, each of the four that the trace's fields allow."""
    criteria: dict[str, Text] = Field(default_factory=dict)
    """Metrics of your own: a name, and a sentence that is true of a good answer."""
    conversation_criteria: dict[str, Text] = Field(default_factory=dict)
    """The same, for whole conversations."""
    score_threshold: float = Field(default=0.5, ge=0, le=1)
    """A trace has passed when every metric that applies is at or above this."""
    judge: JudgeSettings = JudgeSettings()

    @property
    def selected_metrics(self) -> list[str]:
        """The names of the metrics to score, in order. Criteria are always among them."""
        names = [*(self.metrics or DEFAULT_METRICS), *self.criteria, *self.conversation_criteria]
        return list(dict.fromkeys(names))

    @field_validator("criteria", "conversation_criteria")
    @classmethod
    def _names_suit_columns(cls, criteria: dict[str, str]) -> dict[str, str]:
        for name in criteria:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,49}", name):
                raise ValueError(f"write the name {name!r} in small letters, digits and _")
            if name in _TAKEN_NAMES or name.endswith(("_variant", "_judge", "_status")):
                raise ValueError(f"the name {name} is kept for another column. Choose another")
        return criteria

    @model_validator(mode="after")
    def _metrics_can_be_judged(self) -> Self:
        if twice := sorted(self.criteria.keys() & self.conversation_criteria.keys()):
            raise ValueError(
                f"{twice[0]} is in both criteria and conversation_criteria. Rename one"
            )
        known = [*BUILT_IN_METRICS, *self.criteria, *self.conversation_criteria]
        _check_known(self.metrics or [], known, "metrics")
        _check_known(list(self.judge.models), known, "judge.models")
        for metric in self.selected_metrics:
            if metric not in RAG_METRICS and self.judge.model_for(metric) == LOCAL:
                raise ValueError(
                    f"The metric {metric} needs an LLM judge. "
                    f"Set judge.model, or judge.models.{metric}"
                )
        return self


def _check_known(names: Sequence[str], known: Sequence[str], setting: str) -> None:
    for name in names:
        if name not in known:
            nearest = get_close_matches(name.lower(), known, n=1, cutoff=0.5)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(known)}"
            raise ValueError(f"Unknown metric {name!r} in {setting}. {hint}")
