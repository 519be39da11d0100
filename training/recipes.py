"""What each network learns from, stage by stage."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from ragvigil.judges.local.language import MEASURED, foreign_language
from ragvigil.judges.local.models import BASE, MULTILINGUAL, SMALL, Model
from ragvigil.judges.local.networks import Networks
from ragvigil.judges.local.passages import Embed
from ragvigil.judges.local.words import word_count
from training.cases import (
    Case,
    bare_answer_cases,
    claim_cases,
    passage_cases,
    ragtruth_cases,
    sentence_answer_cases,
)
from training.dialogues import dialogue_cases
from training.edited import (
    claims_beside_remarks,
    copied_sentences,
    repeated_answers,
    spoiled_answers,
    swapped_answers,
    with_wrong_contexts,
)
from training.examples import (
    Example,
    answer_examples,
    context_examples,
    statement_examples,
    with_earlier_questions,
)
from training.generated import generated_cases

T = TypeVar("T")

_ROOM = {SMALL: 30, BASE: 48, MULTILINGUAL: 42}
_MANY_PARTS = 6
"""Answers of this many parts are few, but are the most like production's."""
_BRIEF_WORDS = 8
_CLAIM_SETS = {
    "more/fool_me_twice": 700,
    "more/infotabs": 700,
    "more/boolq_yes_no": 500,
    "more/factcheck_gpt": 400,
    "more/factcg_cg2c": 300,
    "more/refchecker_dolly": 500,
}


class Sampler:
    """Draws examples from the cases that are not held out. `scale` multiplies each count."""

    def __init__(self, model: Model, seed: int, scale: float = 1.0) -> None:
        self.rng = random.Random(f"{model.name} {seed}")
        self._room, self._scale = _ROOM[model], scale
        self.embed = Networks(is_english=model != MULTILINGUAL).embed

    def some(self, items: Iterable[T], count: int) -> list[T]:
        listed = list(items)
        return self.rng.sample(listed, min(round(count * self._scale), len(listed)))

    def statements(
        self, cases: Iterable[Case], count: int, embed: Embed | None = None
    ) -> list[Example]:
        """Unsupported statements are likeliest to be drawn, and plain or repeated ones least."""
        examples = statement_examples(cases, self._room, self.rng, embed)
        # A bare "Yes" is a new example for each question; a longer statement is not.
        distinct = {
            (each.pair if len(each.words) < 8 else each.pair.second, each.unsupported): each
            for each in examples
        }

        def key(example: Example) -> float:
            is_easy = example.is_plain or example.role > 0
            weight = 3.0 if example.unsupported else 0.6 if is_easy else 1.6
            return self.rng.expovariate(weight)

        return sorted(distinct.values(), key=key)[: round(count * self._scale)]


def _learnable(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if not case.held_out]


def _dialogues(source: str, rng: random.Random, *, english: bool = True) -> list[Case]:
    cases = [case for case in _learnable(dialogue_cases()) if case.source == source]
    return with_earlier_questions([c for c in cases if (c.language == "en") == english], rng)


def general(draw: Sampler) -> list[Example]:
    """People's labels, errors put in by program, and the short dialogues."""
    rng, real = draw.rng, _learnable(ragtruth_cases())
    short = _dialogues("short-dialogues", rng)
    made = [
        *spoiled_answers(real, 700, rng),
        *copied_sentences(real, 400, rng),
        *generated_cases(400, rng),
    ]
    passages = _learnable([*passage_cases("more/squad2_dev"), *passage_cases("more/selqa")])
    found = [
        *draw.statements(real, 4500),
        *draw.statements(made, 800),
        *draw.statements(short, 3800),
        *draw.some(answer_examples(short), 800),
        *context_examples(draw.some(passages, 2200)),
    ]
    for name, count in _CLAIM_SETS.items():
        cases = _learnable(claim_cases(name))
        for faithful in (True, False):
            half = draw.some((case for case in cases if case.faithful == faithful), count // 2)
            found += draw.statements(half, count // 2)
    return found


def chat(draw: Sampler) -> list[Example]:
    """The long dialogues, and enough of the rest that it is not forgotten."""
    rng, real = draw.rng, _learnable(ragtruth_cases())
    long, short = _dialogues("dialogues", rng), _dialogues("short-dialogues", rng)
    passages = _learnable([*passage_cases("more/squad2_dev"), *passage_cases("more/selqa")])
    paraphrases = _learnable([*claim_cases("more/fool_me_twice"), *claim_cases("more/factcg_cg2c")])
    return [
        *draw.statements((case for case in long if len(case.parts) < _MANY_PARTS), 5200),
        *draw.statements((case for case in long if len(case.parts) >= _MANY_PARTS), 2800),
        *draw.statements(short, 800),
        *draw.statements(real, 3000),
        *draw.statements(with_wrong_contexts(long, 300, rng), 200),
        *draw.statements(copied_sentences(real, 300, rng), 200),
        *draw.statements(draw.some(paraphrases, 400), 400),
        *answer_examples(_by_relevancy(long + short, draw, 1800)),
        *draw.some(answer_examples(swapped_answers(real, 600, rng)), 250),
        *draw.some(context_examples(long), 1100),
        *context_examples(draw.some(passages, 500)),
    ]


def terse(draw: Sampler) -> list[Example]:
    """Short answers and relevancy, which are cheap to learn from and are the most often wrong."""
    rng = draw.rng
    cases = _dialogues("dialogues", rng) + _dialogues("short-dialogues", rng)
    focused = _dialogues("terse-dialogues", rng)
    brief = [case for case in cases if word_count(case.answer) <= _BRIEF_WORDS]
    bare = _learnable(bare_answer_cases("more/squad2_dev", rng))
    follow_ups = [case for case in cases if case.earlier_answer and case.relevancy == "+"]
    return [
        *draw.statements(draw.some(bare, 350), 350),
        *draw.statements(with_wrong_contexts(cases, 250, rng), 180),
        *draw.statements(claims_beside_remarks(cases, 200, rng), 200),
        *answer_examples(draw.some(bare, 200)),
        *answer_examples(draw.some(repeated_answers(cases), 130)),
        *answer_examples(draw.some(follow_ups, 130)),
        *draw.statements((case for case in focused if case.relevancy == "+"), 450),
        *draw.statements(brief, 300),
        *draw.statements(rng.sample(cases, 600), 350),
        *draw.statements(rng.sample(_learnable(ragtruth_cases()), 500), 300),
        *answer_examples(focused),
        *answer_examples(_by_relevancy(cases, draw, 1100)),
        *draw.some(context_examples(rng.sample(cases, 400)), 150),
    ]


def near_misses(draw: Sampler) -> list[Example]:
    """Answers on the question's subject that do not give what was asked for."""
    rng = draw.rng
    cases = _dialogues("dialogues", rng) + _dialogues("short-dialogues", rng)
    terse = _dialogues("terse-dialogues", rng)
    sentences = _learnable(sentence_answer_cases("more/squad2_dev", rng))
    return [
        *answer_examples(draw.some(sentences, 550)),
        *answer_examples(_by_relevancy(terse, draw, 220)),
        *answer_examples(_by_relevancy(cases, draw, 400)),
        *draw.statements(rng.sample(cases, 400), 150),
        *draw.statements(rng.sample(_learnable(ragtruth_cases()), 200), 80),
    ]


def other_languages(draw: Sampler) -> list[Example]:
    """The dialogues in other languages. What real models get wrong is learnt in English."""
    rng, embed = draw.rng, draw.embed
    real, foreign = _learnable(ragtruth_cases()), _dialogues("dialogues", rng, english=False)
    passages = [case for case in passage_cases("more/xquad") if case.language in MEASURED]
    return [
        *draw.statements(foreign, 5500, embed),
        *draw.statements(with_wrong_contexts(foreign, 100, rng), 120, embed),
        *draw.statements(real, 1600),
        *draw.statements(_dialogues("dialogues", rng), 700),
        *answer_examples(_by_relevancy(foreign, draw, 1500)),
        *draw.some(context_examples(foreign), 600),
        *context_examples(draw.some(_learnable(passages), 500)),
    ]


def across_languages(draw: Sampler) -> list[Example]:
    """Again, mostly answers over English passages, where no shared word helps."""
    rng, embed = draw.rng, draw.embed
    foreign = _dialogues("dialogues", rng, english=False)
    across = [case for case in foreign if not foreign_language(" ".join(case.contexts))]
    bare = _learnable(bare_answer_cases("more/xquad", rng))
    return [
        *draw.statements(across, 1500, embed),
        *draw.statements(rng.sample(foreign, 400), 500, embed),
        *draw.statements(rng.sample(bare, 150), 150),
        *answer_examples(_by_relevancy(foreign, draw, 450)),
        *draw.some(context_examples(rng.sample(foreign, 200)), 100),
    ]


def _by_relevancy(cases: list[Case], draw: Sampler, count: int) -> list[Case]:
    """Half of them address their question, though most of the dialogues' answers do."""
    return [
        case
        for label, share in {"+": 0.5, "-": 0.3, "0": 0.2}.items()
        for case in draw.some((c for c in cases if c.relevancy == label), round(count * share))
    ]


@dataclass(frozen=True)
class Stage:
    examples: Callable[[Sampler], list[Example]]
    scale: float
    rates: tuple[float, float]
    """The learning rate at its start and at its end, as shares of the highest."""
    kept: float = 1
    """The share of its change that is kept. With less, a narrow stage undoes less of the others."""


STAGES = {
    BASE: [
        Stage(general, 0.85, (1, 0.6)),
        Stage(chat, 0.92, (0.75, 0)),
        Stage(terse, 1, (0.45, 0), kept=0.5),
        Stage(near_misses, 1, (0.35, 0)),
    ],
    SMALL: [
        Stage(general, 1.25, (1, 0.6)),
        Stage(chat, 1.25, (0.9, 0)),
        Stage(terse, 1.4, (0.5, 0), kept=0.5),
        Stage(near_misses, 2.4, (0.4, 0)),
    ],
    MULTILINGUAL: [Stage(other_languages, 1.05, (1, 0)), Stage(across_languages, 1, (0.6, 0))],
}
"""The base network comes first, since it teaches the small one."""
