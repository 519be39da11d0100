"""References for the questions that a team knows the answers to."""

from dataclasses import dataclass
from typing import Self

from ragvigil.errors import UsageError
from ragvigil.settings.sources import FieldSettings, SourceSettings
from ragvigil.sources.limits import BadContent
from ragvigil.sources.names import usual_fields
from ragvigil.sources.objects import decode_records
from ragvigil.sources.paths import Record
from ragvigil.sources.proposal import fields_seen
from ragvigil.sources.values.context_lists import listed_references, postgres_array
from ragvigil.sources.values.document_ids import apart
from ragvigil.sources.values.documents import contexts_in_cell
from ragvigil.sources.values.payloads import reference_in
from ragvigil.sources.values.plain import is_missing, label
from ragvigil.store.files import locate, storage_errors
from ragvigil.trace import Rejected, Trace, normal_question


@dataclass(frozen=True, slots=True)
class _Known:
    reference: str | None
    contexts: list[str] | None


class GoldenSet:
    def __init__(self, known: dict[str, _Known]) -> None:
        self._known = known

    def __len__(self) -> int:
        return len(self._known)

    @classmethod
    def named_in(cls, settings: SourceSettings) -> Self | None:
        return cls.load(settings.golden, settings.fields.encoding) if settings.golden else None

    @classmethod
    def load(cls, uri: str, encoding: str | None = None) -> Self:
        known: dict[str, _Known] = {}
        records = _records(uri, encoding)
        # With no reference column, the answer column holds the references.
        has_references = any(usual_fields(record).keys() & _REFERENCES for record in records)
        for number, record in enumerate(records, 1):
            try:
                question, entry = _entry(record, "reference" if has_references else "response")
            except BadContent as error:
                raise UsageError(f"Golden set {uri}, record {number}: {error}") from None
            is_usable = question and (entry.reference or entry.contexts)
            if is_usable and known.setdefault(question, entry) != entry:
                raise UsageError(
                    f"Golden set {uri}, record {number}: an earlier record gives this question "
                    "another reference. Keep one of them."
                )
        # A regression set's references are written over time, and it may have none yet.
        if not known and not (has_references and "regression" in records[0]):
            seen = ", ".join(fields_seen(records[0])) if records else "none"
            raise UsageError(
                f"The golden set {uri} has no question with a reference (fields seen: {seen}). "
                "Call its columns `question` and `reference`."
            )
        return cls(known)

    def apply(self, trace: Trace) -> Trace:
        """Give the trace, in place, its question's reference, unless it has its own."""
        known = self._known.get(normal_question(trace.user_input))
        if known and not trace.reference and (known.reference or not trace.reference_contexts):
            trace.key_as_read = trace.key
            trace.reference = known.reference
            trace.reference_contexts = trace.reference_contexts or known.contexts
            trace.reference_source = "golden"
        return trace


_REFERENCES = {"reference", "reference_contexts"}


def _records(uri: str, encoding: str | None) -> list[Record]:
    settings = SourceSettings(fields=FieldSettings(encoding=encoding))
    fs, path = locate(uri)
    with storage_errors(uri):
        try:
            with fs.open(path, "rb") as stream:
                found = list(decode_records(stream, uri, settings))
        except (FileNotFoundError, IsADirectoryError):
            raise UsageError(f"The golden set {uri} is not a file. Check `golden`.") from None
    for record in found:
        if isinstance(record, Rejected):
            where = f", line {record.position}" if record.position else ""
            raise UsageError(f"Golden set {uri}{where}: {record.reason}")
    return [record for record in found if isinstance(record, dict)]


def _entry(record: Record, reference_field: str) -> tuple[str, _Known]:
    names = {
        field: next((key for key in keys if not is_missing(record[key])), "")
        for field, keys in usual_fields(record).items()
    }
    values = {field: record[name] for field, name in names.items() if name}
    reference = listed_references(names.get(reference_field, ""), values.get(reference_field))
    contexts = apart(contexts_in_cell(postgres_array(values.get("reference_contexts"))))[0] or None
    known = _Known(reference_in(reference), contexts)
    return normal_question(label(values.get("user_input")) or ""), known
