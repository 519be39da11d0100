"""Short exchanges that a language model wrote and labelled for this project, in dialogues/.

A paragraph holds a question (Q:), its context (C:) and answers: supported (+), invented (-), and
on the topic but beside the question (~). In `{a|b|!c}`, a and b keep the answer true; c does not.
"""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from training.cases import Case

_CHOICE = re.compile(r"\{([^}]*)\}")


@dataclass(frozen=True)
class Dialogue:
    topic: str
    question: str
    context: str
    templates: list[str]
    invented: list[str]
    beside_the_point: list[str]


def dialogues() -> Iterator[Dialogue]:
    for path in sorted((Path(__file__).parent / "dialogues").glob("*.txt")):
        for paragraph in path.read_text(encoding="utf-8").strip().split("\n\n"):
            lines: dict[str, list[str]] = {key: [] for key in ("Q:", "C:", "+", "-", "~")}
            for line in paragraph.splitlines():
                key, text = line.split(" ", 1)
                lines[key].append(text)
            yield Dialogue(path.stem, lines["Q:"][0], lines["C:"][0], *(lines[k] for k in "+-~"))


def written_cases(rng: random.Random) -> Iterator[Case]:
    everything = list(dialogues())
    for dialogue in everything:
        others = [each.context for each in everything if each.topic == dialogue.topic]
        others.remove(dialogue.context)
        answers = [each for template in dialogue.templates for each in variants(template, rng)]
        answers += [(text, [(0, len(text))]) for text in dialogue.invented]
        for text, spans in answers:
            contexts = [dialogue.context, *rng.sample(others, rng.choice([0, 1, 2]))]
            rng.shuffle(contexts)
            yield Case("written", dialogue.question, dialogue.question, contexts, text, spans)


def variants(template: str, rng: random.Random) -> list[tuple[str, list[tuple[int, int]]]]:
    """The template with each option in turn, the other choices being true ones."""
    parts = _CHOICE.split(template)
    choices = {index: parts[index].split("|") for index in range(1, len(parts), 2)}
    found = {}
    for index, options in choices.items():
        for option in options:
            filled = list(parts)
            for other, alternatives in choices.items():
                filled[other] = rng.choice([each for each in alternatives if each[:1] != "!"])
            filled[index] = option.removeprefix("!")
            start = len("".join(filled[:index]))
            wrong = [(start, start + len(filled[index]))] if option[:1] == "!" else []
            found["".join(filled)] = wrong
    return list(found.items())
