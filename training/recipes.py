"""The examples of each stage of training: which sources, and how much of each."""

import random
from collections.abc import Iterable

from ragvigil.judges.local.language import MEASURED, foreign_language
from training.cases import (
    Case,
    bare_answer_cases,
    claim_cases,
    passage_cases,
    ragtruth_cases,
    reply_cases,
    sentence_answer_cases,
    summary_cases,
)
from training.dialogues import dialogue_cases
from training.edited import (
    claims_beside_remarks,
    copied_sentences,
    quoted_answers,
    repeated_answers,
    spoiled_answers,
    swapped_answers,
    with_wrong_contexts,
)
from training.examples import (
    Example,
    answer_examples,
    context_examples,
    with_earlier_questions,
)
from training.generated import generated_cases
from training.sampler import Sampler

_MANY_PARTS = 6
"""Answers of this many parts are few, but are the most like production's."""
_SEVERAL_PARTS = 3
_LONG_ANSWER = 400
_CLAIM_SETS = {
    "more/fool_me_twice": 700,
    "more/infotabs": 700,
    "more/boolq_yes_no": 500,
    "more/factcheck_gpt": 400,
    "more/factcg_cg2c": 300,
    "more/refchecker_dolly": 500,
}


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


def review(draw: Sampler) -> list[Example]:
    """Every task and source at once, since a stage on one task undoes some of the others."""
    return [*_chat_statements(draw), *_public_statements(draw), *_answers(draw), *_contexts(draw)]


def contrasts(draw: Sampler) -> list[Example]:
    """Near twins over two passages, of which one is supported, and a third of a review."""
    twins = [c for c in _dialogues("contrast-dialogues", draw.rng) if len(c.contexts) > 1]
    return [*draw.statements(twins, 6000), *review(draw.scaled(0.33))]


def frames(draw: Sampler) -> list[Example]:
    """A review, with sign-offs, source lists, later turns and more one-line answers."""
    framed, terse = (_dialogues(f"{kind}-dialogues", draw.rng) for kind in ("framed", "terse"))
    return [
        *draw.statements(framed, 3300),
        *draw.statements(terse, 900),
        *answer_examples(_by_relevancy(framed, draw, 500) + _by_relevancy(terse, draw, 500)),
        *review(draw.scaled(0.85)),
    ]


def _chat_statements(draw: Sampler) -> list[Example]:
    rng = draw.rng
    chats, twins = _dialogues("dialogues", rng), _dialogues("contrast-dialogues", rng)
    return [
        *draw.statements((case for case in chats if len(case.answer) >= _LONG_ANSWER), 5500),
        *draw.statements((case for case in chats if len(case.answer) < _LONG_ANSWER), 2600),
        *draw.statements(_dialogues("knowledge-dialogues", rng), 2200),
        *draw.statements(twins, 2600),
        *draw.statements(_dialogues("short-dialogues", rng), 500),
        *draw.statements(_dialogues("terse-dialogues", rng), 450),
        *draw.statements(with_wrong_contexts(chats + twins, 500, rng), 350),
        *draw.statements(claims_beside_remarks(chats, 400, rng), 250),
    ]


def _public_statements(draw: Sampler) -> list[Example]:
    rng, real = draw.rng, _learnable(ragtruth_cases())
    bare = _learnable(bare_answer_cases("more/squad2_dev", rng))
    found = [
        *draw.statements(real, 4000),
        *draw.statements(spoiled_answers(real, 500, rng), 250),
        *draw.statements(copied_sentences(real, 300, rng), 250),
        *draw.statements(draw.some(_learnable(summary_cases()), 800), 600),
        *draw.statements(draw.some(bare, 500), 500),
    ]
    for name, count in _CLAIM_SETS.items():
        found += draw.statements(draw.some(_learnable(claim_cases(name)), count // 3), count // 3)
    return found


def _answers(draw: Sampler) -> list[Example]:
    rng = draw.rng
    chats = _dialogues("dialogues", rng) + _dialogues("short-dialogues", rng)
    cases = [
        *_by_relevancy(chats, draw, 1300),
        *_by_relevancy(_dialogues("knowledge-dialogues", rng), draw, 700),
        *_by_relevancy(_dialogues("contrast-dialogues", rng), draw, 600),
        *draw.some(_dialogues("terse-dialogues", rng), 300),
        *draw.some((case for case in chats if case.earlier_answer), 300),
        *draw.some(repeated_answers(chats), 150),
        *draw.some(swapped_answers(_learnable(ragtruth_cases()), 600, rng), 400),
        *draw.some(_learnable(reply_cases()), 200),
        *draw.some(_learnable(bare_answer_cases("more/squad2_dev", rng)), 300),
        *draw.some(_learnable(sentence_answer_cases("more/squad2_dev", rng)), 300),
    ]
    return list(answer_examples(cases))


def _contexts(draw: Sampler) -> list[Example]:
    return [
        *draw.some(context_examples(_dialogues("dialogues", draw.rng)), 500),
        *draw.some(context_examples(_dialogues("knowledge-dialogues", draw.rng)), 800),
        *context_examples(draw.some(_learnable(passage_cases("more/squad2_dev")), 500)),
        *context_examples(draw.some(_learnable(passage_cases("more/selqa")), 700)),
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
    """Again, with more answers over English passages, where no shared word helps."""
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


def review_languages(draw: Sampler) -> list[Example]:
    """The longer answers in other languages, and the English contrasts, which carry over."""
    rng, embed = draw.rng, draw.embed
    foreign = _dialogues("dialogues", rng, english=False)
    long = [case for case in foreign if len(case.parts) >= _SEVERAL_PARTS]
    return [
        *draw.statements(long, 2600, embed),
        *draw.statements(
            (case for case in foreign if len(case.parts) < _SEVERAL_PARTS), 3000, embed
        ),
        *draw.statements(_dialogues("contrast-dialogues", rng), 900),
        *draw.statements(rng.sample(_learnable(ragtruth_cases()), 600), 350),
        *answer_examples(_by_relevancy(foreign, draw, 1000)),
        *draw.some(context_examples(rng.sample(foreign, 600)), 400),
    ]


def plain_languages(draw: Sampler) -> list[Example]:
    """Plain one-sentence answers, which the other stages draw least, amid a review."""
    foreign = _dialogues("dialogues", draw.rng, english=False)
    plain = [case for case in foreign if case.group.startswith("plain-")]
    return [
        *draw.statements(plain, 300, draw.embed) * 2,
        *list(answer_examples(plain)) * 2,
        *draw.statements(quoted_answers(foreign), 350, draw.embed),
        *answer_examples(draw.some(_dialogues("terse-dialogues", draw.rng), 200)),
        *review_languages(draw.scaled(0.2)),
    ]


def _by_relevancy(cases: list[Case], draw: Sampler, count: int) -> list[Case]:
    """Half of them address their question, though most of the dialogues' answers do."""
    return [
        case
        for label, share in {"+": 0.5, "-": 0.3, "0": 0.2}.items()
        for case in draw.some((c for c in cases if c.relevancy == label), round(count * share))
    ]
