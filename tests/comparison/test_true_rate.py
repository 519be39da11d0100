"""From a sheet, through people's labels, to the share of unfaithful answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ragvigil.analysis.true_rate import stratified_share
from ragvigil.calibration.sampling import draw, strata_of
from tests.comparison.answers import answers
from tests.dashboard.stores import Store, content
from tests.support.commands import cli, rows
from tests.support.stand_in import StandIn


@pytest.fixture
def store():
    """The judge flags a tenth of the answers."""
    with StandIn() as server:
        Path("ragvigil.toml").write_text(
            'output = "out"\nmetrics = ["faithfulness"]\n'
            f'[judge]\nmodel = "judge"\nbase_url = "{server.base_url}"'
        )
        yield Store("out").add(answers("f" * 20 + "g" * 180 + "rr", model="small"))


def sheet(*options):
    """People agree with the judge, and so the truth is 10%."""
    Path("labels.csv").unlink(missing_ok=True)
    assert cli("worst", "--limit", 24, "--sheet", "labels.csv", *options).exit_code == 0
    table = pd.read_csv("labels.csv")
    return table.assign(faithful=np.where(table.response.str.contains("soup"), "no", "yes"))


def calibrate(table, *options):
    table.to_csv("labels.csv", index=False)
    return json.loads(cli("calibrate", "labels.csv", "--json", *options).stdout)


def test_labels_give_a_rate_that_undoes_the_sheet_s_bias_and_reaches_the_page(store):
    table = sheet()
    assert (table.faithful == "no").mean() == 0.25
    (rate,) = calibrate(table)["true_rates"]
    assert (rate["share"], rate["labels"], rate["answers"]) == (0.1, 24, 200)
    assert (rate["judge"], rate["since"][:10]) == ("local-1", "2026-03-02")
    assert rate["interval"][0] < 0.1 < rate["interval"][1]
    assert content(store)["true_rate"]["share"] == 0.1
    assert "24 labels on 200 answers of 2026-03-02" in cli("calibrate", "labels.csv").stdout
    assert len(rows("out", "labels")) == 24
    assert "depot" not in str(rows("out", "labels"))


def test_parts_of_a_sheet_add_up_and_a_corrected_label_counts(store):
    table = sheet()
    first = calibrate(table[:12])
    assert first["true_rates"] == []
    assert "needs more labels" in first["notes"][-1]
    assert calibrate(table[12:])["true_rates"][0]["share"] == 0.1
    corrected = table[table.faithful == "no"].assign(faithful="yes")
    assert calibrate(corrected)["true_rates"][0]["share"] == 0


def test_a_segment_s_rate_is_not_the_headline_s(store):
    (rate,) = calibrate(sheet("--segment", "model=small"))["true_rates"]
    assert rate["segments"] == {"model": "small"}
    assert content(store)["true_rate"] is None


def test_labels_go_only_to_the_output_that_they_were_drawn_from(store):
    table = sheet()
    Store("other").add(answers("gg"))
    found = calibrate(table, "--output", "other")
    assert found["true_rates"][0]["share"] == 0.1
    assert "Check --output" in found["notes"][0]
    assert rows("other", "labels") == []


def test_chosen_rows_give_no_rate_and_a_changed_draw_is_refused(store):
    table = sheet()[:3]
    assert calibrate(table.drop(columns="ragvigil_draw"))["true_rates"] == []
    table.assign(ragvigil_draw=table.ragvigil_draw.str[:-8]).to_csv("labels.csv", index=False)
    assert "Record 1 of labels.csv has a changed" in cli("calibrate", "labels.csv").stderr


@pytest.mark.parametrize(
    ("flagged", "if_flagged", "if_not"),
    [(0.2, 0.7, 0.05), (0.02, 0.9, 0.02), (0.5, 0.1, 0.6), (0, 0, 0.3)],
    ids=["a good judge", "rare faults", "a judge that has it backwards", "nothing flagged"],
)
def test_the_estimate_is_unbiased_and_covered_whatever_the_judge(flagged, if_flagged, if_not):
    random = np.random.default_rng(0)
    scores = np.where(random.random(2000) < flagged, random.random(2000), 1)
    unfaithful = random.random(2000) < np.where(scores < 1, if_flagged, if_not)
    strata, found = strata_of(scores), []
    for _ in range(600):
        order = random.permutation(2000)
        chosen = order[draw(strata[order], 100)]
        counts = np.bincount(strata[chosen]), np.bincount(strata[chosen], unfaithful[chosen])
        found.append(stratified_share(np.bincount(strata), *counts))
    (share, low, high), truth = np.transpose(found), unfaithful.mean()
    assert share.mean() == pytest.approx(truth, abs=0.006)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93


def test_one_stratum_gives_wilson_s_interval_and_a_census_none():
    wilson = stats.binomtest(20, 100).proportion_ci(method="wilson")
    assert stratified_share([10**9], [100], [20]) == pytest.approx((0.2, *wilson), abs=1e-3)
    assert stratified_share([30, 10], [30, 10], [2, 8]) == pytest.approx((0.25, 0.25, 0.25))
