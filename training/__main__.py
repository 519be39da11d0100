"""Rebuilds src/ragvigil/judges/local/fitted. It takes about five hours on one core."""

import argparse
import subprocess
import sys

from training import cases
from training.fitting import fit_heads
from training.stages import tune_networks


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--heads", action="store_true", help="fit only the heads")
    arguments = parser.parse_args()
    if not cases.LABELLED.is_dir():
        parser.error(f"the labelled data is not in {cases.LABELLED}; see docs/local-judge.md")
    if arguments.heads:
        fit_heads()
    else:
        tune_networks()
        # A process loads each model once, and this one has loaded an earlier small network.
        subprocess.run([sys.executable, "-m", "training", "--heads"], check=True)


main()
