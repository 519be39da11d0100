"""Settings for reading and validating traces."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ragvigil.settings.sections import Section

_PLAIN_NAME = re.compile(r"\w+([ .-]\w+)*")


def _check_path(path: str) -> str:
    if _PLAIN_NAME.fullmatch(path):
        return path
    import jmespath

    try:
        jmespath.search(path, {})
    except jmespath.exceptions.JMESPathTypeError:
        pass  # A function was given nothing, since the record is empty.
    except ValueError:
        raise ValueError(
            f"{path!r} is neither a column name nor JMESPath. Write it like hits[].text, "
            "with double quotes round a name that holds punctuation"
        ) from None
    return path


def _check_encoding(name: str) -> str:
    with suppress(LookupError, ValueError):
        if b'a,"\n'.decode(name) == 'a,"\n':
            return name
    raise ValueError(f"{name!r} is no code page. Write it like cp1250, cp1251, cp932 or gbk")


FieldPath = Annotated[str, AfterValidator(_check_path)]


class FieldSettings(Section):
    """Column names or JMESPath expressions, for records in which the usual names are not found."""

    question_field: FieldPath | None = None
    """The question, or a list of messages."""
    answer_field: FieldPath | None = None
    """The answer that was given."""
    contexts_field: FieldPath | None = None
    """What was retrieved: a list of texts or of documents."""
    context_ids_field: FieldPath | None = None
    """The id of each context's document, where the contexts do not hold it."""
    ground_truth_field: FieldPath | None = None
    """The reference answer."""
    reference_contexts_field: FieldPath | None = None
    """What should have been retrieved."""
    id_field: FieldPath | None = None
    """The trace's id."""
    timestamp_field: FieldPath | None = None
    """The trace's time."""
    feedback_field: FieldPath | None = None
    """The user's thumb or rating."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2026. Without it, such a date is quarantined."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    """The code page of CSV that is not UTF-8. Without it, only Windows-1252 is read."""


class SourceSettings(Section):
    """The top-level keys that decide how an object becomes traces."""

    fields: FieldSettings = FieldSettings()
    segments: list[FieldPath] = Field(default=[], max_length=50)
    """What to break scores down by: `model`, `metadata.<key>`, or a record's column or path."""
    golden: str | None = None
    """A file of questions with references. A trace that asks one of them gains its reference."""
    expectations: list[dict[str, Any]] = Field(default=[], max_length=200)
    """Further Great Expectations for each trace: tables of `type` and its arguments."""
    span_wait_minutes: float = Field(default=120, ge=0, le=60 * 24 * 30)
    """How long an incomplete trace waits for more spans, from the arrival of its latest."""
