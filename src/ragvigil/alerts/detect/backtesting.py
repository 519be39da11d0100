"""When the quality rules would have fired, by the code that the runs use."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ragvigil.alerts.alert import Alert
from ragvigil.alerts.detect.quality import Quality
from ragvigil.alerts.detect.traffic import find_clusters
from ragvigil.alerts.incidents import group
from ragvigil.alerts.memory import Memory
from ragvigil.alerts.wording import full_name
from ragvigil.analysis.rows import HOUR, Columns, Rows, gather, read_rows
from ragvigil.analysis.rules import check_rules, rules_of
from ragvigil.analysis.scores import Scores, segment_column
from ragvigil.analysis.segments import FOLLOWED, is_candidate, is_listed, is_safe, segments_in
from ragvigil.errors import UsageError
from ragvigil.settings import Settings
from ragvigil.store.files import locate, storage_errors
from ragvigil.store.schemas import TIME
from ragvigil.store.tables import Tables

END_OF_TIME = 2**32 - 2 * 24 * HOUR


def backtest(rows: Rows, settings: Settings) -> list[Alert]:
    """Every change of state, timed at the end of its hour. Each series has a `rule` of its own."""
    rules = rules_of(settings)
    judges = {rule.metric: [judge for _, judge, _ in rows.streams(rule.metric)] for rule in rules}
    found = [name for name in rows.segments if name not in settings.segments]
    quality = Quality(Memory(), rules, settings.segments, found, judges)
    changes = []
    for alert in quality.test(rows, find_clusters(rows, {})[0]):
        is_one_of_many = len(judges[alert.metric or ""]) > 1
        name = full_name(alert) + (f" ({alert.variant}, {alert.judge})" if is_one_of_many else "")
        changes.append(replace(alert, rule=name, time=(alert.time // HOUR + 1) * HOUR))
    return sorted(changes, key=lambda alert: alert.time)


def incidents(changes: Sequence[Alert]) -> list[tuple[int, Alert]]:
    """When each incident would have been announced, and its leading alert, with final figures."""
    fired = {(alert.alert_id, alert.since): alert for alert in changes if alert.state == "firing"}
    over = {(fall.alert_id, fall.since): fall for alert in changes if (fall := alert.incident)}
    found = []
    for entry in group((fired | over).values()):
        first = min(fired[a.alert_id, a.since].time for a in (entry.leader, *entry.related))
        found.append(
            (
                first,
                replace(entry.leader, rule=fired[entry.leader.alert_id, entry.leader.since].rule),
            )
        )
    return sorted(found, key=lambda pair: pair[0])


def published_scores(output: str, settings: Settings) -> Rows:
    check_rules(settings)
    tables = Tables.existing(output)
    columns = Columns(_metrics(settings), segments_in(tables, settings))
    if rows := read_rows(Scores(tables, settings), columns, None, int(time.time())):
        return rows
    raise UsageError(f"{output} holds no scores yet. Use `ragvigil run`, or name a Parquet file.")


def scores_in_file(uri: str, settings: Settings) -> Rows:
    """A Parquet file of `timestamp` and metric columns, perhaps with segments and sessions."""
    metrics = _metrics(settings)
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
            segments = settings.segments if is_listed(settings) else _likely_segments(parquet)
            columns = Columns(metrics, segments)
            pieces = parquet.iter_batches(columns=[*columns.numbers, *columns.texts, *segments])
            try:
                rows = gather(_as_stored(pieces, segments), columns, END_OF_TIME)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                raise UsageError(
                    f"A column of {uri} has the wrong type. Store `timestamp` as times, each "
                    "metric as numbers, and each segment as text."
                ) from None
    if rows is None:
        raise UsageError(f"{uri} has no row with a time. Check the export.")
    for rule in rules_of(settings):
        low, high, values = rule.scale.low, rule.scale.high, rows.values[rule.metric]
        if ((values < low) | (values > high)).any():
            raise UsageError(
                f"{rule.metric} in {uri} has scores outside {low:g} to {high:g}. Rescale them."
            )
    return rows


def _metrics(settings: Settings) -> list[str]:
    return list(dict.fromkeys(rule.metric for rule in rules_of(settings)))


def _likely_segments(parquet: pq.ParquetFile) -> list[str]:
    names = [n for n in parquet.schema_arrow.names if n == "model" or n.startswith("metadata.")]
    found = []
    for name in filter(is_candidate, names):
        values = parquet.read([name])[name].unique().drop_null().to_pylist()
        if len(values) <= FOLLOWED and all(is_safe(name, str(value)) for value in values):
            found.append(name)
    return found


def _check_columns(uri: str, names: list[str], metrics: Sequence[str], settings: Settings) -> None:
    listed = settings.alerts.rules or []
    needed = ["timestamp", *(r.metric for r in listed), *(r.segment for r in listed if r.segment)]
    missing = [name for name in needed if name not in names]
    if metrics and not set(metrics) & set(names):
        missing.append(" or ".join(metrics))
    if missing:
        raise UsageError(f"{uri} has no column {missing[0]}. It has {', '.join(names[:20])}.")


def _as_stored(
    pieces: Iterator[pa.RecordBatch], segments: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    for piece in pieces:
        times = piece["timestamp"]
        if pa.types.is_integer(times.type):
            raise pa.ArrowInvalid("A bare number does not say its unit.")
        try:
            times = times.cast(TIME, safe=False)
        except pa.ArrowInvalid:
            times = times.cast(pa.timestamp("us")).cast(TIME)  # Text with no zone is UTC.
        piece = piece.set_column(piece.schema.get_field_index("timestamp"), "timestamp", times)
        for name in set(segments) & set(piece.schema.names):
            piece = piece.append_column(segment_column(name), piece[name])
        yield piece.filter(pc.is_valid(times))
