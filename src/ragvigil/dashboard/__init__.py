"""The page that each run publishes, and the server for it and for Prometheus."""

from ragvigil.dashboard.publishing import publish
from ragvigil.dashboard.server import serving

__all__ = ["publish", "serving"]
