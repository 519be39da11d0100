"""Cases made by program from the text of the training data."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from ragvigil.judges.local.marks import Mark
from ragvigil.judges.local.pairs import Question, check_of
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.statements import statements_of
from ragvigil.judges.local.words import content_terms, is_number
from training.cases import Case
from training.edits import Material, reworded, with_error

_FULL_SENTENCE = re.compile(r"[A-Z][^|#\"\u201c:\n]{35,220}\.")
_DECLINES = re.compile(r"unable to|cannot|not (?:provide|mention|contain|possible)", re.IGNORECASE)


def spoiled_answers(cases: list[Case], count: int, rng: random.Random) -> Iterator[Case]:
    """One sentence of a faithful answer, in its writer's own words, with one error put in."""
    faithful = [case for case in cases if case.faithful]
    for case in rng.choices(faithful, k=count):
        statements = statements_of(case.answer)
        if not statements:
            continue
        check = check_of(rng.choice(statements), case.question, Contexts(case.contexts), room=40)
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


def quoted_answers(cases: list[Case]) -> Iterator[Case]:
    """In any language: the sentence that bears most on the question, copied as the answer."""
    for case in {case.question: case for case in cases if case.answering}.values():
        passage = case.contexts[min(case.answering)]
        for best, _ in list(Contexts([passage]).ranked(case.question.text))[:1]:
            if best.text in passage and best.text.endswith((".", "\u3002", "\u0964")):
                yield replace(_as_case(case, best.text, []), parts=[(0, "S")], relevancy=None)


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
    return replace(case, source="edited", answer=sentence, unsupported=spans, has_word_labels=True)


def swapped_answers(cases: list[Case], count: int, rng: random.Random) -> Iterator[Case]:
    """Real answers beside their own question, and beside the other one that is most like it."""
    answers = [case for case in cases if not _DECLINES.search(case.answer)]
    questions = sorted({case.question.text for case in answers})
    index = Contexts(questions)
    for case in rng.sample(answers, count):
        yield replace(case, relevancy="+")
        own = set(content_terms(case.question.text))
        for passage, _ in index.ranked(case.question.text):
            # A question that shares most of its words may well have the same answer.
            if len(own & set(passage.terms)) <= len(own) / 2 and rng.random() < 0.6:
                yield replace(case, question=Question(questions[passage.context]), relevancy="-")
                break


def with_wrong_contexts(cases: list[Case], count: int, rng: random.Random) -> Iterator[Case]:
    """Dialogues' answers beside another retrieval, so that none of their claims is supported."""
    usable = [case for case in cases if case.faithful and case.relevancy == "+"]
    for case, other in zip(rng.sample(usable, count), rng.sample(usable, count), strict=True):
        repeats_user = any(map(is_number, content_terms(case.question.in_full)))
        if case.group != other.group and not repeats_user:
            bounds = pairwise([*case.parts, (len(case.answer), "")])
            claims = [(start, end) for (start, label), (end, _) in bounds if label == "S"]
            contexts = other.contexts if rng.random() < 0.8 else []
            yield replace(case, source="edited", contexts=contexts, unsupported=claims)


def repeated_answers(cases: list[Case]) -> Iterator[Case]:
    """A follow-up that is given the answer to the question before it."""
    for case in {case.question: case for case in cases if case.earlier_answer}.values():
        yield replace(case, answer=case.earlier_answer, relevancy="-")


def claims_beside_remarks(cases: list[Case], count: int, rng: random.Random) -> Iterator[Case]:
    """A claim and a refusal or pleasantry about the same passages, joined into one sentence."""
    remarks, claims = defaultdict(list), []
    for case in cases:
        for (start, label), (end, _) in pairwise([*case.parts, (len(case.answer), "")]):
            text = case.answer[start:end].strip()
            if re.fullmatch(r"[A-Z][^|#*:\n.]{15,90}[.!]", text):
                (remarks[case.group] if label in "NR" else claims).append((case, text[:-1], label))
    for claim in rng.sample([each for each in claims if remarks[each[0].group]], count):
        pair = rng.sample([claim, rng.choice(remarks[claim[0].group])], 2)
        (_, first, first_label), (_, second, second_label) = pair
        first += rng.choice([", ", " ", ", "])
        second = re.sub(r"^(?!I\b)\w", lambda letter: letter[0].lower(), second)
        joint = "but" if "R" in (first_label, second_label) else "and"
        answer = f"{first}{joint} {second}."
        spans = {(0, len(first)): first_label, (len(first), len(answer)): second_label}
        yield replace(
            claim[0],
            answer=answer,
            parts=[(start, label) for (start, _), label in spans.items()],
            unsupported=[span for span, label in spans.items() if label == "U"],
            has_word_labels=True,
        )
