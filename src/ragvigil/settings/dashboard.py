"""Settings for the dashboard and for `/metrics`."""

from ragvigil.settings.section import Section


class DashboardSettings(Section):
    host: str = "127.0.0.1"
    port: int = 8470
