"""The entry for a user's own Ragas metric, read from the object itself.

Each function raises ValueError, with the remedy, for a metric that cannot be used.
"""

import inspect
import pkgutil
import re
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ragvigil.catalogue.built_in import UNAVAILABLE
from ragvigil.catalogue.entry import CatalogueEntry, Scale, is_metric
from ragvigil.judgement import LABEL_SCORES
from ragvigil.trace import SAMPLE_FIELDS

_FIELDS = (*SAMPLE_FIELDS, "metadata")
_LOWER_IS_BETTER = ("noise_sensitivity", "harmfulness", "maliciousness")


@cache
def describe_path(path: str) -> CatalogueEntry:
    """`path` is "module:attribute". The module may lie in the working directory."""
    folder = str(Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        source = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(
            f"Cannot import the metric {path!r}: {error}. Install its package, or set PYTHONPATH"
        ) from None
    return describe(source)


def describe(source: Any) -> CatalogueEntry:
    """`source` is a metric object, or a class or function that makes one from `llm`."""
    metric = source if is_metric(source) else _trial_instance(source)
    if any("multi_modal" in kind.__module__ for kind in type(metric).__mro__):
        raise ValueError(f"{metric.name} is left out, since {UNAVAILABLE['multi_modal']}")
    needs, optional, is_for_conversations = _fields_of(metric)
    if unknown := [name for name in needs if name not in (*_FIELDS, "llm")]:
        raise ValueError(
            f"The metric {metric.name} needs {unknown[0]}, which traces do not have. "
            f"It may take {', '.join(_FIELDS)} and llm"
        )
    given = () if metric is source else inspect.signature(source).parameters
    return CatalogueEntry(
        name=re.sub(r"[^a-z0-9]+", "_", metric.name.lower()).strip("_"),
        source=source,
        needs=tuple(name for name in (*_FIELDS, "llm") if name in needs),
        optional=tuple(name for name in _FIELDS if name in optional),
        is_for_conversations=is_for_conversations,
        uses_llm=hasattr(metric, "llm") or "llm" in needs,
        uses_embeddings=hasattr(metric, "embeddings"),
        own_llm=None if "llm" in given else getattr(metric, "llm", None),
        own_embeddings=None if "embeddings" in given else getattr(metric, "embeddings", None),
        scale=_scale_of(metric),
        definition=_definition_of(metric),
    )


def model_name(llm: Any) -> str:
    """What to call a Ragas LLM or embedding model in a judge's name."""
    inner = getattr(llm, "langchain_llm", llm)
    name = getattr(inner, "model", None) or getattr(inner, "model_name", None)
    return name if isinstance(name, str) else type(inner).__name__


def _trial_instance(source: Any) -> Any:
    """Ragas's classes check the type of their models, so the trial gets mocks of those types."""
    from unittest.mock import Mock

    from ragas.embeddings.base import BaseRagasEmbedding
    from ragas.llms.base import InstructorBaseRagasLLM

    models = Mock(spec=InstructorBaseRagasLLM), Mock(spec=BaseRagasEmbedding)
    with suppress(TypeError):
        if is_metric(metric := CatalogueEntry(name="", source=source).build(*models)):
            return metric
    raise ValueError(
        f"{getattr(source, '__name__', type(source).__name__)} is no Ragas metric. Give a metric "
        "object, or a class or function that makes one from `llm` and `embeddings`"
    )


def _fields_of(metric: Any) -> tuple[set[str], set[str], bool]:
    """The fields that it needs, those that it may take, and whether it reads conversations."""
    if hasattr(metric, "get_required_columns"):  # Ragas's older API.
        needs = metric.get_required_columns()
        is_single = "SINGLE_TURN" in needs or not hasattr(metric, "multi_turn_ascore")
        kind = "SINGLE_TURN" if is_single else "MULTI_TURN"
        return needs.get(kind, set()), set(SAMPLE_FIELDS), not is_single
    if hasattr(metric, "get_variables"):  # NumericMetric and DiscreteMetric fill in a prompt.
        return {"llm", *metric.get_variables()}, set(), False
    function = getattr(metric, "_func", metric.ascore)  # A decorated function is kept as `_func`.
    parameters = inspect.signature(function).parameters
    named = [p for p in parameters.values() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    needs = {p.name for p in named if p.default is p.empty or p.name == "llm"}
    if getattr(metric, "with_reference", False):
        needs.add("reference")
    optional = {p.name for p in named} or set(SAMPLE_FIELDS)
    return needs, optional, "Message" in str(parameters.get("user_input"))


def _scale_of(metric: Any) -> Scale:
    rubrics = " ".join(getattr(metric, "rubrics", None) or ())
    allowed: Any = re.findall(r"\d+", rubrics) or getattr(metric, "allowed_values", [0, 1])
    try:
        values = [float(LABEL_SCORES.get(str(value).lower(), value)) for value in allowed]
        scale = Scale(min(values), max(values))
    except (TypeError, ValueError):
        scale = Scale(0, 0)
    if not 0 < scale.high - scale.low < float("inf"):
        raise ValueError(
            f"The metric {metric.name} has no scale. Set its allowed_values to the lowest and "
            'highest score, or to ["pass", "fail"]'
        )
    is_known = metric.name in _LOWER_IS_BETTER or type(metric).__name__ == "NoiseSensitivity"
    return replace(scale, lower_is_better=getattr(metric, "lower_is_better", is_known))


def _definition_of(metric: Any) -> str:
    """Its code, prompts and plain attributes: what can change its scores, as far as can be seen."""
    code = getattr(metric, "_func", type(metric))
    parts = [code.__qualname__]
    if not code.__module__.startswith("ragas."):
        with suppress(OSError, TypeError):
            parts.append(inspect.getsource(code))
    for name, value in sorted(vars(metric).items()):
        value = getattr(value, "instruction", value)
        if not name.startswith("_") and _is_plain(value):
            parts.append(f"{name}={value!r}")
    return "\n".join(parts)


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float)
