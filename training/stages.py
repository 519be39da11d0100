"""The stages of training, in order."""

from collections.abc import Callable
from dataclasses import dataclass

from ragvigil.judges.local.models import BASE, MULTILINGUAL, NETWORKS, SMALL, Model
from training import recipes
from training.examples import Example, taught
from training.mining import hard_examples
from training.sampler import Sampler
from training.tune import Tuner


@dataclass(frozen=True)
class Stage:
    recipe: Callable[[Sampler], list[Example]]
    scale: float
    rates: dict[Model, tuple[float, float]]
    """For each network that learns: its rate at the start and the end, as shares of the highest."""
    is_mined: bool = False


STAGES = [
    Stage(recipes.general, 1.25, {SMALL: (1, 0.6)}),
    Stage(recipes.general, 0.85, {BASE: (1, 0.6)}),
    Stage(recipes.chat, 0.92, {BASE: (0.75, 0)}),
    Stage(recipes.chat, 1.25, {SMALL: (0.9, 0)}),
    Stage(recipes.other_languages, 1.05, {MULTILINGUAL: (1, 0)}),
    Stage(recipes.across_languages, 1, {MULTILINGUAL: (0.6, 0)}),
    Stage(recipes.contrasts, 1, {BASE: (0.8, 0.7), SMALL: (0.9, 0.8)}, is_mined=True),
    Stage(recipes.frames, 1.25, {BASE: (0.7, 0), SMALL: (0.8, 0)}, is_mined=True),
    Stage(recipes.review_languages, 1.2, {MULTILINGUAL: (0.8, 0)}),
    Stage(recipes.plain_languages, 1, {MULTILINGUAL: (0.5, 0)}),
]


def tune_networks() -> None:
    """The small network also learns from what the base one thought in its latest stage."""
    tuners = {model: Tuner(model) for model in NETWORKS}
    for seed, stage in enumerate(STAGES):
        draw = Sampler(next(iter(stage.rates)), seed, stage.scale)
        examples = stage.recipe(draw)
        if stage.is_mined:
            examples = hard_examples(examples, draw.rng)
        for model, rates in stage.rates.items():
            teacher = tuners[BASE].doubts if model == SMALL else {}
            tuners[model].learn(taught(examples, teacher), rates)
            tuners[model].save()
