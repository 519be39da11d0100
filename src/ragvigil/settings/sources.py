"""Settings for reading and validating traces."""

from typing import Any

from ragvigil.settings.section import Section


class FieldSettings(Section):
    """JMESPath expressions, for records in which the usual names are not found."""

    question_field: str | None = None
    answer_field: str | None = None
    contexts_field: str | None = None
    ground_truth_field: str | None = None
    reference_contexts_field: str | None = None
    id_field: str | None = None
    timestamp_field: str | None = None


class SourceSettings(Section):
    """The top-level keys that decide how an object becomes traces."""

    fields: FieldSettings = FieldSettings()
    segments: list[str] = []
    golden: str | None = None
    expectations: list[dict[str, Any]] = []
