"""The whole settings file."""

from pydantic import Field

from ragvigil.settings.alerts import AlertSettings
from ragvigil.settings.dashboard import DashboardSettings
from ragvigil.settings.judge import ScoringSettings
from ragvigil.settings.sources import SourceSettings


class Settings(SourceSettings, ScoringSettings):
    source: str | None = None
    """A file, folder, glob or s3:// prefix."""
    output: str | None = None
    """The folder or s3:// prefix that holds the tables and all state."""
    sample: float = Field(default=1.0, gt=0, le=1)
    """The share of traces to score, chosen by a hash of the id."""
    schedule: str = "0 * * * *"
    """When `ragvigil serve` runs the monitor, as a cron expression in UTC."""
    lookback_days: float = Field(default=7, gt=0)
    """How far back a scheduled run looks for objects that it has not read."""
    retention_days: float | None = Field(default=None, gt=0)
    """Remove trace text this many days after it was stored. Scores stay."""
    batch_size: int = Field(default=500, ge=1)
    """How many traces are scored between two commits."""
    dask_scheduler: str | None = None
    """The address of a Dask scheduler whose workers read and score."""

    alerts: AlertSettings = AlertSettings()
    dashboard: DashboardSettings = DashboardSettings()
