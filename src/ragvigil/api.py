"""The Python functions. They need no Prefect, and `score` and `evaluate` write nothing."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from ragvigil.errors import UsageError
from ragvigil.evaluation import Evaluation, Evaluator, ragas_scores
from ragvigil.settings import load_settings
from ragvigil.settings.places import output_of

if TYPE_CHECKING:
    import pandas as pd


def score(record: Mapping[str, Any], **settings: Any) -> dict[str, Any]:
    """Score one record, and return a copy with `ragas_scores` added.

    `settings` are the keys of the settings file, or `config`, the path of one.
    """
    record = _as_record(record)
    with Evaluator(load_settings(**settings)) as evaluator:
        [judgements] = evaluator.judge([evaluator.last_turn_of(record)])
        return {**record, "ragas_scores": ragas_scores(judgements, evaluator.settings)}


def evaluate(data: Iterable[Any], **settings: Any) -> Evaluation:
    """Score a list of dicts, a DataFrame or a Ragas `EvaluationDataset`."""
    if isinstance(data, str | PathLike | Mapping):
        raise UsageError("Give a list of dicts, a DataFrame or an EvaluationDataset.")
    rows = data.to_dict("records") if hasattr(data, "iloc") else data  # type: ignore[attr-defined]
    with Evaluator(load_settings(**settings)) as evaluator:
        traces = evaluator.traces_of(map(_as_record, rows))
        return Evaluation(traces, evaluator.judge(traces, show_progress=True), evaluator.settings)


def load_scores(output: str | PathLike[str] | None = None) -> "pd.DataFrame":
    """The `scores` table under `output`, oldest trace first."""
    from ragvigil.store.tables import Tables

    tables = Tables.existing(output_of(load_settings(output=output)))
    return tables.read("scores").sort_by("timestamp").to_pandas(maps_as_pydicts="strict")


def _as_record(sample: Any) -> Mapping[str, Any]:
    if hasattr(sample, "to_dict"):  # A Ragas sample, or a row of a DataFrame.
        sample = sample.to_dict()
    if not isinstance(sample, Mapping):
        raise UsageError(f"A record is a dict or a Ragas sample, not a {type(sample).__name__}.")
    return sample
