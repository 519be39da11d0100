"""Settings for the dashboard and for `/metrics`."""

from pydantic import Field, SecretStr

from ragvigil.settings.section import Section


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
