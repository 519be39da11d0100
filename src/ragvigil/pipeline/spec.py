"""What a run was asked to do."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Literal

from attrs import Factory, field, frozen

from ragvigil.analysis.gate import check_gate
from ragvigil.analysis.rules import check_rules
from ragvigil.errors import UsageError
from ragvigil.pipeline.partitions import Window
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of, source_of
from ragvigil.store.ledger import Ledger
from ragvigil.store.schemas import scores_schema
from ragvigil.store.tables import Tables
from ragvigil.validation import check_expectations

Mode = Literal["manual", "scheduled", "backfill", "rescore"]


@frozen
class RunSpec:
    """Making one checks the settings, so that a mistake shows before any work is done."""

    settings: Settings
    mode: Mode = "manual"
    period: Window | None = None
    """The traces' times that a backfill or a rescore covers."""
    fail_on_breach: bool = False
    run_id: str = Factory(lambda: str(uuid.uuid4()))
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)

    started_at: datetime = field(init=False)
    source: str = field(init=False)
    output: str = field(init=False)

    @started_at.default
    def _now(self) -> datetime:
        return self.clock()

    @source.default
    def _source(self) -> str:
        return "" if self.mode == "rescore" else source_of(self.settings)

    @output.default
    def _output(self) -> str:
        if self.mode == "scheduled" and not self.settings.output:
            raise UsageError("A scheduled run may start in any folder. Set `output`.")
        return output_of(self.settings)

    def __attrs_post_init__(self) -> None:
        check_rules(self.settings)
        check_expectations(self.settings)
        scores_schema(self.settings.selected_metrics, self.settings.segments)
        if self.fail_on_breach:
            check_gate(self.settings)
        if f"{self.source}/".startswith(f"{self.output}/"):
            raise UsageError("The source lies inside `output`. Name another folder as `output`.")

    @property
    def notifies(self) -> bool:
        return self.mode in ("manual", "scheduled")

    @property
    def lookback(self) -> Window:
        return Window(self.started_at - timedelta(days=self.settings.lookback_days))

    def open_ledger(self) -> Ledger:
        schema = scores_schema(self.settings.selected_metrics, self.settings.segments)
        return Ledger(Tables(self.output), self.run_id, schema, self.settings.privacy.keep_text)
