"""Settings for the metrics and their judges."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    PlainSerializer,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from ragvigil.catalogue import (
    BUILT_IN,
    RAG_METRICS,
    UNAVAILABLE,
    CatalogueEntry,
    Scale,
    criterion,
    describe,
    describe_path,
    is_rag_metric,
    model_name,
)
from ragvigil.judgement import DEFAULT_METRICS, Judgement
from ragvigil.settings.sections import PrivacySettings, Section
from ragvigil.trace import SAMPLE_FIELDS, SEGMENT_FIELDS

LOCAL = "local"
MOST_REQUESTS_WITHOUT_CAP = 10_000

# A metric gets a column in `scores`, so its name must not be that of another column.
_TAKEN_NAMES = {
    *SAMPLE_FIELDS,
    *SEGMENT_FIELDS,
    *("trace_id", "timestamp", "dated", "context_ids", "reference_source", "source", "position"),
    *("history", "ends_conversation", "metadata", "segments"),
    *("latency_ms", "input_tokens", "output_tokens"),
    *("trace_key", "refusal", "empty_retrieval", "judge", "passed", "has_text"),
    *("run_id", "batch", "written_at", "feedback_thumb", "feedback_rating", "question_key"),
}
_OWN_PARAMETERS = {"model", "messages", "n", "stream", "max_tokens", "max_completion_tokens"}

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Metric = Annotated[
    Any,
    AfterValidator(
        lambda metric: metric if isinstance(metric, str | CatalogueEntry) else describe(metric)
    ),
    PlainSerializer(lambda metric: getattr(metric, "name", metric)),
]
"""A name or import path as it was written, or the catalogue entry of an object."""


class JudgeSettings(Section):
    model: Text = LOCAL
    """The local judge ("local"), or a model of an OpenAI-compatible server."""
    models: dict[str, Text] = Field(default_factory=dict)
    """Another model, or "local", for single metrics, by the metric's name."""
    fallback_model: Text | None = None
    """A model of the server, for just what the local judge skips for its language."""
    base_url: str | None = None
    """The server's address, up to /v1."""
    api_key: SecretStr | None = None
    """The server's key, if it is not OPENAI_API_KEY. A server may need none."""
    embedding_model: Text = LOCAL
    """The model that compares texts, as for an LLM judge's answer relevancy."""
    embedding_base_url: str | None = None
    """The server of `embedding_model`, if it is not the one at `base_url`."""
    embedding_api_key: SecretStr | None = None
    """The key of that server. The judge's key is never sent to another host."""
    prompts: Literal["ragas", "compact"] = "ragas"
    """Ragas's own prompts, or one compact request for each trace."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Further fields for each chat request, such as `reasoning_effort`."""
    max_workers: int = Field(default=16, ge=1, le=1024)
    """The most requests in flight."""
    timeout: float = Field(default=60, gt=0)
    """Seconds to wait for one request."""
    max_retries: int = Field(default=5, ge=0, le=100)
    """How often a request that met a transient fault is sent again."""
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
    """The least support that the local judge accepts; `ragvigil calibrate` proposes one."""
    threads: int | None = Field(default=None, ge=1)
    """For the local judge. By default one for each core that the process may use, up to 16."""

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

    metrics: list[Metric] | None = Field(default=None, min_length=1)
    """Ragas's names, import paths or objects. By default, the four that a trace's fields allow."""
    criteria: dict[str, Text] = Field(default_factory=dict)
    """Metrics of your own: a name, and a sentence that is true of a good answer."""
    conversation_criteria: dict[str, Text] = Field(default_factory=dict)
    """The same, for whole conversations."""
    score_threshold: float = Field(default=0.5, ge=0, le=1)
    """The threshold of each metric that `thresholds` lacks, from worst (0) to best (1)."""
    thresholds: dict[str, float] = Field(default_factory=dict)
    """The worst score that passes, for single metrics, on each one's own scale."""
    judge: JudgeSettings = JudgeSettings()
    privacy: PrivacySettings = PrivacySettings()

    @property
    def entries(self) -> dict[str, CatalogueEntry]:
        """The metrics to score, in order. Criteria are always among them."""
        criteria = self._criteria()
        named = (criteria.get(m) or _entry(m) for m in self.metrics or DEFAULT_METRICS)
        return {entry.name: entry for entry in named} | criteria

    @property
    def selected_metrics(self) -> list[str]:
        return list(self.entries)

    def model_for(self, entry: CatalogueEntry) -> str:
        """As in Ragas, a metric object that came with an LLM keeps it."""
        usual = self.judge.model if entry.own_llm is None else model_name(entry.own_llm)
        return self.judge.models.get(entry.name, usual)

    def scale(self, metric: str) -> Scale:
        """Also for a metric that was scored once and is not selected now."""
        entry = self.entries.get(metric) or BUILT_IN.get(metric)
        return entry.scale if entry else Scale()

    def threshold(self, metric: str) -> float:
        usual = round(self.scale(metric).score_at(self.score_threshold), 12)
        return self.thresholds.get(metric, usual)

    def passes(self, metric: str, score: float) -> bool:
        threshold = self.threshold(metric)
        return score <= threshold if self.scale(metric).lower_is_better else score >= threshold

    def passed(self, judgements: Iterable[Judgement]) -> bool | None:
        """False if a score does not pass; None if a failure, or no score, leaves it open."""
        judgements = list(judgements)
        passes = [self.passes(j.metric, j.score) for j in judgements if j.score is not None]
        if not all(passes):
            return False
        return None if not passes or any(j.status == "failed" for j in judgements) else True

    def _criteria(self) -> dict[str, CatalogueEntry]:
        return {
            name: criterion(name, text, is_for_conversations=name in self.conversation_criteria)
            for name, text in (self.criteria | self.conversation_criteria).items()
        }

    @field_validator("criteria", "conversation_criteria")
    @classmethod
    def _names_suit_columns(cls, criteria: dict[str, str]) -> dict[str, str]:
        for name in criteria:
            _check_column_name(name, _TAKEN_NAMES | {*RAG_METRICS, "goal_accuracy"})
        return criteria

    @model_validator(mode="after")
    def _metrics_can_be_scored(self) -> Self:
        own = [*self.criteria, *self.conversation_criteria]
        for metric in dict.fromkeys(self.metrics or ()):
            if isinstance(metric, CatalogueEntry) or ":" in metric:
                own.append(_check_column_name(_entry(metric).name, _TAKEN_NAMES))
            elif metric not in self._criteria():
                _check_known(metric, [*BUILT_IN, *self._criteria()], "metrics")
                own.append(metric)
        if twice := [name for name in own if own.count(name) > 1]:
            raise ValueError(f"Two metrics or criteria are named {twice[0]}. Rename one")
        for name in self.judge.models:
            _check_known(name, [*BUILT_IN, *own], "judge.models")
        for name, threshold in self.thresholds.items():
            _check_known(name, [*BUILT_IN, *own], "thresholds")
            scale = self.scale(name)
            if not scale.low <= threshold <= scale.high:
                raise ValueError(f"Set thresholds.{name} from {scale.low:g} to {scale.high:g}")
        for name, entry in self.entries.items():
            if entry.uses_llm and not is_rag_metric(entry) and self.model_for(entry) == LOCAL:
                raise ValueError(
                    f"The metric {name} needs an LLM judge. Set judge.model, or judge.models.{name}"
                )
            if entry.package and not find_spec(entry.package):
                raise ValueError(f"For the metric {name}, run `pip install {entry.package}`")
        return self


def _entry(metric: str | CatalogueEntry) -> CatalogueEntry:
    if isinstance(metric, CatalogueEntry):
        return metric
    return describe_path(metric) if ":" in metric else BUILT_IN[metric]


def _check_column_name(name: str, taken: set[str]) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,49}", name):
        raise ValueError(f"write the name {name!r} in small letters, digits and _")
    if name in taken or name.endswith(("_variant", "_judge", "_status")):
        raise ValueError(f"the name {name} is kept for another column. Choose another")
    return name


def _check_known(name: str, known: list[str], setting: str) -> None:
    if name in known:
        return
    for start, why in UNAVAILABLE.items():
        if name.startswith(start):
            raise ValueError(f"Ragas's {name} is left out, since {why}. Remove it from {setting}")
    near = get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    hint = f"Did you mean {near[0]}?" if near else "docs/metrics.md lists the names"
    raise ValueError(f"Unknown metric {name!r} in {setting}. {hint}")
