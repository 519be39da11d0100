"""A name for the way in which objects are read."""

from ragvigil.settings.sources import SourceSettings
from ragvigil.trace import digest

_READER_VERSION = 1
"""Raise it when the readers learn to read something that they used to reject."""


def reading_version(settings: SourceSettings) -> str:
    """Changes whenever a record that was rejected might now be accepted."""
    never_reject = {"fields": {"context_ids_field", "feedback_field"}}
    used = settings.model_dump(
        mode="json", include={"fields", "expectations"}, exclude=never_reject
    )
    return digest(_READER_VERSION, used)
