"""Settings for what is kept of a trace's text."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ragvigil.settings.section import Section


def _check_pattern(pattern: str) -> str:
    try:
        matches_nothing = re.compile(pattern).match("")
    except re.error as error:
        raise ValueError(f"give a regular expression ({error.msg})") from None
    if matches_nothing:
        raise ValueError("give a regular expression that needs at least one character")
    return pattern


class PrivacySettings(Section):
    redact: bool = False
    """Replace e-mail addresses, phone, card and account numbers, and secrets with placeholders."""
    patterns: list[Annotated[str, AfterValidator(_check_pattern)]] = Field(default=[], repr=False)
    """Regular expressions for what else to redact."""
    keep_text: bool = True
    """False stores scores, trace ids and segments, and no text."""

    @model_validator(mode="after")
    def _patterns_are_used(self) -> Self:
        if self.patterns and not self.redact:
            raise ValueError("`patterns` does nothing by itself. Add redact = true")
        return self
