"""Ragas's own prompts, word for word. Each quotes its input as one JSON object."""

from functools import cache
from typing import Any

from ragas.metrics._aspect_critic import AspectCritic
from ragas.metrics.collections.agent_goal_accuracy import util as goal
from ragas.metrics.collections.answer_relevancy import util as relevancy
from ragas.metrics.collections.context_precision import util as precision
from ragas.metrics.collections.context_recall import util as recall
from ragas.metrics.collections.context_relevance import util as relevance
from ragas.metrics.collections.faithfulness import util as faithfulness
from ragas.prompt.utils import get_all_strings


class Template:
    """One of Ragas's prompts, filled by calling it with the fields of its input."""

    def __init__(self, prompt: Any) -> None:
        self._input = prompt.input_model
        self.example_texts = frozenset(get_all_strings([reply for _, reply in prompt.examples]))
        # Ragas builds the schema and the examples anew for each request, at a millisecond each.
        marker = self._input.model_construct()
        rendered = prompt.to_string(marker)
        self._head, _, self._tail = rendered.rpartition(self._quote(marker))

    def __call__(self, **fields: object) -> str:
        return f"{self._head}{self._quote(self._input(**fields))}{self._tail}"

    @staticmethod
    def _quote(data: Any) -> str:
        return str(data.model_dump_json(indent=4, exclude_none=True))


STATEMENTS = Template(faithfulness.StatementGeneratorPrompt())
VERDICTS = Template(faithfulness.NLIStatementPrompt())
FITTING_QUESTION = Template(relevancy.AnswerRelevancePrompt())
USEFULNESS = Template(precision.ContextPrecisionPrompt())
ATTRIBUTION = Template(recall.ContextRecallPrompt())
RATINGS = (
    Template(relevance.ContextRelevanceJudge1Prompt()),
    Template(relevance.ContextRelevanceJudge2Prompt()),
)
GOAL = Template(goal.InferGoalOutcomePrompt())
OUTCOME = Template(goal.CompareOutcomePrompt())


@cache
def criterion(definition: str, *, conversation: bool) -> Template:
    critic = AspectCritic(name="criterion", definition=definition)
    return Template(critic.multi_turn_prompt if conversation else critic.single_turn_prompt)
