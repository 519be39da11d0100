"""Storing a sheet's labels in the `labels` table, from which the page gets the true rate."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ragvigil import dashboard
from ragvigil.analysis.true_rate import FEWEST_LABELS, TrueRate, stored_labels, true_rates
from ragvigil.calibration.labels import Labelled
from ragvigil.errors import RagvigilError, UsageError
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of
from ragvigil.store.ledger import Ledger
from ragvigil.store.lookups import is_in
from ragvigil.store.rows import Row
from ragvigil.store.tables import Tables


def estimate_and_store(
    rows: Sequence[Labelled], settings: Settings
) -> tuple[list[TrueRate], list[str]]:
    """The true rates, with earlier labels of the same samples counted in, and notes."""
    labels = [row.draw.to_row() | {"faithful": row.faithful} for row in rows if row.draw]
    if not labels:
        return [], ["For the true rate, label a random sample from `ragvigil worst --sheet`."]
    samples = {label["sample"] for label in labels}
    try:
        tables = Tables.existing(output_of(settings))
        _store(labels, tables, settings)
        labels = [label for label in stored_labels(tables) if label["sample"] in samples]
        notes = [f"The labels are stored in {tables.output}."]
    except RagvigilError as error:
        notes = [f"The labels could not be put on the dashboard. {error}"]
    if len(rates := true_rates(labels)) < len(samples):
        notes.append(
            f"The true rate needs more labels: at least {FEWEST_LABELS}, from the top of the sheet."
        )
    return rates, notes


def _store(labels: list[Row], tables: Tables, settings: Settings) -> None:
    where = is_in("trace_key", [label["trace_key"] for label in labels])
    found = tables.read("scores", ["trace_key", "trace_id"], where).to_pylist()
    ids = {row["trace_key"]: row["trace_id"] for row in found}
    if any(label["trace_key"] not in ids for label in labels):
        raise UsageError(f"They were not drawn from {tables.output}. Check --output.")
    latest = {(label["sample"], label["trace_key"]): label for label in labels}
    ledger, now = Ledger.outside_a_run(tables), datetime.now(UTC)

    def commit_new() -> None:
        known = {
            (row["sample"], row["trace_key"]): row["faithful"] for row in stored_labels(tables)
        }
        new = [
            label | {"trace_id": ids[label["trace_key"]]}
            for key, label in latest.items()
            if known.get(key) != label["faithful"]
        ]
        if new:
            ledger.commit(ledger.state, now, labels=new)

    ledger.until_committed(commit_new)
    dashboard.publish(tables, settings, now)
