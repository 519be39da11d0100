"""The base of every table in the settings file, and the small tables."""

import re
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)


class Section(BaseModel):
    # Values stay out of validation errors, since some of them are secrets.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        defer_build=True,  # Start-up builds no schemas for the bases of `Settings`.
    )


class DashboardSettings(Section):
    title: str = Field(default="RAG quality", min_length=1, max_length=200)
    """The heading of the page, such as the name of the application."""
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address that `ragvigil serve` listens on. Beyond loopback, the page needs a password."""
    port: int = Field(default=8470, ge=0, le=65535)
    """The port that `ragvigil serve` listens on; 0 takes any free one."""
    password: SecretStr | None = Field(default=None, min_length=8)
    """Guards the page and `/metrics` by HTTP basic authentication, with any user name."""
    page: bool = True
    """False serves only `/metrics` and `/healthz`, which then need no password on any host."""

    def describe_access(self) -> str:
        password = "with a password" if self.password else "no password"
        return password if self.page else f"/metrics only, {password}"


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


_ADDRESS = re.compile(r"https?://[^\s/?#]+(/[^\s?#]*)?")


class WriteBackSettings(Section):
    langfuse: SecretStr | None = None
    """The address of a Langfuse server, such as https://cloud.langfuse.com."""
    langfuse_public_key: SecretStr | None = None
    """By default, LANGFUSE_PUBLIC_KEY."""
    langfuse_secret_key: SecretStr | None = None
    """By default, LANGFUSE_SECRET_KEY."""
    phoenix: SecretStr | None = None
    """The address of a Phoenix server."""
    phoenix_api_key: SecretStr | None = None
    """By default, PHOENIX_API_KEY."""
    mlflow: SecretStr | None = None
    """The address of an MLflow 3 tracking server. It may hold a user and a password."""
    mlflow_token: SecretStr | None = None
    """By default, MLFLOW_TRACKING_TOKEN."""

    @field_validator("langfuse", "phoenix", "mlflow")
    @classmethod
    def _is_an_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not _ADDRESS.fullmatch(url.get_secret_value()):
            raise ValueError("give the server's address, such as http://tracing.internal:6006")
        return url

    @property
    def is_on(self) -> bool:
        return bool(self.langfuse or self.phoenix or self.mlflow)
