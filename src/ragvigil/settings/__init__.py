"""What users can set, and where it is read from."""

from ragvigil.settings.loading import load_settings
from ragvigil.settings.root import Settings

__all__ = ["Settings", "load_settings"]
