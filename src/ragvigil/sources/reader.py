"""Decoded values to traces and spans. Each record is read by the dialect that its keys fit."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from ragvigil.errors import unforeseen
from ragvigil.settings.sources import FieldSettings, SourceSettings
from ragvigil.sources.containers.streams import Broken, NumberedRecord
from ragvigil.sources.dialects import Dialect, otlp
from ragvigil.sources.envelopes import records_in
from ragvigil.sources.flat import FlatParser
from ragvigil.sources.layout import Layout, Shapes
from ragvigil.sources.limits import MAX_BAD_IN_A_ROW, BadContent
from ragvigil.sources.paths import Record, finder
from ragvigil.sources.spans.span import Span
from ragvigil.sources.values.document_ids import with_ids
from ragvigil.sources.values.documents import documents_in
from ragvigil.sources.values.feedback import feedback_in
from ragvigil.sources.values.payloads import reference_in
from ragvigil.sources.values.plain import raw_text
from ragvigil.trace import Ignored, Rejected, Trace, digest

Item = Trace | Span | Rejected | Ignored

_OTHER_SIGNALS = ("resourceLogs", "resourceMetrics")
_READER_VERSION = 2
"""Raise it when the parser accepts records that it used to reject, so that they are read again."""


class RecordParser:
    """Reads the records of one object, which was written at `arrived`."""

    def __init__(
        self, source: str, settings: SourceSettings, arrived: datetime, now: datetime
    ) -> None:
        self._source = source
        self._fields = settings.fields
        self._has_mapping = settings.fields != FieldSettings()
        self._arrived = arrived.timestamp()
        self._shapes = Shapes(settings.fields)
        self._flat = FlatParser(source, settings, arrived, now)

    def read_all(self, entries: Iterable[NumberedRecord]) -> Iterator[Item]:
        bad_in_a_row = 0
        for position, record in records_in(entries, self._shapes):
            items = self.read(record, position)
            yield from items
            bad_in_a_row = bad_in_a_row + 1 if items and type(items[0]) is Rejected else 0
            if bad_in_a_row == MAX_BAD_IN_A_ROW:
                raise BadContent(
                    f"{MAX_BAD_IN_A_ROW:,} records in a row were bad, so the rest was not read. "
                    "Fix what their reasons name."
                )

    def read(self, record: Any, position: int) -> Sequence[Item]:
        """`record` is a dict, a `Broken`, or a protobuf message."""
        if isinstance(record, Broken):
            return [record.rejected(self._source, position)]
        try:
            if not isinstance(record, dict):
                return self._placed(list(otlp.protobuf_spans(record)), position)
            shape = self._shapes.format_of(record)
            if not isinstance(shape, Layout):
                return self._placed(self._spans(shape, record), position)
            if len(record) == 1 and next(iter(record)) in _OTHER_SIGNALS:
                reason = "it holds logs or metrics"
                return [Ignored(source=self._source, reason=reason, key=str(position))]
            return self._flat.traces(record, shape, position)
        except BadContent as error:
            reason = str(error)
        except MemoryError:
            raise
        except Exception as error:
            reason = f"The record could not be read. {unforeseen(error)}"
        raw = raw_text(record) if isinstance(record, dict) else None
        return [Broken(reason, raw).rejected(self._source, position)]

    def _spans(self, dialect: Dialect, record: Record) -> list[Span]:
        try:
            spans = list(dialect.spans(record, self._source))
        except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError):
            # Dialects do not check types one by one, so a malformed record ends up here.
            raise BadContent(
                f"The record looks like {dialect.NAME}'s, but a field is missing or of the wrong "
                "type. Export it again, unchanged."
            ) from None
        if self._has_mapping and len(spans) == 1:
            _apply_mapping(spans[0], record, self._fields)
        return spans

    def _placed(self, spans: list[Span], position: int) -> list[Span]:
        for span in spans:
            span.source, span.position, span.arrived = self._source, position, self._arrived
        return spans


def _apply_mapping(span: Span, record: Record, fields: FieldSettings) -> None:
    """Where a row is one span, [fields] can name the application's own keys in it."""
    if fields.question_field and (question := finder(fields.question_field)(record)):
        span.input = {"question": question}
    if fields.answer_field and (answer := finder(fields.answer_field)(record)):
        span.output = {"answer": answer}
    if fields.contexts_field and (contexts := finder(fields.contexts_field)(record)):
        span.documents = documents_in(contexts)
    if fields.context_ids_field and span.documents:
        span.documents = with_ids(span.documents, finder(fields.context_ids_field)(record))
    if fields.feedback_field:
        span.feedback = feedback_in(finder(fields.feedback_field)(record))
    if fields.ground_truth_field:
        span.reference = reference_in(finder(fields.ground_truth_field)(record))


def reading_version(settings: SourceSettings, readers: int = _READER_VERSION) -> str:
    """Changes whenever a record that was rejected might now be accepted."""
    left_out = {"context_ids_field", "feedback_field"}  # These never reject a record.
    if settings.fields.encoding is None:
        left_out.add("encoding")  # Version 0.1 had no such setting.
    used = settings.model_dump(
        mode="json", include={"fields", "expectations"}, exclude={"fields": left_out}
    )
    return digest(readers, used)


def settings_version(settings: SourceSettings) -> str:
    """Changes with the settings alone. It is also the `reading_version` of version 0.1."""
    return reading_version(settings, readers=1)
