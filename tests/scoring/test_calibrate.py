"""`ragvigil calibrate`, and the sheet that it reads back."""

import csv
import io
import json
import re

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from ragvigil.calibration.agreement import agreement, held_out_flags
from ragvigil.calibration.labels import read_labels
from ragvigil.calibration.sheet import labelling_sheet, restored
from ragvigil.cli import main
from ragvigil.settings.sources import SourceSettings
from tests.scoring import HALF_TRUE
from tests.support import make_trace

TRUE = make_trace().response
FALSE = "Visitors get free soup."


def row(number, response, **fields):
    return {
        "trace_id": f"t{number}",
        "user_input": f"When does depot {number} open?",
        "retrieved_contexts": make_trace().retrieved_contexts,
        "response": response,
    } | fields


def labelled(*kinds):
    """Rows from (how many, answer, label)."""
    pairs = [(response, label) for count, response, label in kinds for _ in range(count)]
    return [row(n, response, faithful=label) for n, (response, label) in enumerate(pairs)]


@pytest.fixture
def calibrate(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ragvigil.toml").write_text(
        f'[judge]\nmodel = "judge"\nbase_url = "{server.base_url}"\nembedding_model = "embedder"'
    )

    def run(rows, *options):
        (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return CliRunner().invoke(main, ["calibrate", "labels.jsonl", *options])

    return run


def test_the_measures_are_those_of_the_confusion_table(calibrate):
    rows = labelled((8, FALSE, False), (2, TRUE, False), (4, HALF_TRUE, True), (15, TRUE, True))
    rows += [row(90, "I don't know.", faithful=True), row(91, TRUE, faithful=None)]
    study = json.loads(calibrate(rows, "--json").stdout)

    (judge,) = study["judges"]
    assert (judge["rows"], judge["unfaithful"], judge["flagged"]) == (30, 10, 12)
    assert study["left_out"] == {"It has no label.": 1}
    expected = {"f1": 16 / 22, "balanced_accuracy": 0.8, "kappa": 4 / 7}
    for name, value in expected.items():
        estimate = judge["agreement"][name]
        assert estimate["value"] == pytest.approx(value, abs=1e-4)
        assert estimate["low"] < value < estimate["high"]

    assert [each["faithful"] for each in judge["disagreements"]] == [False] * 2 + [True] * 4
    assert judge["disagreements"][-1]["unsupported_claims"][0]["text"] == FALSE
    assert judge["threshold"]["setting"] == "score_threshold"
    assert 0 < judge["threshold"]["value"] <= 0.5
    assert judge["threshold"]["held_out"]["balanced_accuracy"]["value"] == 0.9


def test_both_kinds_of_prompt_can_be_compared(server, calibrate):
    def compact_flags_nothing(request):
        if request.kind == "compact":
            return json.dumps(request.right_reply).replace("unsupported", "supported")
        return None

    server.intercept = compact_flags_nothing
    result = calibrate(labelled((12, HALF_TRUE, False), (12, TRUE, True)), "--compare-prompts")
    assert re.search(r"compact minus ragas +-1\.000 .* -0\.500 ", result.stdout)
    assert "is labelled unfaithful; the judge gave 1.00" in result.stdout


def test_failures_are_counted_apart_and_one_class_gives_no_threshold(server, calibrate):
    server.intercept = lambda request: "No." if FALSE in request.prompt else None
    result = calibrate(labelled((3, TRUE, True), (2, FALSE, False)))
    assert "judged 3 rows" in result.stdout
    assert "Not judged: 2. The judge's reply held no valid JSON" in result.stdout
    assert "undefined" in result.stdout
    assert "To get a threshold" in result.stdout


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([row(1, TRUE)], [], "no `faithful` column"),
        ([row(1, TRUE, faithful="")], [], "It has no label"),
        ([row(1, TRUE, faithful="mostly")], [], "Record 1 of labels.jsonl"),
        ([row(1, TRUE, faithful=True, retrieved_contexts=None)], [], "no contexts"),
        ([row(1, TRUE, faithful=True, split="train")], ["--split", "test"], "Check --split"),
    ],
)
def test_unusable_labels_are_explained(calibrate, rows, options, message):
    result = calibrate(rows, *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_outage_and_a_large_job_with_no_cap_stop_it(server, calibrate, monkeypatch):
    server.fail(503)
    assert calibrate(labelled((1, TRUE, True))).exit_code == 3
    server.requests.clear()
    monkeypatch.setattr("ragvigil.metrics.scorer.MOST_REQUESTS_WITHOUT_CAP", 3)
    assert "judge.daily_tokens" in calibrate(labelled((5, TRUE, True))).stderr
    assert not server.requests


def test_cross_validation_finds_no_skill_in_noise():
    random = np.random.default_rng(1)
    groups = list(map(str, range(60)))
    accuracies = []
    for _ in range(40):
        unfaithful, values = random.random(60) < 0.5, random.random(60)
        flags = held_out_flags(unfaithful, values, np.arange(1, 100) / 100, groups)
        accuracies.append((flags[unfaithful].mean() + 1 - flags[~unfaithful].mean()) / 2)
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.03)


def test_copies_within_a_group_do_not_narrow_the_interval():
    unfaithful, flagged = np.arange(40) % 2 == 0, np.arange(40) % 3 == 0
    groups = list(map(str, range(40)))
    copied = agreement(np.tile(unfaithful, 5), np.tile(flagged, 5), groups * 5)
    assert copied == agreement(unfaithful, flagged, groups)


AWKWARD = [
    "=SUM(A1)",
    "'=1",
    "+1",
    "-1",
    "@x",
    "\t=1",
    "007",
    "1/2",
    "TRUE",
    "May 5",
    "'Tis",
    "N/A",
]
TEXTS = st.sampled_from(AWKWARD) | st.text("'=\"a,;\n 1", min_size=1).filter(str.strip)


@given(TEXTS, st.lists(TEXTS))
def test_no_cell_is_a_formula_and_each_is_restored(text, contexts):
    sheet = labelling_sheet([row(1, text, trace_id=text, retrieved_contexts=contexts)])
    (record,) = csv.DictReader(io.StringIO(sheet, newline=""))
    assert not any(re.match(r"[\s=+\-@\d]", cell) for cell in record.values())
    back = restored(record)
    assert (back["trace_id"], back["response"]) == (text, text)
    assert json.loads(back["retrieved_contexts"]) == contexts


def as_csv(table, path, **dialect):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, **dialect).writerows(table)


def as_xlsx(table, path):
    book = openpyxl.Workbook()
    for cells in table:
        book.active.append([{"yes": True, "no": False}.get(cell, cell) for cell in cells])
    book.save(path)


def by_hand(table, path):
    header, *rows = table
    words = {"yes": " Y", "no": "FALSCH"}
    rows = [[words.get(cell, cell) for cell in [*cells, "a note"]] for cells in rows]
    header = [*(name.capitalize() for name in header), "Notes"]
    as_csv([["Labels, March"], [], header, *rows, [""] * len(header)], path, delimiter=";")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("labels.csv", as_csv),
        ("labels.txt", lambda table, path: as_csv(table, path, delimiter="\t")),
        ("labels.xlsx", as_xlsx),
        ("labels.csv", by_hand),
    ],
    ids=["csv", "tabs", "xlsx", "by hand"],
)
def test_a_sheet_is_read_back_as_people_save_it(tmp_path, name, save):
    history = json.dumps(
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]
    )
    rows = [row(n, text, history=history) for n, text in enumerate(AWKWARD)]
    rows.append(row(50, 'Say "é",\nthen stop.', retrieved_contexts=["= 12 " * 20_000 + "x", "ü"]))
    rows.append(row(51, TRUE, retrieved_contexts=[]))
    header, *cells = csv.reader(io.StringIO(labelling_sheet(rows), newline=""))
    assert max(len(cell) for line in cells for cell in line) < 32_767
    for number, line in enumerate(cells):
        line[header.index("faithful")] = "yes" if number % 2 else "no"
    save([header, *cells], tmp_path / name)

    labels = read_labels(str(tmp_path / name), SourceSettings())
    assert [each.faithful for each in labels.rows] == [bool(n % 2) for n in range(len(rows))]
    for field in ("trace_id", "user_input", "response", "retrieved_contexts"):
        assert [getattr(each.trace, field) for each in labels.rows] == [r[field] for r in rows]
    assert len(labels.rows[0].trace.history) == 2
