"""Rebuilds src/ragvigil/judges/local/fitted. It takes about 40 minutes on one core."""

import argparse

from ragvigil.judges.local.models import TUNING
from training import cases
from training.relevance_heads import fit_relevance_heads
from training.support_head import fit_support_head
from training.tune import tune


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--heads-only", action="store_true", help="keep the tuned network")
    arguments = parser.parse_args()
    if not cases.LABELLED.is_dir():
        parser.error(f"the labelled data is not in {cases.LABELLED}; see docs/local-judge.md")
    if not arguments.heads_only:
        tune(TUNING)
    fit_support_head()
    fit_relevance_heads()


main()
