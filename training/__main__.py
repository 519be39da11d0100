"""Rebuilds src/ragvigil/judges/local/fitted. It takes about two and a half hours on one core."""

import argparse

from ragvigil.judges.local.models import BASE, NETWORKS, SMALL
from training import cases
from training.examples import taught
from training.fitting import fit_heads
from training.recipes import STAGES, Sampler, chat
from training.tune import Tuner


def main() -> None:
    names = [model.name for model in NETWORKS]
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument(
        "--tune", nargs="*", choices=names, default=names, help="name none to fit only the heads"
    )
    arguments = parser.parse_args()
    if not cases.LABELLED.is_dir():
        parser.error(f"the labelled data is not in {cases.LABELLED}; see docs/local-judge.md")
    teacher = {}
    for model, stages in STAGES.items():
        if model.name in arguments.tune:
            tuner = Tuner(model)
            for seed, stage in enumerate(stages, start=1):
                examples = stage.examples(Sampler(model, seed, stage.scale))
                if model == SMALL and stage.examples == chat:
                    examples = taught(examples, teacher)
                tuner.learn(examples, stage.rates, stage.kept)
                if model == BASE and stage.examples == chat:
                    teacher = tuner.doubts
            tuner.save()
    fit_heads()


main()
