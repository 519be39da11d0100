"""The Python functions. They need no Prefect, and `score` and `evaluate` write nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import datetime
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from ragvigil.catalogue import model_name
from ragvigil.errors import UsageError
from ragvigil.evaluation import Evaluation, RecordScorer, judge_all, ragas_scores
from ragvigil.settings import Settings, load_settings
from ragvigil.settings.places import output_of

if TYPE_CHECKING:
    import pandas as pd

    from ragvigil.comparison import Comparison


def score(record: Mapping[str, Any], *, llm: Any = None, **settings: Any) -> dict[str, Any]:
    """Score one record, and return a copy with `ragas_scores` added.

    `llm` is a Ragas LLM to judge with, such as `llm_factory` makes.
    `settings` are the keys of the settings file, or `config`, the path of one.
    """
    record = _as_record(record)
    with RecordScorer(_settings(settings, llm), llm) as scorer:
        [judgements] = judge_all(scorer, [scorer.last_turn_of(record)], show_progress=False)
        return {**record, "ragas_scores": ragas_scores(judgements, scorer.settings)}


def evaluate(data: Iterable[Any], *, llm: Any = None, **settings: Any) -> Evaluation:
    """Score a list of dicts, a DataFrame or a Ragas `EvaluationDataset`."""
    if isinstance(data, str | PathLike | Mapping):
        raise UsageError("Give a list of dicts, a DataFrame or an EvaluationDataset.")
    frame: Any = data if hasattr(data, "iloc") else None
    records = _as_records(data)
    with RecordScorer(_settings(settings, llm), llm) as scorer:
        traces = scorer.traces_of(records)
        judgements = judge_all(scorer, traces)
    return Evaluation(
        records if frame is None else frame.copy(), traces, judgements, scorer.settings
    )


def load_scores(output: str | PathLike[str] | None = None) -> "pd.DataFrame":
    """The `scores` table under `output`, oldest trace first."""
    from ragvigil.store.tables import Tables

    tables = Tables.existing(output_of(load_settings(output=output)))
    return tables.read("scores").sort_by("timestamp").to_pandas(maps_as_pydicts="strict")


def why(
    output: str | PathLike[str] | None = None,
    *,
    segment: Mapping[str, str] | None = None,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    alert: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """What the bad answers under `output` have in common, as `ragvigil why --json` gives it."""
    from ragvigil.analysis.scores import Scores
    from ragvigil.analysis.selection import Selection
    from ragvigil.analysis.why import find_why

    scores = Scores.stored(load_settings(output=output, **settings))
    selection = Selection.of(since, until, segment or {}).within_incident(scores.tables, alert)
    return asdict(find_why(scores, selection))


def compare(
    a: Any,
    b: Any,
    *,
    by: str | None = None,
    segment: Mapping[str, str] | None = None,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    llm: Any = None,
    **settings: Any,
) -> "Comparison":
    """Is `b` better than `a`? Each is a source, an output, or records as `evaluate` takes them.

    With `by`, they are two values of that segment, under `output`.
    """
    from ragvigil.analysis.selection import Selection
    from ragvigil.comparison import compare_places, compare_values

    selection, loaded = Selection.of(since, until, segment or {}), _settings(settings, llm)
    if by:
        return compare_values(by, str(a), str(b), selection, loaded)
    first, second = (
        fspath(side) if isinstance(side, str | PathLike) else _as_records(side) for side in (a, b)
    )
    return compare_places(first, second, selection, loaded, llm)


def _settings(given: dict[str, Any], llm: Any) -> Settings:
    if llm is not None:
        if not any(kind.__module__.startswith("ragas.llms") for kind in type(llm).__mro__):
            raise UsageError(
                "`llm` is no Ragas LLM. Make one with ragas.llms.llm_factory, or wrap a LangChain "
                "model in LangchainLLMWrapper. To name a model, give judge={'model': ...}."
            )
        given = given | {"judge": dict(given.get("judge") or {}, model=model_name(llm))}
    return load_settings(**given)


def _as_records(data: Any) -> list[Mapping[str, Any]]:
    return list(map(_as_record, data.to_dict("records") if hasattr(data, "iloc") else data))


def _as_record(sample: Any) -> Mapping[str, Any]:
    if hasattr(sample, "to_dict"):  # A Ragas sample, or a row of a DataFrame.
        sample = sample.to_dict()
    if not isinstance(sample, Mapping):
        raise UsageError(f"A record is a dict or a Ragas sample, not a {type(sample).__name__}.")
    return sample
