"""Committing a batch to several Delta tables, once, with no lock.

No transaction spans two tables, so the `ledger` table decides what happened: batch n exists once
the ledger names its staged file under transaction n. The other tables follow, and whoever opens the
store next finishes what a crashed run began.
"""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Self, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import (
    CommitProperties,
    DeltaTable,
    PostCommitHookProperties,
    Transaction,
    write_deltalake,
)

from ragvigil.errors import RunError, guarded
from ragvigil.store import staging, upkeep
from ragvigil.store.files import check_conditional_writes, storage_errors
from ragvigil.store.forgotten import Forgotten
from ragvigil.store.migration import check_fits, migrate
from ragvigil.store.rows import without_text
from ragvigil.store.schemas import SCHEMAS
from ragvigil.store.staging import Staged, State
from ragvigil.store.tables import Tables, again_if_replaced

T = TypeVar("T")

_APP = "ragvigil"

NewRows = Sequence[dict[str, Any]]


class LostRace(Exception):
    """Another run committed first. The ledger now shows that run's state: plan again."""


class Ledger:
    def __init__(
        self, tables: Tables, run_id: str, scores_schema: pa.Schema, keeps_text: bool = True
    ) -> None:
        self.tables = tables
        self.number = 0
        self.state = State()
        self._run_id = run_id
        self._schemas = SCHEMAS | {"scores": scores_schema}
        self._keeps_text = keeps_text
        self._forgotten = 0, Forgotten()
        self._is_checked = False
        self._last_batches: dict[str, tuple[int, int]] = {}

    @classmethod
    def outside_a_run(cls, tables: Tables) -> Self:
        """For a command that adds no row to `scores`."""
        return cls(tables, str(uuid.uuid4()), tables.schema("scores"))

    @property
    def forgotten(self) -> Forgotten:
        """Whose text must not be stored, as of `state`."""
        if self._forgotten[0] != self.state.forgotten_in:
            self._forgotten = self.state.forgotten_in, Forgotten.in_(self.tables, self.state.salt)
        return self._forgotten[1]

    def catch_up(self) -> None:
        """Take the last committed batch's state, and give its rows to tables that lack them."""
        with storage_errors(self.tables.output):
            while (number := self._latest()) != self.number:
                try:
                    staged = staging.read(self.tables.output, self._name_of(number))
                except FileNotFoundError:
                    if self._latest() != number:
                        continue  # A later commit has deleted the file.
                    raise RunError(
                        f"{self.tables.output}/{staging.FOLDER} has lost the state of batch "
                        f"{number}. Restore that folder, or name a new `output`."
                    ) from None
                self._apply(number, staged)
                return

    def commit(
        self,
        state: State,
        now: datetime,
        *,
        objects: NewRows = (),
        once_committed: Callable[[], None] = lambda: None,
        **new_rows: NewRows,
    ) -> None:
        """Add rows to the tables that they are named for, mark objects read, and store `state`.

        `once_committed` is called as soon as the batch counts, since what follows may yet fail.
        """
        with storage_errors(self.tables.output):
            if not self._is_checked:
                check_conditional_writes(self.tables.output)
                self._is_checked = True
            migrate(self.tables, self._schemas)
            if new_rows.get("scores"):
                check_fits(self._schemas["scores"], self.tables.schema("scores"))
            while True:
                number = self.number + 1
                stamp = {"run_id": self._run_id, "batch": number, "written_at": now}
                rows = {
                    name: self._table(name, new, stamp) for name, new in new_rows.items() if new
                }
                staged = Staged(rows, state)
                name = staging.write(self.tables.output, number, staged)
                entry = self._table("ledger", [{"staging": name}, *objects], stamp)
                # A commit whose reply was lost looks like a lost race, so check the ledger too.
                if self._append("ledger", number, entry) or self._name_of(number) == name:
                    break
                self.catch_up()
                # Rescoring adds no trace and changes no state, so it conflicts only with a rescore.
                if "rescores" in rows or not self._only_rescored_since(number):
                    raise LostRace
            once_committed()
            self._apply(number, staged)
            staging.sweep(self.tables.output, name)
            if number % upkeep.BATCHES_BETWEEN_TIDYING == 0:
                upkeep.tidy(self.tables)

    @guarded
    def until_committed(self, attempt: Callable[[], T]) -> T:
        """Call `attempt`, which commits, on the latest state, and again if it loses a race."""
        # A race is lost only to a run that made progress, so this ends.
        while True:
            self.catch_up()
            with suppress(LostRace):
                return again_if_replaced(attempt)

    def _only_rescored_since(self, first: int) -> bool:
        between = (pc.field("batch") >= first) & (pc.field("batch") <= self.number)
        return len(self.tables.read("rescores", ["batch"], between)) == self.number - first + 1

    def _apply(self, number: int, staged: Staged) -> None:
        for name, rows in staged.rows.items():
            self._append(name, number, rows)
        self.number, self.state = number, staged.state

    def _append(self, name: str, number: int, rows: pa.Table) -> bool:
        """Append batch `number` to a table. False if the table has a batch of that number."""

        def append(table: DeltaTable) -> bool:
            if self._last_batch_in(name, table) >= number:
                return False
            # Written through the handle that was checked, so that any commit since is a conflict.
            write_deltalake(
                table,
                rows,
                mode="append",
                schema_mode="merge",
                commit_properties=CommitProperties(app_transactions=[Transaction(_APP, number)]),
                post_commithook_properties=PostCommitHookProperties(cleanup_expired_logs=False),
            )
            return True

        return self.tables.change(name, append)

    def _latest(self) -> int:
        if not self.tables.exist():
            return 0
        return self._last_batch_in("ledger", self.tables.open("ledger"))

    def _last_batch_in(self, name: str, table: DeltaTable) -> int:
        """Remembered for each version, since deltalake replays the log to find it."""
        version, number = self._last_batches.get(name, (None, 0))
        if version != table.version():
            number = table.transaction_version(_APP) or 0
            self._last_batches[name] = table.version(), number
        return number

    def _name_of(self, number: int) -> str:
        entry = (pc.field("batch") == number) & pc.field("staging").is_valid()
        return str(self.tables.read("ledger", ["staging"], entry)["staging"][0])

    def _table(self, name: str, rows: NewRows, stamp: dict[str, Any]) -> pa.Table:
        if not self._keeps_text:
            rows = [without_text(name, row) for row in rows]
        return pa.Table.from_pylist([row | stamp for row in rows], self._schemas[name])
