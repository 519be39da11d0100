"""Strict forms of the replies that Ragas's prompts ask for, each with its own checks.

Ragas takes any integer for a verdict, and any number of verdicts, which turns a model's slip into
a wrong score. A reply is read into the shape here first, and only then into Ragas's own type.
"""

import json
import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, StringConstraints
from rapidfuzz import fuzz, process
from rapidfuzz.utils import default_process

from ragvigil.judges.llm.faults import BadReply
from ragvigil.judges.llm.replies import Prompt, Shape
from ragvigil.settings.judge import Text

_SAME_STATEMENT = 60
_MOST_REPEATS = 2


def _unquoted(value: object) -> object:
    """Some of Ragas's prompts write a verdict as 1, and others as "1"."""
    return int(value) if value in ("0", "1", "2", "4") or isinstance(value, bool) else value


Binary = Annotated[Literal[0, 1], BeforeValidator(_unquoted)]
QuotedBinary = Annotated[Literal["0", "1"], BeforeValidator(lambda value: str(_unquoted(value)))]
Rating = Annotated[Literal[0, 1, 2], BeforeValidator(_unquoted)]
# A constraint also makes pydantic refuse text that is not valid Unicode.
Prose = Annotated[str, StringConstraints(strip_whitespace=True)]


class Statements(Shape):
    statements: list[Text]

    def checked(self, prompt: Prompt) -> Self:
        _check_own_claims(self.statements, prompt)
        return self


class DecomposedClaims(Shape):
    claims: list[Text]

    def checked(self, prompt: Prompt) -> Self:
        _check_own_claims(self.claims, prompt)
        return self


class StatementVerdict(BaseModel):
    statement: Text
    reason: Prose = ""
    verdict: Binary


class StatementVerdicts(Shape):
    statements: list[StatementVerdict]

    def checked(self, prompt: Prompt) -> Self:
        """Models reorder, reword, repeat and drop the statements."""
        asked = prompt.data.get("statements", [verdict.statement for verdict in self.statements])
        _check_count(self.statements, asked)
        paired: dict[int, StatementVerdict] = {}
        for position, verdict in enumerate(self.statements):
            likeness = _likeness(verdict.statement, asked)
            best = max(likeness)
            nearest = [i for i in (position, *range(len(asked))) if likeness[i] == best]
            free = [index for index in nearest if index not in paired]
            if best < _SAME_STATEMENT or not free:
                raise BadReply("did not give one verdict for each claim, word for word")
            paired[free[0]] = verdict.model_copy(update={"statement": asked[free[0]]})
        return self.model_copy(update={"statements": [paired[i] for i in range(len(asked))]})


class Attribution(BaseModel):
    statement: Text
    reason: Prose = ""
    attributed: Binary


class Attributions(Shape):
    classifications: list[Attribution]

    def checked(self, prompt: Prompt) -> Self:
        _check_own_claims([found.statement for found in self.classifications], prompt)
        return self


class ClassifiedStatement(BaseModel):
    statement: Text
    reason: Prose = ""


class Classification(Shape):
    TP: list[ClassifiedStatement]
    FP: list[ClassifiedStatement]
    FN: list[ClassifiedStatement]

    def checked(self, prompt: Prompt) -> Self:
        claims = prompt.data.get("answer", [])
        _check_count([*self.TP, *self.FP][: len(claims)], claims)
        return self


class SummaryAnswers(Shape):
    answers: list[QuotedBinary]

    def checked(self, prompt: Prompt) -> Self:
        _check_count(self.answers, prompt.data.get("questions", self.answers))
        return self


class FittingQuestion(Shape):
    question: Prose
    noncommittal: Binary

    def checked(self, prompt: Prompt) -> Self:
        if not self.noncommittal:
            if not self.question:
                raise BadReply("had a blank question")
            _check_own_claims([self.question], prompt)
        return self

    @classmethod
    def likely(cls, prompt: Prompt) -> dict[str, Any]:
        return {"question": prompt.trace.response[:80], "noncommittal": 0}


class ReasonedVerdict(Shape):
    reason: Prose = ""
    verdict: Binary


class Usefulness(ReasonedVerdict):
    pass


class OutcomeVerdict(Shape):
    reason: Prose = ""
    verdict: QuotedBinary


class Rated(Shape):
    rating: Rating


class AccuracyRated(Shape):
    rating: Annotated[Literal[0, 2, 4], BeforeValidator(_unquoted)]


class RubricScore(Shape):
    feedback: Prose = ""
    score: int

    def checked(self, prompt: Prompt) -> Self:
        if not prompt.scale.low <= self.score <= prompt.scale.high:
            raise BadReply(f"gave a score outside {prompt.scale.low:g} to {prompt.scale.high:g}")
        return self


class GoalAndOutcome(Shape):
    user_goal: Text
    end_state: Text


_SHAPES: dict[str, type[Shape]] = {
    "AnswerAccuracyOutput": AccuracyRated,
    "AnswerRelevanceOutput": FittingQuestion,
    "AnswersGenerated": SummaryAnswers,
    "AspectCriticOutput": ReasonedVerdict,
    "ClaimDecompositionOutput": DecomposedClaims,
    "ClassificationWithReason": Classification,
    "CompareOutcomeOutput": OutcomeVerdict,
    "ContextPrecisionOutput": Usefulness,
    "ContextRecallClassifications": Attributions,
    "ContextRecallOutput": Attributions,
    "ContextRelevanceOutput": Rated,
    "NLIStatementOutput": StatementVerdicts,
    "ResponseGroundednessOutput": Rated,
    "ResponseRelevanceOutput": FittingQuestion,
    "RubricScoreOutput": RubricScore,
    "ScoreFeedback": RubricScore,
    "StatementFaithfulnessOutput": StatementVerdicts,
    "StatementGeneratorOutput": Statements,
    "Verification": Usefulness,
    "WorkflowOutput": GoalAndOutcome,
}
"""By the name of Ragas's type, in its current API and its older one."""


def shape_for(response_model: type[BaseModel]) -> type[BaseModel]:
    """A user's own type is taken as it is."""
    is_of_ragas = response_model.__module__.startswith("ragas.")
    return _SHAPES.get(response_model.__name__, response_model) if is_of_ragas else response_model


def _check_count(verdicts: list[Any], claims: list[str]) -> None:
    if len(verdicts) != len(claims):
        raise BadReply(f"had {len(verdicts)} verdicts for {len(claims)} claims")


def _likeness(text: str, statements: list[str]) -> list[float]:
    if text in statements:
        return [100.0 * (text == statement) for statement in statements]
    matches = process.extract_iter(text, statements, scorer=fuzz.WRatio, processor=default_process)
    return [score for _, score, _ in matches]


def _check_own_claims(claims: list[str], prompt: Prompt) -> None:
    """Weak models copy the prompt's example, or write one claim over and over."""
    trace, examples = prompt.trace, prompt.text.rpartition("\ninput: ")[0]
    text = f"{trace.user_input}\n{trace.response}\n{trace.reference or ''}"
    for claim, count in Counter(claims).items():
        if json.dumps(claim, ensure_ascii=False) in examples:
            long_words = re.findall(r"\w{6,}", claim.lower())
            if claim not in text and not any(word in text.lower() for word in long_words):
                raise BadReply("copied an example from the prompt")
        if count > max(text.count(claim), _MOST_REPEATS):
            raise BadReply("repeated a claim")
