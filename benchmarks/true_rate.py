"""The true rate from 100 labels, with people's published labels standing in for the user's.

`python -m benchmarks.true_rate train` uses the split on which the strata were chosen.
"""

import sys

import numpy as np

from benchmarks.incident_answers import rows_by_kind
from benchmarks.judged import judged
from benchmarks.local_judge_data import rows_of
from benchmarks.report import print_table, verdict
from ragvigil.analysis.true_rate import stratified_share
from ragvigil.calibration.sampling import draw, strata_of

LABELS = 100
SHEETS = 5000
LEAST_COVERAGE = 0.93


def main(split="test"):
    sets = {"RAGTruth QA": rows_by_kind(split)["all"]}
    if split == "test":
        sets["MTRAG"] = [row for row in rows_of("mtrag_human") if row["faithful"] is not None]
    header = [
        "Answers",
        "Unfaithful",
        "Flagged",
        "Bias, points",
        "Covers the truth",
        "At least 93%",
    ]
    header += ["Width, points", "Plain random: covers", "Plain random: width"]
    table = [measured(name, rows) for name, rows in sets.items()]
    print_table(f"The true rate: {SHEETS:,} sheets of {LABELS} labels", header, table)


def measured(name, rows):
    scores = [found.score for [found] in judged(rows, metrics=["faithfulness"])]
    faithfulness = np.array(scores, float)
    is_scored = ~np.isnan(faithfulness)
    unfaithful = np.array([not row["faithful"] for row in rows])[is_scored]
    strata = strata_of(faithfulness[is_scored])
    bias, coverage, width = over_sheets(strata, unfaithful)
    _, plain_coverage, plain_width = over_sheets(np.zeros_like(strata), unfaithful)
    return [
        f"{name}, {len(strata)}",
        f"{unfaithful.mean():.1%}",
        f"{(strata > 0).mean():.1%}",
        f"{100 * bias:+.1f}",
        f"{coverage:.1%}",
        verdict(coverage >= LEAST_COVERAGE),
        f"{100 * width:.1f}",
        f"{plain_coverage:.1%}",
        f"{100 * plain_width:.1f}",
    ]


def over_sheets(strata, unfaithful):
    random, sizes, found = np.random.default_rng(0), np.bincount(strata), []
    for _ in range(SHEETS):
        order = random.permutation(len(strata))
        sheet = order[draw(strata[order], LABELS)]
        labelled = np.bincount(strata[sheet])
        found.append(
            stratified_share(sizes, labelled, np.bincount(strata[sheet], unfaithful[sheet]))
        )
    share, low, high = np.transpose(found)
    truth = unfaithful.mean()
    return share.mean() - truth, np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


if __name__ == "__main__":
    main(*sys.argv[1:])
