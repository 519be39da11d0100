"""Cases made by program from the text of the training data."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace

from ragvigil.judges.local.checks import Mark, make_check
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.statements import read_answer
from ragvigil.judges.local.words import content_terms
from training.cases import Case
from training.edits import Material, reworded, with_error

_FULL_SENTENCE = re.compile(r"[A-Z][^|#\"\u201c:\n]{35,220}\.")


def spoiled_answers(cases: list[Case], count: int, rng: random.Random) -> Iterator[Case]:
    """One sentence of a faithful answer, in its writer's own words, with one error put in."""
    faithful = [case for case in cases if case.faithful]
    for case in rng.choices(faithful, k=count):
        statements = read_answer(case.answer, case.question).statements
        if not statements:
            continue
        check = make_check(rng.choice(statements), Contexts(case.contexts), case.question)
        if len(check.marks) < 6 or check.marks.count(Mark.NOVEL) > 4:
            continue
        evidence = " ".join(passage.text for passage in check.evidence)
        yield from _spoiled(case, check.statement.text, evidence, rng.choice(cases), rng)


def copied_sentences(cases: list[Case], count: int, rng: random.Random) -> Iterator[Case]:
    """Sentences of the context, lightly reworded: true, then with an error or with no source."""
    for case in rng.choices(cases, k=count):
        passages = Contexts(case.contexts).passages
        usable = [each for each in passages if _FULL_SENTENCE.fullmatch(each.text)]
        if len(usable) < 2:
            continue
        first = rng.randrange(len(usable) - 1)
        chosen = usable[first : first + rng.choice([1, 1, 1, 2])]
        sentence = _joined([reworded(each.text, rng) for each in chosen])
        yield _as_case(case, sentence, [])
        if rng.random() < 0.85:
            evidence = " ".join(each.text for each in usable[max(first - 1, 0) : first + 2])
            yield from _spoiled(case, sentence, evidence, rng.choice(cases), rng)
        else:
            yield from _without_source(case, sentence, chosen[-1].text)


def _joined(sentences: list[str]) -> str:
    if len(sentences) == 1 or len(" ".join(sentences).split()) > 45:
        return sentences[-1]
    second = re.sub(r"^(?:The|It|He|She|They|This|A|In)\b", lambda w: w[0].lower(), sentences[1])
    return f"{sentences[0].rstrip('.')}, and {second}"


def _spoiled(
    case: Case, sentence: str, evidence: str, unrelated: Case, rng: random.Random
) -> Iterator[Case]:
    context, other = " ".join(case.contexts), " ".join(unrelated.contexts)
    if edited := with_error(Material(sentence, evidence, context, other, rng)):
        yield _as_case(case, *edited)


def _without_source(case: Case, sentence: str, source: str) -> Iterator[Case]:
    contexts = [context.replace(source, "") for context in case.contexts]
    lost = set(content_terms(source)) & set(content_terms(sentence))
    if len(lost - set(content_terms(" ".join(contexts)))) >= 3:
        start = sentence.rfind(", and ") + 1 if not sentence.startswith(source[:12]) else 0
        yield replace(_as_case(case, sentence, [(start, len(sentence))]), contexts=contexts)


def _as_case(case: Case, sentence: str, spans: list[tuple[int, int]]) -> Case:
    return replace(case, source="edited", answer=sentence, unsupported=spans)
