"""Settings for writing scores back to the tool that the traces came from."""

import re

from pydantic import SecretStr, field_validator

from ragvigil.settings.section import Section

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
