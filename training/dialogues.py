"""Reads the model-written dialogues. dialogues/README.md gives their format."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from ragvigil.judges.local.pairs import Question
from training.cases import Case

DIALOGUES = Path(__file__).parent / "dialogues"

_KINDS = ("short", "terse", "contrast", "knowledge", "framed")
_MARK = re.compile(r"\{([SUNRsunr])\}")
_USER_TURN = re.compile(r"User: (.*?)(?= Assistant: |$)")


def dialogue_cases(folder: Path = DIALOGUES) -> list[Case]:
    return [case for path in sorted(folder.glob("*/*.txt")) for case in _read(path)]


def _read(path: Path) -> Iterator[Case]:
    text = path.read_text(encoding="utf-8")
    kind = path.name.partition("-")[0]
    source = f"{kind}-dialogues" if kind in _KINDS and path.parent.name == "en" else "dialogues"
    marks_clauses = "{s}" in text
    for line in text.splitlines():
        key, _, value = line.replace("\\n", "\n").partition(": ")
        if line.startswith("== "):
            block, contexts, earlier, said = line[3:], [], [], ""
        elif key == "C":
            contexts.append(value)
        elif key == "H":
            earlier, said = _USER_TURN.findall(value), value.rpartition("Assistant: ")[2]
        elif key.startswith("Q"):
            question, earlier = Question.following(earlier, value), []
            listed = frozenset(int(number) - 1 for number in re.findall(r"\d+", key))
            answering = None if key == "Q+" else listed
        elif key.startswith("A"):
            answer, parts = _unmarked(value)
            bounds = pairwise([*parts, (len(answer), "")])
            yield Case(
                source,
                block,
                question,
                contexts,
                answer,
                unsupported=[(start, end) for (start, label), (end, _) in bounds if label == "U"],
                parts=parts,
                has_word_labels=marks_clauses,
                relevancy=key[1],
                answering=answering,
                language=path.parent.name,
                earlier_answer=said if question.earlier else "",
            )


def _unmarked(marked: str) -> tuple[str, list[tuple[int, str]]]:
    parts = [
        (mark.start() - len(mark[0]) * count, mark[1].upper())
        for count, mark in enumerate(_MARK.finditer(marked))
    ]
    return _MARK.sub("", marked), parts
