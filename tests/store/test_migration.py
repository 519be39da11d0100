"""Outputs that earlier releases wrote. tests/stores/README.md says what each holds."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZipFile

import pyarrow as pa
import pytest
from deltalake import CommitProperties, Transaction, write_deltalake

import ragvigil
from ragvigil.alerts.notify.channels import channels_of
from ragvigil.analysis.scores import FEEDBACK, Scores, segment_column
from ragvigil.errors import UsageError
from ragvigil.settings import Settings, load_settings
from ragvigil.store import schemas, staging
from ragvigil.store.ledger import Ledger
from ragvigil.store.migration import migrate
from ragvigil.store.schemas import CURRENT_MARKER, MARKER, SCHEMAS
from ragvigil.store.tables import Tables
from tests.support import ROOT
from tests.support.commands import cli, delta_table, rows, run

STORES = ROOT / "tests/stores"
TABLES = ("scores", "judgements", "quarantine", "runs", "alerts")
every_format = pytest.mark.parametrize("name", sorted(p.name for p in STORES.glob("*.tar.gz")))


def unpacked(folder=".", name="format-1.tar.gz"):
    shutil.unpack_archive(STORES / name, folder, filter="data")
    return str(Path(folder, "out").absolute())


def files_of(output):
    paths = (path for path in Path(output).rglob("*") if path.is_file())
    return {path.relative_to(output): path.read_bytes() for path in paths}


def opened(output):
    ledger = Ledger(Tables(output), "run", SCHEMAS["scores"])
    ledger.catch_up()
    return ledger


def readdressed(output):
    """Give the stored webhook's messages to the configured one, and return their ids."""
    [ours] = [c.key for c in channels_of(load_settings().alerts) if c.key.startswith("webhook")]
    [staged] = Path(output, staging.FOLDER).iterdir()
    with ZipFile(staged) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["state.json"] = re.sub(rb"webhook:\w+", ours.encode(), parts["state.json"])
    with ZipFile(staged, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return [unsent["id"] for unsent in opened(output).state.alerts["outbox"]]


def assert_is_current(output):
    assert json.loads(Path(output, MARKER).read_text()) == CURRENT_MARKER
    for name, schema in SCHEMAS.items():
        stored = pa.schema(delta_table(output, name).schema().to_arrow())
        assert set(schema.names) <= set(stored.names)


def assert_keeps(output, before):
    for name, old_rows in before.items():
        new_rows = rows(output, name)
        assert all(any(old.items() <= new.items() for new in new_rows) for old in old_rows)


@every_format
def test_a_run_carries_on_with_pending_traces_firing_alerts_and_unsent_messages(
    name, configure, hook
):
    output = unpacked(name=name)
    before = {table: rows(output, table) for table in TABLES}
    assert all(before.values())
    configure(f'metrics = ["faithfulness"]\nsegments = ["model"]\nalerts.webhook = "{hook.url}"')

    unsent = readdressed(output)

    summary = run()

    assert (summary["carried_in"], summary["scored"], summary["duplicates"]) == (2, 1, 20)
    assert_is_current(output)
    assert_keeps(output, before)
    assert unsent
    assert set(unsent) <= {message["id"] for message in hook.messages}
    changes = sorted(rows(output, "alerts"), key=lambda row: (row["batch"], row["time"]))
    states = {row["alert_id"]: row["state"] for row in changes}
    # The segment's alert may close, as its model has had no traces for months.
    of_all_traffic = [row for row in before["alerts"] if row["metric"] and not row["segment"]]
    assert {states[row["alert_id"]] for row in of_all_traffic} == {"firing"}


@every_format
def test_reading_changes_nothing(name, configure):
    output = unpacked(name=name)
    before = files_of(output)

    assert json.loads(cli("worst", "--jsonl", "-n", 1).stdout)["evidence"]["faithfulness"]["claims"]
    assert cli("backtest").exit_code == 0
    assert len(ragvigil.load_scores(output)) == 20
    [piece] = Scores(Tables(output), Settings()).scan([segment_column("model"), FEEDBACK])
    assert piece[segment_column("model")].to_pylist() == ["small"] * 20
    assert set(piece[FEEDBACK].to_pylist()) == {None if name == "format-1.tar.gz" else 0}
    assert files_of(output) == before


def test_rows_of_format_1_are_rescored_and_the_first_run_names_what_changed(configure):
    output = unpacked()
    configure('metrics = ["faithfulness"]\njudge.claim_threshold = 0.6')

    assert run(command="rescore")["scored"] == 20
    [piece] = Scores(Tables(output), load_settings()).scan(["faithfulness_judge"])
    assert all(judge.startswith("local") for judge in piece[0].to_pylist())
    notes = [" ".join(run()["notes"]) for _ in range(2)]
    assert ["claim_threshold" in each for each in notes] == [True, False]


def test_a_criterion_may_have_any_name_but_that_of_a_column():
    def with_criteria(*names):
        return load_settings(criteria=dict.fromkeys(names, "It is kind."), judge={"model": "llm"})

    allowed = ["feedback", "is_anonymous", "earlier"]
    assert with_criteria(*allowed).selected_metrics[-3:] == allowed
    for name in SCHEMAS["scores"].names:
        with pytest.raises(UsageError, match="kept for another column"):
            with_criteria(name)


def test_a_migration_that_crashed_at_any_point_is_finished():
    """Each step creates one file at once, so a crash leaves the first few of those files."""
    migrated = unpacked("whole")
    before, state = {name: rows(migrated, name) for name in TABLES}, opened(migrated).state
    original = files_of(migrated)
    migrate(Tables(migrated), SCHEMAS)
    steps = [item for item in files_of(migrated).items() if original.get(item[0]) != item[1]]
    steps.sort(key=lambda item: Path(migrated, item[0]).stat().st_mtime_ns)
    assert steps[-1][0].name == MARKER

    for done in range(len(steps) + 1):
        output = unpacked(f"crashed-{done}")
        for path, content in steps[:done]:
            Path(output, path).parent.mkdir(parents=True, exist_ok=True)
            Path(output, path).write_bytes(content)
        assert len(cli("worst", "--output", output, "--jsonl").stdout.splitlines()) == 10

        ledger = opened(output)
        ledger.commit(ledger.state, datetime.now(UTC))

        assert_is_current(output)
        assert_keeps(output, before)
        assert opened(output).state == state


def test_a_batch_that_format_1_committed_and_did_not_apply_is_applied():
    output = unpacked()
    ledger = opened(output)
    number = ledger.number + 1
    old_columns = delta_table(output, "scores").to_pyarrow_dataset().head(1)
    name = staging.write(output, number, staging.Staged({"scores": old_columns}, ledger.state))
    committed = CommitProperties(app_transactions=[Transaction("ragvigil", number)])
    entry = pa.Table.from_pylist([{"staging": name, "batch": number}], SCHEMAS["ledger"])
    write_deltalake(f"{output}/ledger", entry, mode="append", commit_properties=committed)
    migrate(Tables(output), SCHEMAS)

    assert (opened(output).number, len(rows(output, "scores"))) == (number, 21)


@pytest.mark.parametrize("is_new", [False, True])
def test_overlapping_runs_may_migrate_at_once(is_new):
    output = str(Path("out").absolute()) if is_new else unpacked()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: migrate(Tables(output), SCHEMAS), range(4)))
    assert_is_current(output)


def test_a_table_and_a_column_need_only_their_schemas(monkeypatch):
    ledger = opened(output := unpacked())
    ledger.commit(ledger.state, datetime.now(UTC))
    monkeypatch.setitem(SCHEMAS, "notes", SCHEMAS["quarantine"])
    monkeypatch.setitem(SCHEMAS, "runs", SCHEMAS["runs"].append(pa.field("mood", schemas.INT)))
    monkeypatch.setitem(CURRENT_MARKER, "tables", {n: s.names for n, s in SCHEMAS.items()})
    tables = Tables(output)
    assert (len(tables.read("notes")), tables.read("runs")["mood"].to_pylist()) == (0, [None] * 2)

    ledger = opened(output)
    ledger.commit(ledger.state, datetime.now(UTC), notes=[{"reason": "New."}])

    assert_is_current(output)
    assert tables.read("notes")["reason"].to_pylist() == ["New."]
