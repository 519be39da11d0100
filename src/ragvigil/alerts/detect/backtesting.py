"""When the quality rules would have fired, by the code that the runs use."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.detector import HOUR, State
from ragvigil.alerts.detect.quality import Quality
from ragvigil.alerts.detect.scores import Scores, gather, label_columns, read_scores
from ragvigil.alerts.detect.witnesses import find_witnesses
from ragvigil.alerts.memory import Memory
from ragvigil.alerts.wording import full_name
from ragvigil.analysis.rules import check_rules, rules_of
from ragvigil.errors import UsageError
from ragvigil.settings import Settings
from ragvigil.store.files import locate, storage_errors
from ragvigil.store.schemas import TIME
from ragvigil.store.tables import Tables


def backtest(scores: Scores, settings: Settings) -> list[Alert]:
    """Every change of state, timed at the end of its hour. Each series has a `rule` of its own."""
    quality = Quality(Memory(), rules_of(settings), settings.segments)
    quality.take_stock(scores)
    witness, _ = find_witnesses(scores, {})
    changes = list(quality.test(scores, witness, quality.rules, get_args(State)))
    streams = Counter(metric for metric in scores.values for _ in scores.streams(metric))
    for position, alert in enumerate(changes):
        stream = f" ({alert.variant}, {alert.judge})" if streams[alert.metric or ""] > 1 else ""
        end_of_hour = (alert.time // HOUR + 1) * HOUR
        changes[position] = replace(alert, rule=full_name(alert) + stream, time=end_of_hour)
    return sorted(changes, key=lambda alert: alert.time)


def published_scores(output: str, settings: Settings) -> Scores:
    check_rules(settings)
    metrics = settings.selected_metrics
    labels = label_columns(metrics, settings.segments)
    if scores := read_scores(Tables.existing(output), metrics, labels, None):
        return scores
    raise UsageError(f"{output} holds no scores yet. Use `ragvigil run`, or name a Parquet file.")


def scores_in_file(uri: str, settings: Settings) -> Scores:
    """A Parquet file of `timestamp` and metric columns, perhaps with segments and sessions."""
    metrics = list(dict.fromkeys(rule.metric for rule in rules_of(settings)))
    labels = label_columns(metrics, settings.segments)
    with storage_errors(uri):
        fs, path = locate(uri)
        if not fs.isfile(path):
            raise UsageError(f"There is no file {uri}. Name a Parquet file, or give --output.")
        with fs.open(path) as file:
            try:
                parquet = pq.ParquetFile(file)
            except pa.ArrowInvalid:
                raise UsageError(f"{uri} is not a Parquet file. Save the scores as one.") from None
            _check_columns(uri, parquet.schema_arrow.names, metrics, settings)
            pieces = parquet.iter_batches(columns=["timestamp", *metrics, *labels])
            try:
                scores = gather(_dated(pieces), metrics, labels)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                raise UsageError(
                    f"A column of {uri} has the wrong type. Store `timestamp` as times, each "
                    "metric as numbers, and each segment as text."
                ) from None
    if scores is None:
        raise UsageError(f"{uri} has no row with a time. Check the export.")
    for metric, values in scores.values.items():
        if ((values < 0) | (values > 1)).any():
            raise UsageError(f"{metric} in {uri} has scores outside 0 to 1. Rescale them.")
    return scores


def _check_columns(uri: str, names: list[str], metrics: Sequence[str], settings: Settings) -> None:
    listed = settings.alerts.rules or []
    needed = ["timestamp", *(r.metric for r in listed), *(r.segment for r in listed if r.segment)]
    missing = [name for name in needed if name not in names]
    if metrics and not set(metrics) & set(names):
        missing.append(" or ".join(metrics))
    if missing:
        raise UsageError(f"{uri} has no column {missing[0]}. It has {', '.join(names[:20])}.")


def _dated(pieces: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for piece in pieces:
        times = piece["timestamp"]
        if pa.types.is_integer(times.type):
            raise pa.ArrowInvalid("A bare number does not say its unit.")
        try:
            times = times.cast(TIME, safe=False)
        except pa.ArrowInvalid:
            times = times.cast(pa.timestamp("us")).cast(TIME)  # Text with no zone is UTC.
        piece = piece.set_column(piece.schema.get_field_index("timestamp"), "timestamp", times)
        yield piece.filter(pc.is_valid(times))
