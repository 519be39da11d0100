"""The whole settings file."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from urllib.parse import quote

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator, model_validator

from ragvigil.settings.alerts import AlertSettings
from ragvigil.settings.judge import ScoringSettings
from ragvigil.settings.sections import DashboardSettings, WriteBackSettings
from ragvigil.settings.sources import SourceSettings
from ragvigil.trace import id_at_source

_BUCKET = re.compile(r"(s3|gs|az)://[\w.-]+(/|$)")
_WEB_ADDRESS = re.compile(r"https?://[^\s/@{}]+/\S*")


class Settings(SourceSettings, ScoringSettings):
    source: str | None = None
    """A file, folder, glob, or prefix in a bucket."""
    output: str | None = None
    """The folder or prefix in a bucket that holds the tables and all state."""
    sample: float = Field(default=1.0, gt=0, le=1)
    """The share of traces to score, chosen by a hash of the id."""
    schedule: str = "0 * * * *"
    """When `ragvigil serve` runs the monitor, as a cron expression in UTC."""
    lookback_days: float = Field(default=7, gt=0, le=36_500)
    """How far back a scheduled run looks for objects that it has not read."""
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    """Remove the text and user id of traces older than this. Scores stay."""
    batch_size: int = Field(default=500, ge=1, le=10_000)
    """How many traces are scored between two commits."""
    dask_scheduler: str | None = None
    """The address of a Dask scheduler whose workers read and score."""
    trace_url: str | None = None
    """The address of a trace in your tracing tool, with `{trace_id}` in it."""

    alerts: AlertSettings = AlertSettings()
    dashboard: DashboardSettings = DashboardSettings()
    write_back: WriteBackSettings = WriteBackSettings()

    @field_validator("source", "output", "golden", mode="before")
    @classmethod
    def _is_a_path_or_bucket(cls, place: object) -> object:
        if not place or not isinstance(place, str | Path):
            return place
        text = str(place).removeprefix("file://")
        if "://" not in text:
            return str(Path(text).expanduser())
        if not _BUCKET.match(text):
            raise ValueError(
                "give a path, s3://bucket/prefix, gs://bucket/prefix or az://container/prefix, "
                "with no credentials in it"
            )
        return text

    @field_validator("trace_url")
    @classmethod
    def _has_a_place_for_the_id(cls, url: str | None) -> str | None:
        if url and not (_WEB_ADDRESS.fullmatch(url) and "{trace_id}" in url):
            raise ValueError(
                "give an address such as https://langfuse.acme.example/trace/{trace_id}, "
                "with no credentials in it"
            )
        return url

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str) -> str:
        try:
            CronSim(schedule, datetime.now(UTC))
        except CronSimError:
            raise ValueError('give a cron expression, such as "*/15 * * * *"') from None
        return schedule

    @model_validator(mode="after")
    def _keeps_no_personal_segment(self) -> Self:
        if not self.privacy.keep_text and {"user_id", "session_id"} & set(self.segments):
            raise ValueError(
                "keep_text = false stores no user or session id. Take them out of `segments`"
            )
        return self

    def url_of_trace(self, trace_id: str) -> str | None:
        if not self.trace_url:
            return None
        return self.trace_url.replace("{trace_id}", quote(id_at_source(trace_id), safe=""))
